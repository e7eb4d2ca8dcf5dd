"""An endless supply of training crops at the images' own resolution."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from nextlabel_model.frames import Bytes, Example, Floats
from nextlabel_model.tasks import Task

CACHE_BYTES = 384 << 20
CROPS_PER_VISIT = 2


@dataclass(frozen=True)
class _Decoded:
    pixels: Bytes
    truth: Any
    tone: tuple[float, float]
    anchors: dict[int, NDArray[np.intp]]


def tone(pixels: Bytes) -> tuple[float, float]:
    """The mean and spread by which an image is normalised, alone: lamps change."""
    sample = pixels[::4, ::4]
    return float(sample.mean()), float(sample.std()) + 4


def crop_batches(
    task: Task, examples: Sequence[Example], side: int, batch: int, rng: np.random.Generator
) -> Iterator[tuple[Floats, Floats]]:
    """(batch, 3, side, side) inputs with their targets.

    Half of the crops lie on an object, with every class as likely as any other. The rest lie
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
    while True:
        crops = []
        for visit in range(2 * batch):
            aim = classes[rng.integers(len(classes))] if visit % 2 else None
            among = examples if aim is None else by_class[aim]
            example = among[int(rng.integers(len(among)))]
            if example.stamp not in cache:
                pixels, truth = example.frame.pixels(), example.truth()
                cache[example.stamp] = _Decoded(
                    pixels, truth, tone(pixels), task.anchors(truth, rng)
                )
            decoded = cache[example.stamp]
            crops += [_crop(task, decoded, aim, side, rng) for _ in range(CROPS_PER_VISIT)]
        for chosen in rng.permutation(len(crops)).reshape(-1, batch):
            yield np.stack([crops[i][0] for i in chosen]), np.stack([crops[i][1] for i in chosen])


def _crop(
    task: Task, decoded: _Decoded, aim: int | None, side: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    size = np.array(decoded.pixels.shape[:2])
    if aim in decoded.anchors:
        corner = rng.choice(decoded.anchors[aim]) - rng.integers(side // 8, side - side // 8, 2)
    else:
        corner = rng.integers(size) - side // 2
    rows, columns = (slice(at, at + side) for at in corner.clip(0, (size - side).clip(0)))
    mean, spread = decoded.tone
    pixels = (decoded.pixels[rows, columns].transpose(2, 0, 1).astype(np.float32) - mean) / spread
    pixels = pixels * rng.uniform(0.8, 1.25) + rng.normal(0, 0.15)
    height, width = pixels.shape[1:]
    target = task.target(task.crop(decoded.truth, rows, columns), (height, width))
    # An empty target is ignored, so padding teaches nothing.
    padding = ((0, 0), (0, side - height), (0, side - width))
    flips = tuple(axis for axis in (1, 2) if rng.random() < 0.5)
    return np.flip(np.pad(pixels, padding), flips), np.flip(np.pad(target, padding), flips)
