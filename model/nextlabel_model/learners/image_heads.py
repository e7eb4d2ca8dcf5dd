"""The scout's heads for whole images: kernel ridge regression, which is solved and not trained."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from nextlabel_model.learners.features import Seen
from nextlabel_model.learners.patch_heads import dropout_masks
from nextlabel_model.learners.patches import Table, head_inputs
from nextlabel_model.tasks import Task

MAX_IMAGES = 3000  # the cost grows with the cube
RIDGE = 0.12
MANY = 150
SHARPNESS = 8  # from scores between 0 and 1 to logits


class ImageHeads:
    names = ("centre", "images", "say", "votes", "bias")
    """`say` is each input's weight in the likeness of two images: one row, or one for each head."""

    def __init__(self, task: Task, parts: list[Tensor]) -> None:
        self._task, self.parts = task, parts

    @classmethod
    def fit(cls, task: Task, table: Table, seed: int) -> "ImageHeads":
        targets = table.targets[..., 0].float()
        # Of too many labels, those of rare classes stay.
        rarity = ((targets > 0) / (targets > 0).sum(0).clamp(min=1)).sum(1)
        chance = rarity.clamp(min=1 / len(rarity))
        generator = torch.Generator().manual_seed(seed)
        kept = (torch.rand(len(chance), generator=generator) / chance).argsort()[:MAX_IMAGES]
        inputs, targets, allowed = table.inputs[kept].float(), targets[kept], table.allowed[:, kept]
        centre, heads = inputs.mean(0), len(allowed)
        images, say = normalize(inputs - centre), torch.ones(1, len(centre))
        if heads > 1 and allowed.all():  # they would be one and the same, so each drops inputs
            say = dropout_masks((heads, len(centre)), generator)
        votes, bias = torch.zeros(heads, *targets.shape), torch.zeros(heads, task.channels)
        # Questions that were answered on the same images are solved together.
        answered, group = (targets[:, 1:] >= 0).unique(dim=1, return_inverse=True)
        for head in range(heads):
            if head < len(say):
                likeness = _kernel(images * say[head], images)
            for index, known in enumerate(answered.T):
                columns = (group == index).nonzero()[:, 0] + 1
                if len(rows := (known & allowed[head]).nonzero()):
                    solved = _solve(likeness[rows, rows.T], targets[rows, columns])
                    votes[head, rows, columns], bias[head, columns] = solved
        return cls(task, [centre, images, say, votes, bias])

    def dropped(self, passes: int, generator: torch.Generator) -> "ImageHeads":
        """The first head so many times, each with other inputs dropped."""
        centre, images, _, votes, bias = self.parts
        say = dropout_masks((passes, len(centre)), generator)
        return ImageHeads(self._task, [centre, images, say, votes[:1], bias[:1]])

    def logits(self, seen: Seen) -> Tensor:
        """(heads, channels, 1, 1, 1)"""
        centre, images, say, votes, bias = self.parts
        likeness = _kernel(normalize(head_inputs(self._task, seen)[0] - centre) * say, images)
        scores = (likeness[:, None] @ votes)[:, 0] + bias
        return (SHARPNESS * (scores - 0.5))[..., None, None, None]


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
