"""An endless supply of training crops."""

import math
import threading
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any, NamedTuple

import cv2
import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from nextlabel_model.frames import Bytes, Example, Floats
from nextlabel_model.learners.view import View
from nextlabel_model.learners.viewing import Tone, tone
from nextlabel_model.prefetch import ahead
from nextlabel_model.resampling import resize, warp_pixels
from nextlabel_model.synthetic.source import Synthetic
from nextlabel_model.tasks import Located, Task

CACHE_BYTES = 768 << 20
SHUFFLED_BATCHES = 4
AIMED, REAL = 0.6, 0.6
RETRIED, RETRIES, ALARM = 0.25, 3, 0.3  # false alarms: their most crops; each one's; how sure
Points = NDArray[np.float64]


class Crop(NamedTuple):
    inputs: Floats
    target: Floats
    matrix: Points
    """From its image at the view's scale."""
    example: Example | None = None
    """If that is a real one."""


class Batch(NamedTuple):
    inputs: Floats
    """(batch, height, width, 3)"""
    targets: Floats
    """(channels, batch, rows, columns)"""
    crops: Sequence[Crop]


@dataclass(frozen=True)
class _Decoded:
    """At the view's scale."""

    pixels: Bytes
    truth: Any
    tone: Tone
    anchors: dict[int, NDArray[Any]]


