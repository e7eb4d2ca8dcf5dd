"""From an image to what a network is shown, and from its answers to an output."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np

from nextlabel_model.frames import Bytes, Floats, Size
from nextlabel_model.learners.view import PATCH, STRIDE, View
from nextlabel_model.resampling import resize, scaled
from nextlabel_model.tasks import Located, Task
from nextlabel_model.tiling import Tile, cut_tiles

TILE = 1024
FEWEST, MOST = 256, 640  # the scout's patches per image; at a byte a number, up to 95 KB
FINEST = 11  # between those counts, the pixels a side that a patch stands for

Tone = tuple[float, float]


class Answer(NamedTuple):
    probabilities: Floats
    """(channels, rows, columns)"""
    patches: Floats
    """(rows, columns, d) features, on a coarser grid."""


Graph = Callable[[Bytes, Tone], Answer]
"""A network, be it torch's or ONNX's, on a (height, width, 3) image of a size that suits it."""


def tone(pixels: Bytes) -> Tone:
    """The mean and spread by which an image is normalised, alone: lamps change."""
    step = max(1, math.isqrt(pixels.size // 30_000))
    sample = pixels[::step, ::step]
    return float(sample.mean()), float(sample.std()) + 4


def in_patches(pixels: Bytes, finest: float = 0) -> Iterator[tuple[Tile, Tile, Bytes]]:
    """As the scout's backbone sees it: in whole patches, at its own aspect ratio.

    It is one tile, unless a patch would then stand for more than `finest` pixels a side. Each tile
    comes with its place in pixels, and in patches.
    """
    height, width = pixels.shape[:2]
    cell = math.sqrt(height * width / min(max(height * width / FINEST**2, FEWEST), MOST))
    if 0 < finest < cell:
        grid, side = scaled((height, width), 1 / finest), math.isqrt(MOST)
    else:
        rows, columns = (min(max(round(own / cell), 1), MOST) for own in (height, width))
        grid, side = (rows, columns), MOST
    for patches in cut_tiles(grid, side, 0):
        tile, (rows, columns) = patches.scaled(np.divide((height, width), grid)), patches.seen_size
        yield tile, patches, resize(pixels[tile.seen], (rows * PATCH, columns * PATCH))


def look(
    task: Task, view: View | float, pixels: Bytes, graph: Graph, largest: int = TILE
) -> Iterator[tuple[Tile, Answer]]:
    """One tile at a time. For the scout, the view is its `finest` patch."""
    size, lighting = (len(pixels), pixels.shape[1]), tone(pixels)
    if not isinstance(view, View):
        yield from ((tile, graph(shown, lighting)) for tile, _, shown in in_patches(pixels, view))
        return
    scale, located = view.scale_of(size), isinstance(task, Located)
    cell = task.stride if isinstance(task, Located) else 1
    side = math.ceil(largest / scale) if located else max(size)
    for tile in cut_tiles(size, side, round(max(view.crop) / 2 / scale)):
        height, width = (
            (max(round(own * scale / cell), 1) * cell for own in tile.seen_size)
            if located
            else view.crop
        )
        # An image smaller than a crop is padded, as it was in training.
        below, right = (
            max(-own % STRIDE, least - own)
            for own, least in zip((height, width), view.crop, strict=True)
        )
        shown = resize(pixels[tile.seen], (height, width))
        shown = cv2.copyMakeBorder(shown, 0, below, 0, right, 0, value=lighting[:1] * 3)
        probabilities, patches = graph(np.asarray(shown), lighting)
        yield tile, Answer(probabilities[:, : height // cell, : width // cell], patches)


def decode(task: Task, answers: Iterable[tuple[Tile, Answer]], size: Size) -> Any:
    parts = ((tile, task.output(own.probabilities, tile.seen_size)) for tile, own in answers)
    return task.join(parts, size) if isinstance(task, Located) else next(parts)[1]
