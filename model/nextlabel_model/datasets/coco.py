"""`boxes.json`: COCO's format."""

import json
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from pydantic import BaseModel, FiniteFloat, ValidationError

from nextlabel_model.datasets.coco_export import as_coco
from nextlabel_model.datasets.layout import Layout
from nextlabel_model.datasets.text import read_json
from nextlabel_model.errors import DatasetError
from nextlabel_model.frames import Size
from nextlabel_model.tasks import Task
from nextlabel_model.tasks.boxes import Boxes, Detections


class _Image(BaseModel):
    id: int | str
    file_name: str
    width: int | None = None
    height: int | None = None


class _Category(BaseModel):
    id: int
    name: str


class _Box(BaseModel):
    image_id: int | str
    category_id: int
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    iscrowd: bool = False
    proposed: bool = True


class _File(BaseModel):
    images: list[_Image]
    annotations: list[_Box]
    categories: list[_Category] = []


class Coco(Layout):
    kind, file = "detection", "boxes.json"

    @cached_property
    def task(self) -> Boxes:
        return Boxes(tuple(self.listed or dict.fromkeys(self._categories.values())))

    def has(self, name: str) -> bool:
        return name in self._boxes

    def truth(self, name: str, size: Size) -> Detections:
        if (stated := self._sizes.get(name, size)) != size:
            raise DatasetError(
                f"{self.path} gives {name} {stated[1]} x {stated[0]} pixels, but once upright it "
                f"has {size[1]} x {size[0]}. Use the images that the boxes were drawn on."
            )
        return Detections.of(self._boxes[name], size)

    def write(
        self, task: Task, thresholds: Sequence[float], outputs: Iterable[tuple[str, Any]]
    ) -> None:
        images: list[dict[str, Any]] = []
        boxes: list[dict[str, Any]] = []
        for id, (name, found) in enumerate(outputs, 1):
            height, width = found.size
            images.append({"id": id, "file_name": name, "width": width, "height": height})
            proposal = task.propose(found, thresholds)
            proposed = set(zip(map(bytes, proposal.xyxy), proposal.channel, strict=True))
            rows = zip(found.xyxy, found.sides, found.channel, found.confidence, strict=True)
            for xyxy, sides, channel, confidence in rows:
                boxes.append(
                    {
                        "id": len(boxes) + 1,
                        "image_id": id,
                        "category_id": int(channel) - 1,
                        "bbox": [round(float(number), 1) for number in (*xyxy[:2], *sides)],
                        "area": round(float(sides.prod()), 1),
                        "iscrowd": 0,
                        "score": round(float(confidence), 4),
                        "proposed": (bytes(xyxy), channel) in proposed,
                    }
                )
        categories = [
            {"id": index, "name": name, "threshold": thresholds[index]}
            for index, name in enumerate(task.classes)
        ]
        whole = {"images": images, "categories": categories, "annotations": boxes}
        self.path.write_text(json.dumps(whole, ensure_ascii=False), encoding="utf-8")

    def write_truths(self, task: Task, truths: Iterable[tuple[str, Size, Any]]) -> None:
        self.path.write_text(
            json.dumps(as_coco(task, truths, 0), ensure_ascii=False), encoding="utf-8"
        )

    @cached_property
    def _file(self) -> _File:
        try:
            return _File(**read_json(self.path))
        except ValidationError as error:
            fault = error.errors()[0]
            raise DatasetError(
                f"{self.path} is not in COCO's format ({'.'.join(map(str, fault['loc']))}: "
                f"{fault['msg']}). Mend it."
            ) from None

    @cached_property
    def _categories(self) -> dict[int, str]:
        """By name where the file gives names, since other tools count from 1."""
        named = {category.id: category.name for category in self._file.categories}
        return named or dict(enumerate(self.listed or ()))

    @cached_property
    def _sizes(self) -> dict[str, Size]:
        stated = ((i.file_name, i.height, i.width) for i in self._file.images)
        return {
            self.image_named(name): (high, wide) for name, high, wide in stated if high and wide
        }

    @cached_property
    def _boxes(self) -> dict[str, list[tuple[list[float], int]]]:
        channels = {name.casefold(): at for at, name in enumerate(self.task.classes, 1)}
        names = {str(image.id): self.image_named(image.file_name) for image in self._file.images}
        boxes: dict[str, list[tuple[list[float], int]]] = {name: [] for name in names.values()}
        for box in self._file.annotations:
            channel = channels.get(self._categories.get(box.category_id, "").casefold())
            if channel is None or str(box.image_id) not in names:
                raise DatasetError(
                    f"{self.path} has a box of category {box.category_id} on image "
                    f"{box.image_id}, and {'that image' if channel else 'that category'} is not "
                    "listed. Mend it, or the classes in dataset.json."
                )
            x, y, width, height = box.bbox
            if box.proposed:
                corners = [x, y, x + width, y + height]
                boxes[names[str(box.image_id)]].append((corners, 0 if box.iscrowd else channel))
        return boxes
