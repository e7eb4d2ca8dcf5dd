"""The scout's heads for objects: small networks that look at each patch and its neighbours."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pixel_shuffle

from nextlabel_model.folds import FOLDS
from nextlabel_model.learners.features import Reading
from nextlabel_model.learners.patches import Table, head_inputs
from nextlabel_model.tasks import Task

PRIOR, RATE, DROPOUT, DECAY = 8.0, 4e-3, 0.3, 0.1
PHASES, BATCH = 3, 192


@dataclass(frozen=True)
class Effort:
    hidden: int
    steps: int
    rows: int


QUICK, THOROUGH = Effort(64, 180, 48_000), Effort(128, 900, 120_000)


class PatchHeads:
    names = ("hidden", "hidden_bias", "out", "out_bias")

    def __init__(self, task: Task, parts: list[Tensor]) -> None:
        self._task, self.parts = task, parts

    @classmethod
    def fit(
        cls, task: Task, table: Table, seed: int, effort: Effort, progress: Callable[[float], None]
    ) -> "PatchHeads":
        generator = torch.Generator().manual_seed(seed)
        inputs, hidden = table.inputs.shape[1], effort.hidden
        outputs = task.channels * task.cells**2
        parts = [
            torch.randn(FOLDS, inputs, hidden, generator=generator) * 0.5 / inputs**0.5,
            torch.zeros(FOLDS, 1, hidden),
            torch.randn(FOLDS, hidden, outputs, generator=generator) * 0.5 / hidden**0.5,
            torch.zeros(FOLDS, 1, outputs),
        ]
        # A patch unlike any seen must count as background, not as an even bet.
        parts[-1][..., : task.cells**2] = PRIOR
        heads = cls(task, [part.requires_grad_() for part in parts])
        heads._train(table, effort, generator, progress)
        return heads

    def logits(self, reading: Reading) -> Tensor:
        """(heads, channels, rows * cells, columns * cells)"""
        inputs = head_inputs(self._task, reading)
        logits = self._logits(inputs.flatten(0, 1)).mT.contiguous().unflatten(2, inputs.shape[:2])
        return pixel_shuffle(logits, self._task.cells)

    def _logits(self, inputs: Tensor) -> Tensor:
        """From (n, d), or (heads, n, d) with rows for each head, to (heads, n, outputs)."""
        hidden, hidden_bias, out, out_bias = self.parts
        active = torch.baddbmm(hidden_bias, inputs.expand(FOLDS, -1, -1), hidden).relu()
        return torch.baddbmm(out_bias, active, out)

    def _by_cell(self, inputs: Tensor) -> Tensor:
        """(heads, channels, cells * n). Cells go last, where a softmax over channels vectorises."""
        return self._logits(inputs).mT.reshape(FOLDS, self._task.channels, -1)

    def _train(
        self,
        table: Table,
        effort: Effort,
        generator: torch.Generator,
        progress: Callable[[float], None],
    ) -> None:
        allowed = table.allowed
        on_class = (table.targets[:, 1 : len(self._task.classes) + 1].amax(2) > 0.1).float()
        rarity = 1 / (allowed.float() @ on_class).clamp(min=1)
        by_class = _shares(rarity @ on_class.T * allowed)
        missed = torch.zeros(allowed.shape)
        steps = effort.steps // PHASES
        optimiser = torch.optim.AdamW(self.parts, weight_decay=DECAY, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, RATE, total_steps=PHASES * steps, pct_start=0.15
        )
        # Dropout, as a bank of masks: drawing one per step costs as much as the step.
        keep = torch.rand(8 * BATCH, table.inputs.shape[1], generator=generator) > DROPOUT
        keep = keep / (1 - DROPOUT)
        for phase in range(PHASES):
            if phase:
                missed = _shares(self._errors(table) * allowed)
            chances = 2 * _shares(allowed.float()) + by_class + missed
            draws = torch.multinomial(chances, steps * BATCH, replacement=True, generator=generator)
            for step, rows in enumerate(draws.split(BATCH, dim=1)):
                first = 13 * step % (7 * BATCH)
                logits = self._by_cell(table.inputs[rows].float() * keep[first : first + BATCH])
                targets = table.targets[rows].permute(0, 2, 3, 1).flatten(2).float()
                optimiser.zero_grad()
                torch.autograd.backward(self._task.loss(logits, targets))
                optimiser.step()
                schedule.step()
                progress((phase + (step + 1) / steps) / PHASES)

    @torch.no_grad()
    def _errors(self, table: Table) -> Tensor:
        """(heads, rows): how wrong each head is on each patch, so that it sees those again."""
        errors, shares = [], len(self._task.classes) + 1
        for inputs, targets in zip(
            table.inputs.split(2048), table.targets.split(2048), strict=True
        ):
            found = self._task.probabilities(self._by_cell(inputs.float()))[:, :shares]
            truth = targets[:, :shares].permute(1, 2, 0).flatten(1).float()
            wrong = ((found - truth) * truth.sum(0)).square().sum(1)
            errors.append(wrong.unflatten(1, (-1, len(inputs))).sum(1))
        return torch.cat(errors, 1)


def _shares(weights: Tensor) -> Tensor:
    return weights / weights.sum(-1, keepdim=True).clamp(min=1e-12)
