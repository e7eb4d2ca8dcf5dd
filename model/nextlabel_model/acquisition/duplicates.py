"""Telling a copy from a frame that only looks like one as a whole."""

from collections.abc import Callable

import numpy as np

from nextlabel_model.frames import Floats

# Sensor noise or recompression mostly moves a patch by less; a dark 12-pixel dot, by 3 or more.
TOLERANCE = 1.5
COMPARED = 8


def near_duplicates(first: Floats, second: Floats) -> bool:
    """Whether two (rows, columns, d) feature grids match even in their most different patch.

    On a fixed camera a split panel differs from a good one in two or three patches, so no mean
    over the image would tell them apart. Features have unit variance.
    """
    # Most pairs differ in the middle row already.
    return first.shape == second.shape and all(
        ((first[rows] - second[rows]) ** 2).mean(-1).max() < TOLERANCE
        for rows in (len(first) // 2, slice(None))
    )


class Originals:
    """Images among which to look for copies. Only the few with the nearest means are compared."""

    def __init__(self, grid_of: Callable[[str], Floats | None]) -> None:
        """`grid_of` loads an image's features by its key, if they are kept."""
        self._grid_of = grid_of
        self._keys: list[str] = []
        self._means = np.zeros((0, 0), np.float32)

    def add(self, key: str, mean: Floats) -> None:
        if len(self._keys) == len(self._means):
            self._means = np.resize(self._means, (2 * len(self._keys) + 1, len(mean)))
        self._means[len(self._keys)] = mean
        self._keys.append(key)

    def original_of(self, grid: Floats) -> str | None:
        if self._keys:
            apart = self._means[: len(self._keys)] - grid.mean((0, 1))
            for index in np.argsort(np.einsum("nd,nd->n", apart, apart))[:COMPARED].tolist():
                other = self._grid_of(self._keys[index])
                if other is not None and near_duplicates(grid, other):
                    return str(self._keys[index])
        return None
