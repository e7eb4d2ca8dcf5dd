"""The scout's training table: a bounded share of each verified image's patches.

Where the task is about the whole image, that image is its one patch.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, pad

from nextlabel_model.folds import FOLDS
from nextlabel_model.frames import Example, Frame
from nextlabel_model.learners.features import Reading
from nextlabel_model.tasks import Located, Task

MAX_TARGETS = 50_000_000  # numbers in the table, however many classes there are
MIN_ROWS_PER_IMAGE = 24
STRONGEST = 48  # the dimensions in which a patch is compared with its neighbours


@dataclass(frozen=True)
class Table:
    inputs: Tensor
    """(rows, inputs), in 16 bits."""
    targets: Tensor
    """(rows, channels, cells * cells), in 16 bits."""
    folds: Tensor

    @property
    def allowed(self) -> Tensor:
        """(heads, rows): what each head may learn from."""
        allowed = self.folds != torch.arange(FOLDS)[:, None]
        return allowed | ~allowed.any(1, keepdim=True)  # while one fold holds every label


class Patches:
    """Builds the table, and remembers each example's rows from one fit to the next."""

    def __init__(self, task: Task, read: Callable[[Frame], Reading], rows: int) -> None:
        self._task, self._read = task, read
        self._most = min(rows, MAX_TARGETS // (task.channels * task.cells**2))
        self._rows: dict[str, tuple[Tensor, Tensor]] = {}

    def table(self, examples: Sequence[Example]) -> Table:
        quota = max(self._most // len(examples), MIN_ROWS_PER_IMAGE)
        known, self._rows = self._rows, {}
        for example in examples:
            inputs, targets = known.get(example.stamp) or self._ranked_rows(example)
            # Where objects are rare, most of a clean image repeats the last one.
            share = quota if example.present else max(quota // 2, MIN_ROWS_PER_IMAGE)
            self._rows[example.stamp] = (inputs[:share].clone(), targets[:share].clone())
        rows = [self._rows[example.stamp] for example in examples]
        return Table(
            torch.cat([inputs for inputs, _ in rows]),
            torch.cat([targets for _, targets in rows]),
            torch.cat(
                [torch.full((len(r[0]),), e.fold) for r, e in zip(rows, examples, strict=True)]
            ),
        )

    def _ranked_rows(self, example: Example) -> tuple[Tensor, Tensor]:
        """All its patches, in turns of: on an object, unlike the rest of the image, any."""
        inputs, cells = head_inputs(self._task, self._read(example.frame)), self._task.cells
        rows, columns, _ = inputs.shape
        dense = self._task.target(example.truth(), (rows * cells, columns * cells))
        targets = dense.reshape(-1, rows, cells, columns, cells).transpose(1, 3, 0, 2, 4)
        targets = targets.reshape(rows * columns, -1, cells**2)
        inputs = inputs.flatten(0, 1)

        rng = np.random.default_rng(0)
        turn = rng.permutation(rows * columns)
        oddness = (inputs - inputs.mean(0)).square().sum(-1).numpy()
        turn = np.minimum(turn, np.argsort(np.argsort(-oddness)))
        for index in example.present:
            on_object = np.flatnonzero(targets[:, index].any(1))
            turn[on_object] = np.minimum(turn[on_object], rng.permutation(len(on_object)) // 2)
        order = torch.from_numpy(np.argsort(turn, kind="stable"))
        return inputs[order].half(), torch.from_numpy(targets)[order].half()


def head_inputs(task: Task, reading: Reading) -> Tensor:
    """(rows, columns, inputs): each patch, the mean around it, and how it differs by direction."""
    own = torch.from_numpy(reading.grid)
    if not isinstance(task, Located):
        # The extremes show a small defect, which the summary of a whole image hardly notices.
        middle = own.mean((0, 1))
        extremes = torch.cat([own.amax((0, 1)) - middle - 2, middle - own.amin((0, 1)) - 2])
        return torch.cat([torch.from_numpy(reading.summary), extremes])[None, None]
    around = avg_pool2d(own[None].permute(0, 3, 1, 2), 3, 1, 1, count_include_pad=False)
    rim = pad(own[..., -STRONGEST:], (0, 0, 1, 1, 1, 1))
    across, down = rim[1:-1, 2:] - rim[1:-1, :-2], rim[2:, 1:-1] - rim[:-2, 1:-1]
    return torch.cat([own, around[0].permute(1, 2, 0), across * 0.5, down * 0.5], -1)
