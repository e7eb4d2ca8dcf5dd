"""Labels made wrong on purpose: a missed object, a wrong class, or a shifted shape."""

from typing import Any

import cv2
import numpy as np

from nextlabel_model.frames import Bytes
from nextlabel_model.tasks import Task
from nextlabel_model.tasks.boxes import Detections
from nextlabel_model.tasks.classes import Classes


def corrupt(task: Task, truth: Any, rng: np.random.Generator) -> tuple[Any, str]:
    """One object of a label that has one, and what was done to it.

    Its class is drawn first, so that the objects of a rare class are spoilt as often as others.
    """
    channel = int(rng.choice(sorted(task.present(truth))))
    others = [index for index in range(1, len(task.classes) + 1) if index != channel]
    if isinstance(task, Classes):
        return (np.arange(len(truth)) == rng.choice(others) - 1).astype(np.uint8), "class"
    how = str(rng.choice(["missed", "shifted", "class"][: 2 + bool(others)]))
    becomes = {"missed": 0, "shifted": channel}.get(how)
    becomes = int(rng.choice(others)) if becomes is None else becomes
    # By half to all of the object's width and height, at most.
    turn = rng.uniform(0, 2 * np.pi)
    shift = np.array([np.cos(turn), np.sin(turn)]) * rng.uniform(0.5, 1) * (how == "shifted")
    change = _change_box if isinstance(truth, Detections) else _change_region
    return change(truth, channel, becomes, shift, rng), how


def _change_box(
    truth: Detections, channel: int, becomes: int, shift: Any, rng: np.random.Generator
) -> Detections:
    at = int(rng.choice(np.flatnonzero(truth.channel == channel)))
    boxes = list(zip(truth.xyxy.tolist(), truth.channel.tolist(), strict=True))
    moved = np.add(boxes.pop(at)[0], np.tile(shift * truth.sides[at], 2)).tolist()
    return Detections.of(boxes + [(moved, becomes)] * bool(becomes), truth.size)


def _change_region(
    truth: Bytes, channel: int, becomes: int, shift: Any, rng: np.random.Generator
) -> Bytes:
    _, parts, boxes, _ = cv2.connectedComponentsWithStats((truth == channel).view(np.uint8))
    part = 1 + rng.choice(len(boxes) - 1, p=boxes[1:, 4] / boxes[1:, 4].sum())
    places = np.argwhere(parts == part) + (shift * boxes[part, 2:4])[::-1].astype(int)
    places = places[((places >= 0) & (places < truth.shape)).all(1)]
    changed: Bytes = truth * (parts != part)
    changed[*places.T] = becomes
    return changed
