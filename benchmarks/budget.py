"""Does the split that `nextlabel budget` recommends score as well as the best of a sweep?

    .venv/bin/python benchmarks/budget.py

On the stand-in scans. The sweep has other labels, another seed, more steps and other test images.
"""

import json
import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from keeping import RESULTS, kept
from PIL import Image
from stand_in import scan
from synthetic_first import SETTINGS, SOURCES, real

from nextlabel.models import features
from nextlabel.offline.budgeting import run_pilot
from nextlabel.processes import NEXTLABEL
from nextlabel_model.datasets.folder import describe_dataset
from nextlabel_model.learners.finetuned import Recipe
from nextlabel_model.synthetic.source import Synthetic
from nextlabel_model.synthetic.well_logs import CLASSES
from nextlabel_model.yield_curve import Prices, Split

PRICES, STEPS, LABELS = Prices(400, 25, 0.25, 10**9), 120, 24
FOLDER = RESULTS / "budget"


def recommended() -> Split:
    if not (FOLDER / "plan/budget.json").exists():
        for kind in ("images", "masks"):
            (FOLDER / kind).mkdir(parents=True, exist_ok=True)
        for at, made in ((at, scan(300, at)) for at in range(LABELS)):
            Image.fromarray(made.pixels).save(FOLDER / f"images/{at}.png")
            Image.fromarray(made.mask).save(FOLDER / f"masks/{at}.png")
        describe_dataset(FOLDER, classes=["background", *CLASSES])
        words = ["budget", FOLDER, "--synthetic", "well-logs", "--out", FOLDER / "plan"]
        words += ["--budget", PRICES.budget, "--real-price", PRICES.real]
        words += ["--synthetic-price", PRICES.synthetic, "--steps", STEPS // 2]
        subprocess.run([*NEXTLABEL, *map(str, words)], check=True)
    return Split(**json.loads((FOLDER / "plan/budget.json").read_bytes())["recommended"])


def measure(split: Split) -> dict[str, Any]:
    labels = [replace(e, fold=1) for e in real("logs", Path(), 301)], real("logs", Path(), None)
    source, recipe = Synthetic.open(*SOURCES["logs"]), Recipe(steps=STEPS, minutes=60)
    return {"score": run_pilot(split, source, labels, recipe, features(SETTINGS), 301)}


def main() -> None:
    sweep = {f"{share:.0%}": PRICES.split(share) for share in (0, 0.25, 0.5, 0.75, 1)}
    for name, split in (sweep | {"recommended": recommended()}).items():
        found = kept(f"budget/{split.synthetic}-{split.real}", partial(measure, split))
        print(f"{name}: {split.real} real, {split.synthetic} synthetic: {found['score']:.3f}")


if __name__ == "__main__":
    main()
