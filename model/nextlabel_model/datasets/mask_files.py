"""`masks/`: for each image, a PNG with the index of a listed class in each pixel, or 255."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from nextlabel_model.datasets.layout import Layout
from nextlabel_model.errors import DatasetError
from nextlabel_model.frames import Bytes, Size
from nextlabel_model.tasks import Task
from nextlabel_model.tasks.masks import IGNORE, Masks

BACKGROUND = "background"


class MaskFiles(Layout):
    kind, file = "segmentation", "masks"

    def __init__(self, root: Path, listed: Sequence[str] | None) -> None:
        lone = listed and len(listed) == 1 and not _is_background(listed[0])
        super().__init__(root, [BACKGROUND, *listed] if listed and lone else listed)

    @cached_property
    def task(self) -> Masks:
        if self.listed is None:
            raise DatasetError(
                f"Nothing names the classes of {self.path}. Beside it, write a dataset.json such "
                'as {"classes": ["background", "crack"]}, in the order of the masks\' values.'
            )
        return Masks(tuple(name for name in self.listed if not _is_background(name)))

    def mask_path(self, name: str) -> Path:
        return (self.path / name).with_suffix(".png")

    def has(self, name: str) -> bool:
        return self.mask_path(name).exists()

    def truth(self, name: str, size: Size) -> Bytes:
        path, channels = self.mask_path(name), self._channels(self.task)
        try:
            with Image.open(path, formats=["PNG"]) as opened:
                image = opened if opened.mode == "P" else _grey(opened, path)
                values = np.flatnonzero(image.histogram()).tolist()
                if len(channels) == 2 and values[-1] == 255 and self._is_black_and_white:
                    channels += [channels[1]] * 254
                mask = np.asarray(image.point((channels + [IGNORE] * 256)[:256]))
        except (OSError, Image.DecompressionBombError) as error:
            raise DatasetError(f"{path} cannot be read as a PNG ({error}). Replace it.") from None
        if unknown := [value for value in values if len(channels) <= value < IGNORE]:
            raise DatasetError(
                f"{path} holds the value {unknown[0]}, but dataset.json lists {len(channels)} "
                "classes. Each pixel must be a class's index, from 0, or 255 to be ignored."
            )
        if mask.shape != size:
            raise DatasetError(
                f"{path} has {mask.shape[1]} x {mask.shape[0]} pixels, but its image, once "
                f"upright, has {size[1]} x {size[0]}. Save the mask at that size."
            )
        return mask

    def write(
        self, task: Task, thresholds: Sequence[float], outputs: Iterable[tuple[str, Any]]
    ) -> None:
        masks = ((name, task.propose(output, thresholds).mask) for name, output in outputs)
        self.write_truths(task, ((name, mask.shape, mask) for name, mask in masks))

    def write_truths(self, task: Task, truths: Iterable[tuple[str, Size, Any]]) -> None:
        table = [IGNORE] * 256  # where there is no background class, "nothing" is 255
        for value, channel in enumerate(self._channels(task)):
            table[channel] = value
        for name, _, mask in truths:
            self.mask_path(name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(mask).point(table).save(self.mask_path(name), compress_level=1)

    def _channels(self, task: Task) -> list[int]:
        """For each listed class."""
        listed = self.listed or ()
        return [0 if _is_background(name) else task.classes.index(name) + 1 for name in listed]

    @cached_property
    def _is_black_and_white(self) -> bool:
        """Whether no mask holds a 1. Then white is the one class, as most tools save it."""
        for name in filter(self.has, self.images):
            with Image.open(self.mask_path(name)) as image:
                if image.histogram()[1]:
                    return False
        return True


def _is_background(name: str) -> bool:
    return name.strip("_ ").casefold() in (BACKGROUND, "bg")


def _grey(image: Image.Image, path: Path) -> Image.Image:
    if image.mode.startswith("RGB"):
        colours = np.asarray(image)[..., :3]
        if (colours != colours[..., :1]).any():
            raise DatasetError(f"{path} is in colour. Save it with a class's index in each pixel.")
    return image.convert("L")
