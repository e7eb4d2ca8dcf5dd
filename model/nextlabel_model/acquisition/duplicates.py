"""Telling a copy from a frame that only looks like one as a whole."""

from collections.abc import Callable

import numpy as np

from nextlabel_model.acquisition.looks import unit
from nextlabel_model.frames import Floats

# Sensor noise or recompression mostly moves a patch by less; a dark 12-pixel dot, by 3 or more.
TOLERANCE = 1.5
COMPARED = 8
CELLS, STRONGEST = 6, 48  # of a scene: its cells a side, and its dimensions
SAME_SCENE, FEWEST_SCENES = 0.35, 5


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


def scene_of(grid: Floats) -> Floats:
    """Where things lie in an image, whatever its size and exposure, as a unit vector."""
    cells = grid[..., -STRONGEST:]
    for _ in range(2):
        cells = cells.repeat(CELLS, 0).reshape(CELLS, *cells.shape).mean(1)
        cells = (cells - cells.mean(0)).swapaxes(0, 1)
    return unit(cells.ravel())


class _Vectors:
    def __init__(self) -> None:
        self.keys: list[str] = []
        self._rows = np.zeros((0, 0), np.float32)

    def add(self, key: str, vector: Floats) -> None:
        if len(self.keys) == len(self._rows):
            self._rows = np.resize(self._rows, (2 * len(self.keys) + 1, len(vector)))
        self._rows[len(self.keys)] = vector
        self.keys.append(key)

    @property
    def rows(self) -> Floats:
        return self._rows[: len(self.keys)]


class Scenes(_Vectors):
    """Images among which to look for another shot of the same thing."""

    def same_as(self, scene: Floats) -> str | None:
        """On a fixed camera all scenes are alike, so the nearest must stand out from the rest."""
        if len(self.keys) < FEWEST_SCENES:
            return None
        apart = 1 - self.rows @ scene
        return self.keys[apart.argmin()] if apart.min() < SAME_SCENE * np.median(apart) else None


class Originals(_Vectors):
    """Images among which to look for copies. Only the few with the nearest means are compared."""

    def __init__(self, grid_of: Callable[[str], Floats | None]) -> None:
        """`grid_of` loads an image's features by its key, if they are kept."""
        super().__init__()
        self._grid_of = grid_of

    def original_of(self, grid: Floats) -> str | None:
        if self.keys:
            apart = self.rows - grid.mean((0, 1))
            for index in np.argsort(np.einsum("nd,nd->n", apart, apart))[:COMPARED].tolist():
                other = self._grid_of(self.keys[index])
                if other is not None and near_duplicates(grid, other):
                    return str(self.keys[index])
        return None
