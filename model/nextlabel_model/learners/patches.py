"""The scout's training table: a bounded share of each verified image's patches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from nextlabel_model.frames import Example, Floats, Frame
from nextlabel_model.tasks import Task

CELLS = 4  # a patch answers for CELLS x CELLS parts of itself
ROWS = 48_000
MIN_ROWS_PER_IMAGE = 24


@dataclass(frozen=True)
class Table:
    inputs: Tensor
    """(rows, 2 * dimensions)"""
    targets: Tensor
    """(rows, channels, CELLS, CELLS)"""
    folds: Tensor


class Patches:
    """Builds the table, and remembers each example's rows from one fit to the next."""

    def __init__(self, task: Task, grid: Callable[[Frame], Floats]) -> None:
        self._task, self._grid = task, grid
        self._rows: dict[str, tuple[Tensor, Tensor]] = {}

    def table(self, examples: Sequence[Example]) -> Table:
        quota = max(ROWS // len(examples), MIN_ROWS_PER_IMAGE)
        known, self._rows = self._rows, {}
        for example in examples:
            inputs, targets = known.get(example.stamp) or self._ranked_rows(example)
            self._rows[example.stamp] = (inputs[:quota].clone(), targets[:quota].clone())
        rows = [self._rows[example.stamp] for example in examples]
        return Table(
            torch.cat([inputs for inputs, _ in rows]).float(),
            torch.cat([targets for _, targets in rows]).float(),
            torch.cat(
                [torch.full((len(r[0]),), e.fold) for r, e in zip(rows, examples, strict=True)]
            ),
        )

    def _ranked_rows(self, example: Example) -> tuple[Tensor, Tensor]:
        """All its patches, in turns of: on an object, unlike the rest of the image, any."""
        grid = self._grid(example.frame)
        rows, columns, _ = grid.shape
        dense = self._task.target(example.truth(), (rows * CELLS, columns * CELLS))
        targets = dense.reshape(-1, rows, CELLS, columns, CELLS).transpose(1, 3, 0, 2, 4)
        targets = targets.reshape(rows * columns, -1, CELLS, CELLS)

        rng = np.random.default_rng(0)
        turn = rng.permutation(rows * columns)
        oddness = ((grid - grid.mean((0, 1))) ** 2).sum(-1).ravel()
        turn = np.minimum(turn, np.argsort(np.argsort(-oddness)))
        for index in example.present:
            on_object = np.flatnonzero(targets[:, index].any((1, 2)))
            turn[on_object] = np.minimum(turn[on_object], rng.permutation(len(on_object)) // 2)
        order = torch.from_numpy(np.argsort(turn, kind="stable"))
        return with_context(grid)[order].half(), torch.from_numpy(targets)[order].half()


def with_context(grid: Floats) -> Tensor:
    """From (rows, columns, d) to (rows * columns, 2d): each patch, and the mean around it."""
    own = torch.from_numpy(grid)
    around = avg_pool2d(own[None].permute(0, 3, 1, 2), 3, 1, 1, count_include_pad=False)
    return torch.cat([own, around[0].permute(1, 2, 0)], -1).flatten(0, 1)
