"""Running a network over an image of any size, a tile at a time."""

from collections.abc import Callable, Iterator
from itertools import pairwise, product

import numpy as np

from nextlabel_model.frames import Bytes

TILE = 1024
MARGIN = 64


def predict_in_tiles(
    predict: Callable[[Bytes], Bytes], pixels: Bytes, tile: int = TILE, margin: int = MARGIN
) -> Bytes:
    """Stitch `predict`, from (h, w, 3) to (channels, h, w), over (height, width, 3) pixels.

    Each tile is shown `margin` pixels of its neighbours, and answers only for its own.
    """
    height, width = pixels.shape[:2]
    whole = None
    for rows, columns in product(_spans(height, tile), _spans(width, tile)):
        top, left = max(rows.start - margin, 0), max(columns.start - margin, 0)
        part = predict(pixels[top : rows.stop + margin, left : columns.stop + margin])
        if whole is None:
            whole = np.empty((len(part), height, width), np.uint8)
        whole[:, rows, columns] = part[
            :, rows.start - top : rows.stop - top, columns.start - left : columns.stop - left
        ]
    assert whole is not None
    return whole


def _spans(length: int, tile: int) -> Iterator[slice]:
    count = -(-length // tile)
    edges = [length * index // count for index in range(count + 1)]
    return (slice(start, stop) for start, stop in pairwise(edges))
