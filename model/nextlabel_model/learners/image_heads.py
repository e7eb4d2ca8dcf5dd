"""The scout's heads for whole images: kernel ridge regression, which is solved and not trained."""

from itertools import product

import torch
from torch import Tensor
from torch.nn.functional import normalize

from nextlabel_model.folds import FOLDS
from nextlabel_model.learners.features import Reading
from nextlabel_model.learners.patches import Table, head_inputs
from nextlabel_model.tasks import Task

MAX_IMAGES = 3000  # the cost grows with the cube
RIDGE = 0.12
MANY = 150
SHARPNESS = 8  # from scores between 0 and 1 to logits


class ImageHeads:
    names = ("centre", "images", "votes", "bias")

    def __init__(self, task: Task, parts: list[Tensor]) -> None:
        self._task, self.parts = task, parts

    @classmethod
    def fit(cls, task: Task, table: Table) -> "ImageHeads":
        targets = table.targets[..., 0].float()
        # Of too many labels, those of rare classes stay.
        rarity = ((targets > 0) / (targets > 0).sum(0).clamp(min=1)).sum(1)
        chance = rarity.clamp(min=1 / len(rarity))
        luck = torch.rand(len(chance), generator=torch.Generator().manual_seed(0))
        kept = (luck / chance).argsort()[:MAX_IMAGES]
        inputs, targets, allowed = table.inputs[kept].float(), targets[kept], table.allowed[:, kept]
        centre = inputs.mean(0)
        images = normalize(inputs - centre)
        likeness = _kernel(images, images)
        votes, bias = torch.zeros(FOLDS, *targets.shape), torch.zeros(FOLDS, task.channels)
        # Questions that were answered on the same images are solved together.
        answered, group = (targets[:, 1:] >= 0).unique(dim=1, return_inverse=True)
        for head, (index, known) in product(range(FOLDS), enumerate(answered.T)):
            rows, columns = (known & allowed[head]).nonzero(), (group == index).nonzero()[:, 0] + 1
            if len(rows):
                solved = _solve(likeness[rows, rows.T], targets[rows, columns])
                votes[head, rows, columns], bias[head, columns] = solved
        return cls(task, [centre, images, votes, bias])

    def logits(self, reading: Reading) -> Tensor:
        """(heads, channels, 1, 1)"""
        centre, images, votes, bias = self.parts
        likeness = _kernel(normalize(head_inputs(self._task, reading)[0] - centre), images)[0]
        return (SHARPNESS * (likeness @ votes + bias - 0.5))[..., None, None]


def _solve(likeness: Tensor, true: Tensor) -> tuple[Tensor, Tensor]:
    """Each image's vote on each class, and each class's score before any vote."""
    # Halfway to balanced classes, so that a rare one is heard.
    alike = true.unique(dim=0, return_inverse=True)[1]
    weight = alike.bincount()[alike] ** -0.5
    weight /= weight.mean()
    usual = (true * weight[:, None]).mean(0)
    votes = torch.linalg.solve(likeness + torch.diag(RIDGE / weight), true - usual)
    # A few labels say little about how common each class is.
    return votes, usual.mean().lerp(usual, _maturity(len(true)))


def _kernel(first: Tensor, second: Tensor) -> Tensor:
    """For unit vectors. The straight part serves few labels, and the curved part many."""
    cosine = first @ second.T
    return cosine.lerp((2 * cosine - 2).exp(), 0.9 * _maturity(len(second)))


def _maturity(labels: int) -> float:
    return labels**2 / (labels**2 + MANY**2)
