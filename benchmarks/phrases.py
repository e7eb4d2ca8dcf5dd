"""AP50 of boxes drawn from phrases alone, on three sets' test images.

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
from nextlabel_model.frames import Bytes
from nextlabel_model.learners.phrases import Phrases
from nextlabel_model.tasks import Task
from nextlabel_model.tasks.boxes import Boxes, Detections
from nextlabel_model.tasks.regions import pieces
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
    "camvid": ["a car", "a pedestrian"],
}
STREET, SMALLEST = ("car", "pedestrian"), 200


def boxed(mask: Bytes, masks: Task) -> Detections:
    """A box around each piece of a mask. Cars that touch are one piece."""
    boxes = [
        ([columns.start, rows.start, columns.stop, rows.stop], channel)
        for channel, name in enumerate(STREET, 1)
        for (rows, columns), inside in pieces(mask == masks.classes.index(name) + 1)
        if inside.sum() >= SMALLEST
    ]
    return Detections.of(boxes, (len(mask), mask.shape[1]))


def measure(folder: Path) -> dict[str, Any]:
    data = Dataset.open(folder)
    task = data.task if isinstance(data.task, Boxes) else Boxes(STREET)
    phrases = dict(zip(task.classes, PHRASES[folder.name], strict=True))
    model, tallies = Phrases(task, phrases, features(settings_in(""))), []
    for example in map(data.example, track(data.test[:IMAGES], folder.name)):
        truth = example.truth() if task == data.task else boxed(example.truth(), data.task)
        tallies.append(task.tally(model.predict(example.frame), truth))
    scores = average_precisions(sum(tallies[1:], tallies[0])).round(3)
    return {"AP50": round(scores.mean(), 3), **dict(zip(phrases, scores.tolist(), strict=True))}


def main() -> None:
    parser = argparse.ArgumentParser(description=str(__doc__).splitlines()[0])
    parser.add_argument("datasets", type=Path)
    for name in PHRASES:
        print(name, kept(f"phrases/{name}", partial(measure, parser.parse_args().datasets / name)))


if __name__ == "__main__":
    main()
