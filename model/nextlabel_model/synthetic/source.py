"""A second source of training data: a dataset folder, or a function that draws labelled images."""

import hashlib
import importlib
import runpy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel_model.datasets.folder import Dataset
from nextlabel_model.errors import DatasetError
from nextlabel_model.frames import Bytes, Example, Frame, Size
from nextlabel_model.synthetic.panels import draw_panel
from nextlabel_model.synthetic.well_logs import CLASSES, draw_log
from nextlabel_model.tasks import Task
from nextlabel_model.tasks.boxes import Boxes, Detections
from nextlabel_model.tasks.classes import Classes, Question
from nextlabel_model.tasks.masks import IGNORE, Masks
from nextlabel_model.tasks.regions import pieces

COUNT, SAMPLED = 20_000, 24
Drawn = tuple[Any, Mapping[str, Any]]
"""An image, and by label a mask, a list of boxes as left, top, right and bottom, or True."""


def _well_log(index: int) -> Drawn:
    log = draw_log(1, index)
    return log.pixels, {name: log.mask == at for at, name in enumerate(CLASSES, 1)}


def _panel(index: int) -> Drawn:
    panel = draw_panel(1, index, 0.5, hard=True)
    return panel.pixels, {"split": panel.mask > 0}


GENERATORS: dict[str, Callable[[int], Drawn]] = {"well-logs": _well_log, "panels": _panel}


