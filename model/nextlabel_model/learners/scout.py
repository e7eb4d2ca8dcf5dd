"""The scout: five small heads on frozen features. Head k never trains on fold k.

The heads are too small to gain from a GPU, so they always run on the CPU.
"""

from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pixel_shuffle

from nextlabel_model.folds import FOLDS
from nextlabel_model.frames import Bytes, Floats, Frame
from nextlabel_model.learners.features import BACKBONE, DIMENSIONS, Features, Projection
from nextlabel_model.learners.patches import CELLS, Table, with_context
from nextlabel_model.tasks import Task

HIDDEN = 64
PRIOR, RATE, DROPOUT, DECAY = 8.0, 4e-3, 0.3, 0.1
PHASES, STEPS, BATCH = 3, 50, 192
_PARTS = ("hidden", "hidden_bias", "out", "out_bias")


class Scout:
    name = "scout"

    def __init__(
        self, task: Task, features: Features, projection: Projection, heads: list[Tensor]
    ) -> None:
        self.task, self.thresholds = task, [0.5] * len(task.classes)
        self._features, self._projection, self._heads = features, projection, heads

    @classmethod
    def fit(
        cls, task: Task, features: Features, projection: Projection, table: Table, seed: int
    ) -> "Scout":
        generator = torch.Generator().manual_seed(seed)
        inputs, outputs = 2 * DIMENSIONS, task.channels * CELLS**2
        heads = [
            torch.randn(FOLDS, inputs, HIDDEN, generator=generator) * 0.5 / inputs**0.5,
            torch.zeros(FOLDS, 1, HIDDEN),
            torch.randn(FOLDS, HIDDEN, outputs, generator=generator) * 0.5 / HIDDEN**0.5,
            torch.zeros(FOLDS, 1, outputs),
        ]
        # A patch unlike any seen must count as background, not as an even bet.
        heads[-1][..., : CELLS**2] = PRIOR
        scout = cls(task, features, projection, [part.requires_grad_() for part in heads])
        scout._train(table, generator)
        return scout

    @classmethod
    def restore(
        cls,
        task: Task,
        settings: Mapping[str, Any],
        weights: Mapping[str, NDArray[Any]],
        features: Features,
    ) -> "Scout":
        heads = [torch.tensor(weights[name]) for name in _PARTS]
        return cls(task, features, Projection.restore(weights), heads)

    def settings(self) -> dict[str, Any]:
        return {"backbone": BACKBONE, "heads": FOLDS, "steps": PHASES * STEPS}

    def weights(self) -> dict[str, NDArray[Any]]:
        heads = zip(_PARTS, self._heads, strict=True)
        return {name: part.detach().numpy() for name, part in heads} | self._projection.weights()

    def predict(self, frame: Frame, unseen: int | None = None) -> Bytes:
        grid = self._features.grid(frame, self._projection)
        return self.task.output(self.probabilities(grid, unseen), frame.size)

    @torch.no_grad()
    def probabilities(self, grid: Floats, head: int | None = None) -> Floats:
        """(channels, rows * CELLS, columns * CELLS), from one head or the mean of all."""
        logits = self._logits(with_context(grid)).unflatten(1, grid.shape[:2])
        members = self.task.probabilities(pixel_shuffle(logits.permute(0, 3, 1, 2), CELLS))
        return (members.mean(0) if head is None else members[head]).numpy()

    def _logits(self, inputs: Tensor) -> Tensor:
        """From (n, d), or (heads, n, d) with rows for each head, to (heads, n, outputs)."""
        hidden, hidden_bias, out, out_bias = self._heads
        active = torch.baddbmm(hidden_bias, inputs.expand(FOLDS, -1, -1), hidden).relu()
        return torch.baddbmm(out_bias, active, out)

    def _train(self, table: Table, generator: torch.Generator) -> None:
        allowed = table.folds != torch.arange(FOLDS)[:, None]
        allowed |= ~allowed.any(1, keepdim=True)  # while one fold holds every label
        on_class = table.targets[:, 1:].amax((2, 3)) > 0
        by_class = _shares(_shares(on_class.T.float()).sum(0) * allowed)
        missed = torch.zeros(allowed.shape)
        optimiser = torch.optim.AdamW(self._heads, weight_decay=DECAY, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, RATE, total_steps=PHASES * STEPS, pct_start=0.15
        )
        # Dropout, as a bank of masks: drawing one per step costs as much as the step.
        keep = (torch.rand(4 * BATCH, 2 * DIMENSIONS, generator=generator) > DROPOUT) / (
            1 - DROPOUT
        )
        for phase in range(PHASES):
            if phase:
                missed = _shares(self._errors(table) * allowed)
            chances = 2 * _shares(allowed.float()) + by_class + missed
            draws = torch.multinomial(chances, STEPS * BATCH, replacement=True, generator=generator)
            for step, rows in enumerate(draws.split(BATCH, dim=1)):
                dropped = table.inputs[rows] * keep[7 * step : 7 * step + BATCH]
                # Patches go last, where a softmax over a few channels vectorises.
                logits = self._logits(dropped).mT.unflatten(1, (-1, CELLS**2))
                targets = table.targets[rows].flatten(3).permute(0, 2, 3, 1)
                loss = torch.stack(
                    [self.task.loss(logits[k, None], targets[k, None]) for k in range(FOLDS)]
                )
                optimiser.zero_grad()
                torch.autograd.backward(loss.sum())
                optimiser.step()
                schedule.step()

    @torch.no_grad()
    def _errors(self, table: Table) -> Tensor:
        """(heads, rows): how wrong each head is on each patch, so that it sees those again."""
        errors = []
        for inputs, targets in zip(
            table.inputs.split(2048), table.targets.split(2048), strict=True
        ):
            logits = self._logits(inputs).mT.unflatten(1, (-1, CELLS**2))
            truth = targets.flatten(2).permute(1, 2, 0)
            wrong = (self.task.probabilities(logits) - truth) * truth.sum(0)
            errors.append(wrong.square().sum((1, 2)))
        return torch.cat(errors, 1)


def _shares(weights: Tensor) -> Tensor:
    return weights / weights.sum(-1, keepdim=True).clamp(min=1e-12)
