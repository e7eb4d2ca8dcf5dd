"""The scout's training table: a bounded share of each verified image's patches.

Where the task is about the whole image, that image is its one patch.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from nextlabel_model.frames import Example, Frame
from nextlabel_model.learners.detail import CELLS
from nextlabel_model.learners.features import DIMENSIONS, SUMMARY, Reading, Seen
from nextlabel_model.learners.filters import box_blur
from nextlabel_model.tasks import Located, Task

MAX_TARGETS = 50_000_000  # numbers in the table, however many classes there are
MIN_ROWS_PER_IMAGE = 24
STRONGEST = 48  # the dimensions in which a patch is compared with its wider surroundings
WHOLE = SUMMARY + 2 * DIMENSIONS


class Table(NamedTuple):
    """All but the last in 16 bits."""

    inputs: Tensor
    """(rows, inputs)"""
    cues: Tensor
    """(rows, cues, cells * cells)"""
    targets: Tensor
    """(rows, channels, cells * cells)"""
    allowed: Tensor
    """(heads, rows): what each head may learn from."""


class Patches:
    """Builds the table, and remembers each example's rows from one fit to the next."""

    def __init__(self, task: Task, read: Callable[[Frame], Reading], rows: int) -> None:
        self._task, self._read = task, read
        self._most = min(rows, MAX_TARGETS // (task.channels * task.cells**2))
        self._rows: dict[str, list[Tensor]] = {}

    def table(self, examples: Sequence[Example], allowed: NDArray[np.bool_]) -> Table:
        """`allowed` is (heads, examples). A head that it leaves nothing learns from all."""
        quota = max(self._most // len(examples), MIN_ROWS_PER_IMAGE)
        known, self._rows = self._rows, {}
        for example in examples:
            parts = known.get(example.stamp) or self._ranked_rows(example)
            # Where objects are rare, most of a clean image repeats the last one.
            share = quota if example.present else max(quota // 2, MIN_ROWS_PER_IMAGE)
            self._rows[example.stamp] = [
                part[:share].clone() if len(part) > share else part for part in parts
            ]
        inputs, cues, targets = zip(*(self._rows[e.stamp] for e in examples), strict=True)
        allowed = (allowed | ~allowed.any(1, keepdims=True)).repeat(list(map(len, inputs)), 1)
        return Table(torch.cat(inputs), torch.cat(cues), torch.cat(targets), torch.tensor(allowed))

    def _ranked_rows(self, example: Example) -> list[Tensor]:
        """All its patches, in turns of: on an object, unlike the rest of the image, any."""
        seen, cells = self._read(example.frame).tensors(), self._task.cells
        inputs, cues = head_inputs(self._task, seen), head_cues(self._task, seen)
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
        parts = inputs, cues.permute(2, 0, 1), torch.from_numpy(targets)
        return [part[order].half() for part in parts]


def whole_image(seen: Seen) -> Tensor:
    """The extremes show a small defect, which the summary of a whole image hardly notices."""
    patches = seen.grid.flatten(0, 1)
    middle = patches.mean(0)
    return torch.cat([seen.summary, patches.amax(0) - middle - 2, middle - patches.amin(0) - 2])


def head_inputs(task: Task, seen: Seen) -> Tensor:
    """(rows, columns, inputs): each patch, with what lies around it."""
    if not isinstance(task, Located):
        return whole_image(seen)[None, None]
    strong = seen.grid[..., -STRONGEST:]
    parts = [seen.grid, box_blur(seen.grid, 3), box_blur(strong, 7) * 1.5]
    if task.cells != CELLS:  # with no cues, only these tell which way an object's centre lies
        rim = pad(strong / 2, (0, 0, 1, 1, 1, 1))
        parts += [rim[1:-1, 2:] - rim[1:-1, :-2], rim[2:, 1:-1] - rim[:-2, 1:-1]]
    return torch.cat(parts, 2)


def head_cues(task: Task, seen: Seen) -> Tensor:
    """(cues, cells * cells, patches). A task with coarser cells than the detail's has none."""
    if task.cells == CELLS:
        return seen.detail
    return torch.zeros(0, task.cells**2, seen.detail.shape[2] if isinstance(task, Located) else 1)