@dataclass
class Crops:
    task: Task
    view: View
    batch: int
    examples: Sequence[Example]
    synthetic: Synthetic | None
    steps: int
    synthetic_drawn: int = 0
    """How many of its different images have been used so far."""
    _alarms: deque[tuple[Example, Points]] = field(default_factory=lambda: deque(maxlen=512))
    _decoded: LRUCache[str, _Decoded] = field(default_factory=lambda: _decoded_cache())
    _supply: Iterator[Example] | None = None
    _guard: threading.Lock = field(default_factory=threading.Lock)
    _drawing: threading.Lock = field(default_factory=threading.Lock)

    def batches(self, rng: np.random.Generator, loaders: int = 0) -> Iterator[Batch]:
        """With `loaders`, so many threads cut them, and the seed no longer settles which."""
        streams = [self._batches(own) for own in rng.spawn(loaders) or [rng]]
        return ahead(next, cycle(streams), loaders)

    def _batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        """However few the real labels are, they give `REAL` of the crops."""
        real, made = self._real(rng), self._made(rng)
        share = 1 if not self.synthetic else REAL if self.examples else 0
        crops: list[Crop] = []
        while True:
            crops.append(next(real if share == 1 or rng.random() < share else made))
            if len(crops) >= SHUFFLED_BATCHES * self.batch:
                chosen = [crops.pop(int(rng.integers(len(crops)))) for _ in range(self.batch)]
                targets = np.stack([crop.target for crop in chosen], 1)
                yield Batch(np.stack([crop.inputs for crop in chosen]), targets, chosen)

    def note_alarms(self, crops: Sequence[Crop], objects: Floats) -> None:
        """From those crops' (batch, rows, columns) probabilities of any object.

        A mark that only resembles a defect is as small as one, so a random crop seldom holds it.
        Where the network draws on a crop with no object, more crops will follow.
        """
        for crop, found in zip(crops, objects, strict=True):
            if crop.example and found.max() > ALARM and not crop.target[1:].any():
                cell = np.add(np.unravel_index(found.argmax(), found.shape), 0.5)
                place = (cell / found.shape * self.view.crop)[::-1] - crop.matrix[:, 2]
                point = np.linalg.solve(crop.matrix[:, :2], place)
                with self._guard:
                    self._alarms += [(crop.example, point[None])] * RETRIES

    def _real(self, rng: np.random.Generator) -> Iterator[Crop]:
        """Over half lie on an object, with every class as likely as any other. The rest lie
        anywhere on any image, old labels and new alike."""
        by_class = defaultdict(list)
        for example in self.examples:
            for index in example.present:
                by_class[index].append(example)
        classes = sorted(by_class)
        while True:
            aim, alarm = _aim(classes, rng), None
            among = self.examples if aim is None else by_class[aim]
            example = among[int(rng.integers(len(among)))]
            with self._guard:
                if aim is None and self._alarms and rng.random() < RETRIED / (1 - AIMED):
                    self._alarms.rotate(int(rng.integers(len(self._alarms))))
                    example, alarm = self._alarms.pop()
                decoded = self._decoded.get(example.stamp)
            if decoded is None:
                decoded = _decode(self.task, example, self.view, rng)
                with self._guard:
                    self._decoded[example.stamp] = decoded
            for _ in range(self._visit(example)):
                points = decoded.anchors.get(aim or 0, alarm)
                yield _crop(self.task, decoded, points, self.view, rng)._replace(example=example)

    def _made(self, rng: np.random.Generator) -> Iterator[Crop]:
        assert self.synthetic
        # Drawing an image costs more than a crop of it, so a long run takes several from each.
        each = min(
            max(self.steps * self.batch // self.synthetic.training, 1 + bool(self.examples)), 4
        )
        while True:
            with self._drawing:  # a user's generator may seed numpy's global one
                self._supply = self._supply or self.synthetic.stream(rng)
                example = next(self._supply)
                self.synthetic_drawn = min(self.synthetic_drawn + 1, self.synthetic.training)
            decoded = _decode(self.task, example, self.view, rng)
            for _ in range(max(each, self._visit(example))):
                points = decoded.anchors.get(_aim(sorted(example.present), rng) or 0)
                yield _crop(self.task, decoded, points, self.view, rng)

    def _visit(self, example: Example) -> int:
        """An image that is slow to decode gives several crops a visit."""
        return min(1 + math.prod(example.frame.size) // 2_000_000, self.batch)


def _decoded_cache() -> LRUCache[str, _Decoded]:
    return LRUCache(CACHE_BYTES, lambda one: min(one.pixels.nbytes * 4 // 3, CACHE_BYTES))


def _aim(classes: Sequence[int], rng: np.random.Generator) -> int | None:
    return classes[int(rng.integers(len(classes)))] if classes and rng.random() < AIMED else None


def _decode(task: Task, example: Example, view: View, rng: np.random.Generator) -> _Decoded:
    pixels, truth, anchors = example.frame.pixels(), example.truth(), {}
    lighting, size = tone(pixels), view.size_of(example.frame.size)
    if isinstance(task, Located):
        if size != example.frame.size:
            zoom = np.divide(size, example.frame.size)
            truth = task.warp(truth, np.array([[zoom[1], 0, 0], [0, zoom[0], 0]]), size)
        anchors = task.anchors(truth, rng)
    return _Decoded(resize(pixels, size), truth, lighting, anchors)


def _crop(
    task: Task, decoded: _Decoded, points: Points | None, view: View, rng: np.random.Generator
) -> Crop:
    crop, image = np.array(view.crop[::-1]), np.array(decoded.pixels.shape[1::-1])
    linear = np.diag([rng.choice([-1.0, 1]), 1 if view.upright else rng.choice([-1, 1])])
    if rng.random() < 0.7:  # the rest keep the sharpness that prediction will see
        linear *= np.exp(rng.uniform(-0.2, 0.2) + rng.uniform(-0.1, 0.1, 2))
        if not isinstance(task, Located) or task.turns:
            linear = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 6), 1)[:, :2] @ linear
    if points is not None:
        centre = rng.choice(points) + rng.uniform(-0.35, 0.35, 2) * crop
    else:
        centre = rng.uniform(0, image)
    # The window may hang over the image's edge a little, as padding does in prediction.
    play = np.abs(image - crop / np.abs(linear.diagonal())) / 2 + 0.04 * crop
    centre = centre.clip(image / 2 - play, image / 2 + play)
    matrix = np.column_stack([linear, (crop / 2 - linear @ centre).round()])

    mean, spread = decoded.tone
    gain = rng.uniform(0.75, 1.33) * rng.uniform(0.97, 1.03, 3) / spread
    window = warp_pixels(decoded.pixels, matrix, view.crop, cv2.INTER_LINEAR, mean)
    pixels = cv2.transform(
        window.astype(np.float32),
        np.column_stack([np.diag(gain), rng.normal(0, 0.2) - gain * mean]),
    )
    truth, size = decoded.truth, (1, 1)
    if isinstance(task, Located):
        truth = task.warp(truth, matrix, view.crop)
        size = view.crop_height // task.stride, view.crop_width // task.stride
    return Crop(np.asarray(pixels, np.float32), task.target(truth, size), matrix)
