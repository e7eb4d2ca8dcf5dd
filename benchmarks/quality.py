"""Score `nextlabel train` and `predict` beside the plain recipe, on a folder of datasets.

    .venv/bin/python benchmarks/quality.py DATASETS [--only NAME...] [--cells few plain-few ...]

Each finished cell is kept in benchmarks/results/quality/, so a run resumes. Delete a cell's file
to measure it again. Nothing else should run meanwhile: nextlabel's cells are limited by the clock.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import plain_recipe
import scores
import torch
from keeping import kept

from nextlabel.processes import NEXTLABEL
from nextlabel_model.datasets.folder import Dataset

SEED = 0
FEW, MORE = 40, {"magnetic-tile": 150}


class Cell(NamedTuple):
    who: str
    few: bool
    minutes: int

    def labels(self, dataset: Path) -> int | None:
        return MORE.get(dataset.name, FEW) if self.few else None

    def name(self, dataset: Path) -> str:
        return f"quality/{self.who}-{dataset.name}-{self.labels(dataset) or 'all'}-{self.minutes}"


CELLS = {
    "few": Cell("nextlabel", True, 2),
    "plain-few": Cell("plain", True, 10),
    "all": Cell("nextlabel", False, 3),
    "plain-all": Cell("plain", False, 20),
    "ceiling": Cell("nextlabel", False, 30),
}


def run_nextlabel(dataset: Path, cell: Cell, work: Path) -> dict[str, Any]:
    """With default settings, and nothing cached but the pretrained weights."""
    variables = {k: v for k, v in os.environ.items() if not k.startswith("NEXTLABEL_")}
    variables["NEXTLABEL_DATA_DIR"] = str(work / "data")

    def timed(*words: object) -> float:
        began = time.monotonic()
        subprocess.run([*NEXTLABEL, *map(str, words)], env=variables, cwd=work, check=True)
        return round(time.monotonic() - began, 1)

    (work / "test").mkdir()
    for name in scores.describe(dataset)["test"]:
        (work / "test" / name).symlink_to(dataset / "images" / name)
    few = ["--labels", cell.labels(dataset)] * cell.few
    options = ["--minutes", cell.minutes, "--seed", SEED, *few]
    seconds = timed("train", dataset, "--out", "model", *options)
    predicting = timed("predict", "model", "test", "--out", "predicted")
    manifest = json.loads((work / "model" / "manifest.json").read_bytes())
    facts = {key: manifest[key] for key in ("learner", "settings", "validation")}
    score = scores.score(dataset, work / "predicted")
    return {"score": score, "seconds": seconds, "predicting": predicting, **facts}


def run_plain(dataset: Path, cell: Cell, work: Path, bf16: bool) -> dict[str, Any]:
    """As many steps as the recipe, timed here as it is written, makes in the cell's minutes."""
    kind = scores.describe(dataset)["task"]
    step = kept(
        f"quality/plain-step-{kind}", lambda: {"seconds": plain_recipe.seconds_a_step(dataset)}
    )
    steps, recipe = round(60 * cell.minutes / step["seconds"]), plain_recipe.build(dataset, SEED)
    if bf16:
        plain_recipe.quicken(recipe)
    data = Dataset.open(dataset)
    plain_recipe.train(recipe, data.sample(cell.labels(dataset), SEED), steps, SEED)
    with torch.inference_mode():
        recipe.write(data.test, work)
    return {"score": scores.score(dataset, work), "steps": steps, "bf16": bf16}


def main() -> None:
    parser = argparse.ArgumentParser(description=str(__doc__).splitlines()[0])
    parser.add_argument("datasets", type=Path)
    parser.add_argument("--only", nargs="+", help="these datasets")
    parser.add_argument("--cells", nargs="*", choices=CELLS, default=list(CELLS))
    parser.add_argument("--replay-in-bf16", action="store_true", help="the plain recipe's steps")
    parser.add_argument("--ceiling-minutes", type=int, default=CELLS["ceiling"].minutes)
    options = parser.parse_args()
    CELLS["ceiling"] = CELLS["ceiling"]._replace(minutes=options.ceiling_minutes)
    found = {p.parent.name: p.parent for p in options.datasets.absolute().glob("*/dataset.json")}
    datasets = [found[name] for name in options.only or sorted(found)]
    for cell in map(CELLS.__getitem__, options.cells):
        for dataset in datasets:

            def measure(cell: Cell = cell, dataset: Path = dataset) -> dict[str, Any]:
                with tempfile.TemporaryDirectory() as work:
                    if cell.who == "plain":
                        return run_plain(dataset, cell, Path(work), options.replay_in_bf16)
                    return run_nextlabel(dataset, cell, Path(work))

            print(cell.name(dataset), kept(cell.name(dataset), measure), file=sys.stderr)
    print("| set |", " | ".join(CELLS), "|\n" + "| --- " * (len(CELLS) + 1) + "|")
    for dataset in datasets:
        results = [kept(cell.name(dataset)) for cell in CELLS.values()]
        figures = (f"{result['score']:.3f}" if result else "not run" for result in results)
        print(f"| {dataset.name} |", " | ".join(figures), "|")


if __name__ == "__main__":
    main()