@dataclass(frozen=True)
class Synthetic:
    """Four images in five train, and the fifth shows how well they were learned."""

    source: str
    count: int
    task: Task
    _draw: Callable[[int], Drawn]

    @classmethod
    def open(cls, source: str, task: Task | None = None, count: int | None = None) -> "Synthetic":
        """With no task, for one that its first images suggest."""
        if (folder := Path(source).expanduser()).is_dir() and source not in GENERATORS:
            data = Dataset.open(folder)
            names = data.sample(None, 0) + list(filter(data.layout.has, data.test))
            count, task = min(count or len(names), len(names)), task or data.task
            return cls(source, count, task, lambda index: _from_folder(data, names[index]))
        draw = GENERATORS.get(source) or _function(source)
        opened = cls(source, count or COUNT, task or Masks(()), draw)
        if task:
            return opened
        return replace(opened, task=_suggested([opened._drawn(at)[1] for at in range(SAMPLED)]))

    @property
    def training(self) -> int:
        return self.count - self.count // 5

    def stream(self, rng: np.random.Generator) -> Iterator[Example]:
        """The training images, shuffled, round and round."""
        order = cycle(rng.permutation(self.training).tolist())
        return map(self.example, (at + at // 4 for at in order))

    def sample(self, count: int = SAMPLED) -> list[Example]:
        return [self.example(at + at // 4) for at in range(min(count, self.training))]

    def held_out(self, count: int) -> Iterator[Example]:
        return map(self.example, range(4, self.count, 5)[:count])

    def example(self, index: int) -> Example:
        pixels, labels = self._drawn(index)
        size, key = (
            (len(pixels), pixels.shape[1]),
            hashlib.sha256(pixels[::7].tobytes()).hexdigest(),
        )
        try:
            truth = _truth(self.task, self._by_channel(labels), size)
        except (ValueError, TypeError, IndexError) as error:
            raise DatasetError(
                f"{self.source} labels image {index} in a way that {self.task.name} cannot use "
                f"({error}). Give a boolean mask of the image's size, a list of boxes, or True."
            ) from None
        frame = Frame(key, size, lambda: pixels)
        return Example(frame, lambda: truth, f"synthetic {index}", self.task.present(truth), 1)

    def describe(self) -> dict[str, Any]:
        return {"source": self.source, "count": self.count}

    def _drawn(self, index: int) -> tuple[Bytes, Mapping[str, Any]]:
        try:
            image, labels = self._draw(index)
            pixels, labels = np.asarray(image), dict(labels)
        except DatasetError:
            raise
        except Exception as error:  # the user's own code
            raise DatasetError(
                f"{self.source} failed on image {index} ({type(error).__name__}: {error!s:.200}). "
                "It must take a number, and return an image and a dict of labels."
            ) from error
        if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)):
            raise DatasetError(
                f"{self.source} gives an image of {pixels.dtype} with the shape {pixels.shape}. "
                "Give uint8, as (height, width) or (height, width, 3)."
            )
        return pixels if pixels.ndim == 3 else np.dstack([pixels] * 3), labels

    def _by_channel(self, labels: Mapping[str, Any]) -> dict[int, Any]:
        """A control's choices are named `control: choice`."""
        channels = {IGNORED: 0}
        for at, name in enumerate(self.task.classes, 1):
            channels |= dict.fromkeys([name.casefold(), name.rpartition(": ")[2].casefold()], at)
        if unknown := [name for name in labels if name.casefold() not in channels]:
            raise DatasetError(
                f"{self.source} draws the label {unknown[0]!r}, and the real data has "
                f"{', '.join(self.task.classes)}. Give both the same names."
            )
        return {channels[name.casefold()]: drawn for name, drawn in labels.items()}


IGNORED = ""
"""The label of what is neither an object nor background."""


def _function(source: str) -> Callable[[int], Drawn]:
    place, _, name = source.rpartition(":")
    if not place:
        raise DatasetError(
            f"The synthetic source {source!r} is no folder. Give a dataset folder, "
            f"{', '.join(GENERATORS)}, or a function as FILE.py:NAME or MODULE:NAME."
        )
    try:
        if place.endswith(".py"):
            function: Callable[[int], Drawn] = runpy.run_path(str(Path(place).expanduser()))[name]
        else:
            function = getattr(importlib.import_module(place), name)
    except Exception as error:  # the user's own code
        raise DatasetError(
            f"{source} cannot be loaded ({type(error).__name__}: {error})."
        ) from error
    return function


def _from_folder(data: Dataset, name: str) -> Drawn:
    example, names = data.example(name), [IGNORED, *data.task.classes]
    truth = example.truth()
    if isinstance(truth, Detections):
        labels = {names[at]: truth.xyxy[truth.channel == at] for at in set(truth.channel.tolist())}
    elif isinstance(data.task, Masks):
        labels = {names[at]: truth == at for at in example.present} | {IGNORED: truth == IGNORE}
    else:
        labels = {names[at]: np.array(True) for at in example.present}
    return example.frame.pixels(), labels


def _truth(task: Task, drawn: Mapping[int, Any], size: Size) -> Any:
    arrays = {channel: np.asarray(own) for channel, own in drawn.items()}
    if isinstance(task, Masks):
        mask = np.zeros(size, np.uint8)
        for channel, own in arrays.items():
            if own.shape != size:
                raise ValueError(f"a mask has the shape {own.shape}")
            mask[own > 0] = channel or IGNORE
        return mask
    if isinstance(task, Boxes):
        boxes = [(box, at) for at, own in arrays.items() for box in _boxes(own, size)]
        return Detections.of(boxes, size)
    chosen = [channel for channel, own in arrays.items() if own.any()]
    return np.isin(np.arange(1, len(task.classes) + 1), chosen).astype(np.uint8)


def _boxes(drawn: np.ndarray, size: Size) -> list[list[float]]:
    if drawn.shape != size:
        return list(drawn.reshape(-1, 4).astype(float).tolist())
    return [[x.start, y.start, x.stop, y.stop] for (y, x), _ in pieces(drawn > 0)]


def _suggested(labels: Sequence[Mapping[str, Any]]) -> Task:
    classes = tuple(sorted({name for own in labels for name in own} - {IGNORED}))
    shapes = [np.shape(drawn) for own in labels for drawn in own.values()]
    if not classes:
        raise DatasetError(f"The generator's first {SAMPLED} images have no label. Give some one.")
    if not any(shapes):
        several = any(sum(map(bool, own.values())) != 1 for own in labels)
        return Classes(classes, (Question(len(classes), several),))
    return Masks(classes) if all(shape[1:] > (4,) for shape in shapes) else Boxes(classes)
