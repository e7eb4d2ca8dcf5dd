"""Labels of any kind in COCO's format."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from nextlabel_model.frames import Size
from nextlabel_model.tasks import Task
from nextlabel_model.tasks.boxes import Detections
from nextlabel_model.tasks.masks import Masks
from nextlabel_model.tasks.regions import Region, pieces


def as_coco(task: Task, truths: Iterable[tuple[str, Size, Any]], first: int = 1) -> dict[str, Any]:
    """Each piece of a mask is an object, in run lengths. A choice is a box around its image.

    Categories count from `first`. Most tools expect 1, and a dataset folder has 0.
    """
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for id, (name, size, truth) in enumerate(truths, 1):
        images.append({"id": id, "file_name": name, "height": size[0], "width": size[1]})
        for channel, box, more in _objects(task, truth, size):
            own = {
                "id": len(annotations) + 1,
                "image_id": id,
                "category_id": channel - 1 + first,
                "iscrowd": 0,
            }
            annotations.append(own | {"bbox": box, "area": box[2] * box[3]} | more)
    categories = [{"id": at, "name": name} for at, name in enumerate(task.classes, first)]
    return {"info": {}, "images": images, "categories": categories, "annotations": annotations}


def _objects(
    task: Task, truth: Any, size: Size
) -> Iterator[tuple[int, list[float], dict[str, Any]]]:
    for channel in sorted(task.present(truth)):
        if isinstance(truth, Detections):
            own = truth[truth.channel == channel]
            for box in np.hstack([own.xyxy[:, :2], own.sides]).astype(float).round(2).tolist():
                yield channel, box, {}
        elif isinstance(task, Masks):
            for region in pieces(truth == channel):
                (rows, columns), inside = region
                runs = {"size": list(size), "counts": _runs(region, size)}
                box = [columns.start, rows.start, *inside.shape[::-1]]
                yield channel, box, {"segmentation": runs, "area": int(inside.sum())}
        else:
            yield channel, [0, 0, size[1], size[0]], {}


def _runs(region: Region, size: Size) -> list[int]:
    """Down each column in turn, beginning outside."""
    (rows, columns), inside = region
    x, y = np.nonzero(np.diff(inside.T, prepend=False, append=False))
    changes, times = np.unique((x + columns.start) * size[0] + y + rows.start, return_counts=True)
    runs: list[int] = np.diff(changes[times == 1], prepend=0, append=size[0] * size[1]).tolist()
    return runs
