"""An endless supply of training crops."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from nextlabel_model.frames import Bytes, Example, Floats
from nextlabel_model.learners.view import View
from nextlabel_model.learners.viewing import Tone, tone
from nextlabel_model.resampling import resize, warp_pixels
from nextlabel_model.tasks import Located, Task

CACHE_BYTES = 768 << 20
SHUFFLED_BATCHES = 4
AIMED = 0.6


@dataclass(frozen=True)
class _Decoded:
    """At the view's scale."""

    pixels: Bytes
    truth: Any
    tone: Tone
    anchors: dict[int, NDArray[Any]]


def crop_batches(
    task: Task, examples: Sequence[Example], view: View, batch: int, rng: np.random.Generator
) -> Iterator[tuple[Floats, Floats]]:
    """(batch, height, width, 3) inputs, with (channels, batch, rows, columns) targets.

    Over half of the crops lie on an object, with every class as likely as any other. The rest lie
    anywhere on any image, old labels and new alike.
    """
    by_class = defaultdict(list)
    for example in examples:
        for index in example.present:
            by_class[index].append(example)
    classes = sorted(by_class)
    cache: LRUCache[str, _Decoded] = LRUCache(
        CACHE_BYTES, getsizeof=lambda decoded: min(decoded.pixels.nbytes * 4 // 3, CACHE_BYTES)
    )
    crops: list[tuple[Floats, Floats]] = []
    while True:
        aim = classes[rng.integers(len(classes))] if rng.random() < AIMED else None
        among = examples if aim is None else by_class[aim]
        example = among[int(rng.integers(len(among)))]
        if example.stamp not in cache:
            cache[example.stamp] = _decode(task, example, view, rng)
        decoded = cache[example.stamp]
        # An image that is slow to decode gives several crops a visit.
        for _ in range(min(1 + math.prod(example.frame.size) // 2_000_000, batch)):
            crops.append(_crop(task, decoded, aim, view, rng))
        while len(crops) >= SHUFFLED_BATCHES * batch:
            chosen = [crops.pop(int(rng.integers(len(crops)))) for _ in range(batch)]
            inputs, targets = zip(*chosen, strict=True)
            yield np.stack(inputs), np.stack(targets, 1)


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
    task: Task, decoded: _Decoded, aim: int | None, view: View, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    crop, image = np.array(view.crop[::-1]), np.array(decoded.pixels.shape[1::-1])
    linear = np.diag([rng.choice([-1.0, 1]), 1 if view.upright else rng.choice([-1, 1])])
    if rng.random() < 0.7:  # the rest keep the sharpness that prediction will see
        linear *= np.exp(rng.uniform(-0.2, 0.2) + rng.uniform(-0.1, 0.1, 2))
        if not isinstance(task, Located) or task.turns:
            linear = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 6), 1)[:, :2] @ linear
    if aim in decoded.anchors:
        centre = rng.choice(decoded.anchors[aim]) + rng.uniform(-0.35, 0.35, 2) * crop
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
    return np.asarray(pixels, np.float32), task.target(truth, size)
