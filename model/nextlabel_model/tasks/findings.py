"""A proposal as a list of things found, for other programs."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from nextlabel_model.tasks.boxes import Detections
from nextlabel_model.tasks.masks import MaskProposal
from nextlabel_model.tasks.regions import GAP, confidence, find_objects
from nextlabel_model.tasks.task import Task


def findings(task: Task, proposal: Any) -> dict[str, Any]:
    found = sorted(_objects(task, proposal), key=lambda one: -one[1])
    return {
        "defective": bool(task.defects(frozenset(channel for channel, *_ in found))),
        "detections": [
            {"label": task.classes[channel - 1], "confidence": round(sure, 3), **place}
            for channel, sure, place in found
        ],
    }


def _objects(task: Task, proposal: Any) -> Iterator[tuple[int, float, dict[str, Any]]]:
    if isinstance(proposal, MaskProposal):
        for channel in task.present(proposal.mask):
            for rim in find_objects(proposal, channel, GAP):
                region = rim.region(proposal)
                left, top, width, height = cv2.boundingRect(region.inside.view(np.uint8))
                corner = np.add([left, top], [span.start for span in region.window[::-1]])
                box = _rounded(np.append(corner, np.add(corner, [width, height])))
                place = {"box": box, "area": int(region.inside.sum())}
                yield channel, confidence(proposal, region), place
    elif isinstance(proposal, Detections):
        rows = zip(proposal.channel.tolist(), proposal.confidence.tolist(), strict=True)
        for xyxy, (channel, sure) in zip(proposal.xyxy, rows, strict=True):
            yield channel, sure, {"box": _rounded(xyxy)}
    else:
        yield from ((int(at) + 1, float(proposal[at]), {}) for at in np.flatnonzero(proposal))


def _rounded(numbers: NDArray[Any]) -> list[float]:
    return [round(number, 1) for number in numbers.tolist()]
