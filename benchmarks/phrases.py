"""AP50 of boxes drawn from phrases alone, on two sets' test images.

.venv/bin/python benchmarks/phrases.py DATASETS
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

from keeping import kept, settings_in

from nextlabel.models import features
from nextlabel.progress import track
from nextlabel_model.datasets.folder import Dataset
from nextlabel_model.learners.phrases import Phrases
from nextlabel_model.tasks.tallies import average_precisions

IMAGES = 72
PHRASES = {
    "bccd": ["a red blood cell", "a purple white blood cell", "a small purple dot"],
    "neu-det": [
        "fine cracks in steel",
        "a dark streak on steel",
        "a dark patch on steel",
        "a pitted surface",
        "dark specks on steel",
        "a scratch on steel",
    ],
}


def measure(folder: Path) -> dict[str, Any]:
    data = Dataset.open(folder)
    phrases = dict(zip(data.task.classes, PHRASES[folder.name], strict=True))
    model, tallies = Phrases(data.task, phrases, features(settings_in(""))), []
    for example in map(data.example, track(data.test[:IMAGES], folder.name)):
        tallies.append(data.task.tally(model.predict(example.frame), example.truth()))
    scores = average_precisions(sum(tallies[1:], tallies[0])).round(3)
    return {"AP50": round(scores.mean(), 3), **dict(zip(phrases, scores.tolist(), strict=True))}


def main() -> None:
    parser = argparse.ArgumentParser(description=str(__doc__).splitlines()[0])
    parser.add_argument("datasets", type=Path)
    for name in PHRASES:
        print(name, kept(f"phrases/{name}", partial(measure, parser.parse_args().datasets / name)))


if __name__ == "__main__":
    main()
