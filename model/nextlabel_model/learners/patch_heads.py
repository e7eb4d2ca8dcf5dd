"""The scout's heads for objects: small networks that look at each patch and its neighbours.

For each channel a head gives a logit per cell, and a weight per cue. So "a crack is here" and
"cracks are darker than what is beside them" combine into a mask far finer than a patch.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from nextlabel_model.errors import TrainingError
from nextlabel_model.learners.features import Seen
from nextlabel_model.learners.patches import Table, head_cues, head_inputs
from nextlabel_model.tasks import Task

DROPOUT, DECAY = 0.2, 0.1
PHASES, BATCH = 3, 192


@dataclass(frozen=True)
class Effort:
    hidden: int
    steps: int
    rate: float
    rows: int


QUICK, THOROUGH = Effort(64, 150, 5e-3, 32_000), Effort(128, 900, 4e-3, 120_000)


class PatchHeads:
    names = ("hidden", "hidden_bias", "out", "out_bias")

    def __init__(self, task: Task, parts: list[Tensor], dtype: torch.dtype) -> None:
        """`dtype` is what the two layers multiply in."""
        self._task, self.parts, self._dtype = task, parts, dtype

    @classmethod
    def fit(
        cls,
        task: Task,
        table: Table,
        seed: int,
        effort: Effort,
        dtype: torch.dtype,
        progress: Callable[[float], None],
    ) -> "PatchHeads":
        generator = torch.Generator().manual_seed(seed)
        count, inputs, hidden = len(table.allowed), table.inputs.shape[1], effort.hidden
        outputs = task.channels * (task.cells**2 + table.cues.shape[1])
        parts = [
            torch.randn(count, hidden, inputs, generator=generator) * 0.5 / inputs**0.5,
            torch.zeros(count, hidden, 1),
            torch.randn(count, outputs, hidden, generator=generator) * 0.5 / hidden**0.5,
            torch.zeros(count, outputs, 1),
        ]
        # A patch unlike any seen must get the background's usual odds, not an even bet.
        shares = table.targets[:, : len(task.classes) + 1].float().sum(2)
        area = table.allowed.float() @ shares + 1
        odds = area[:, 0] / area[:, 1:].mean(1)
        parts[-1][:, : task.cells**2] = odds.log().clamp(0, 8)[:, None, None]
        heads = cls(task, [part.requires_grad_() for part in parts], dtype)
        heads._train(table, effort, generator, progress)
        return cls(task, [part.detach() for part in parts], dtype)

    def dropped(self, passes: int, generator: torch.Generator) -> "PatchHeads":
        """The first head so many times, each with other inputs dropped, as in training."""
        hidden, *rest = (part[:1].expand(passes, -1, -1) for part in self.parts)
        keep = dropout_masks((passes, 1, hidden.shape[2]), generator)
        return PatchHeads(self._task, [hidden * keep, *rest], self._dtype)

    def logits(self, seen: Seen) -> Tensor:
        """(heads, channels, cells * cells, rows, columns)"""
        inputs = head_inputs(self._task, seen)
        logits = self._logits(inputs.flatten(0, 1), head_cues(self._task, seen))
        return logits.reshape(*logits.shape[:3], *inputs.shape[:2])

    def _logits(self, inputs: Tensor, cues: Tensor) -> Tensor:
        """From (n, d) and (cues, cells, n), or those for each head, to (heads, channels, cells, n).

        Patches go last, where a softmax over channels vectorises.
        """
        hidden, hidden_bias, out, out_bias, inputs = (
            p.to(self._dtype) for p in (*self.parts, inputs)
        )
        if inputs.ndim == 2:
            active = torch.addmm(hidden_bias.flatten(0, 1), hidden.flatten(0, 1), inputs.T)
        else:
            active = torch.baddbmm(hidden_bias, hidden, inputs.mT)
        active = active.relu().view(*hidden.shape[:2], -1)
        answers = torch.baddbmm(out_bias, out, active).float()
        answers = answers.view(hidden.shape[0], self._task.channels, -1, answers.shape[2])
        logits = answers[:, :, : (cells := self._task.cells**2)]
        for at in range(cues.shape[-3]):
            logits = logits.addcmul(answers[:, :, cells + at, None], cues[..., at, None, :, :])
        return logits

    def _train(
        self,
        table: Table,
        effort: Effort,
        generator: torch.Generator,
        progress: Callable[[float], None],
    ) -> None:
        allowed = table.allowed
        on_class = (table.targets[:, 1 : len(self._task.classes) + 1].float().amax(2) > 0.1).float()
        rarity = 1 / (allowed.float() @ on_class).clamp(min=1)
        by_class = _shares(rarity @ on_class.T * allowed)
        missed = torch.zeros(allowed.shape)
        steps = effort.steps // PHASES
        optimiser = torch.optim.AdamW(self.parts, weight_decay=DECAY, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, effort.rate, total_steps=PHASES * steps, pct_start=0.15
        )
        # Dropout, as a bank of masks: drawing one per step costs as much as the step.
        keep = dropout_masks((8 * BATCH, table.inputs.shape[1]), generator)
        for phase in range(PHASES):
            if phase:
                missed = _shares(self._errors(table) * allowed)
            chances = 2 * _shares(allowed.float()) + by_class + missed
            draws = torch.multinomial(chances, steps * BATCH, replacement=True, generator=generator)
            for step, rows in enumerate(draws.split(BATCH, dim=1)):
                inputs, cues, targets = (
                    part.index_select(0, rows.flatten()).unflatten(0, rows.shape).float()
                    for part in table[:3]
                )
                first = 13 * step % (7 * BATCH)
                logits = self._logits(inputs.mul_(keep[first : first + BATCH]), _rows_last(cues))
                optimiser.zero_grad()
                loss = self._task.loss(logits.flatten(2), _rows_last(targets).flatten(2))
                if not loss.isfinite():
                    raise TrainingError("The scout's loss was not finite, so its fit was dropped.")
                torch.autograd.backward(loss)
                optimiser.step()
                schedule.step()
                progress((phase + (step + 1) / steps) / PHASES)

    @torch.no_grad()
    def _errors(self, table: Table) -> Tensor:
        """(heads, rows): how wrong each head is on each patch, so that it sees those again."""
        errors, shares = [], len(self._task.classes) + 1
        for inputs, cues, targets in zip(*(part.split(512) for part in table[:3]), strict=True):
            logits = self._logits(inputs, _rows_last(cues.float()))
            truth = _rows_last(targets[:, :shares].float())
            wrong = (self._task.probabilities(logits)[:, :shares] - truth).square_().sum(1)
            errors.append((wrong * truth.sum(0).square()).sum(1))
        return torch.cat(errors, 1)


def dropout_masks(shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
    return (torch.rand(shape, generator=generator) > DROPOUT) / (1 - DROPOUT)


def _rows_last(part: Tensor) -> Tensor:
    return part.movedim(-3, -1).contiguous()


def _shares(weights: Tensor) -> Tensor:
    return weights / weights.sum(-1, keepdim=True).clamp(min=1e-12)
