"""The loss on each cell's shares of the classes, for masks and for boxes."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


def share_loss(logits: "Tensor", shares: "Tensor", power: int, nudge: float) -> "Tensor":
    """Cross-entropy, plus Dice over the whole batch so that small objects weigh.

    With `power` 1 Dice asks for 0 or 1; with 2, for the shares themselves. Dice has no gradient
    for a tiny class that is never predicted, so until a class is found, `nudge` times the
    cross-entropy of its own cells is added.
    """
    known = shares.sum(1, keepdim=True)
    log_p = logits.log_softmax(1)
    surprise = -(shares * log_p).sum(2)
    p, true = log_p[:, 1:].exp() * known, shares[:, 1:]
    dice = (2 * (p * true).sum(2) + 1) / (p.pow(power).sum(2) + true.pow(power).sum(2) + 1)
    area, missed = true.sum(2), 1 - dice
    by_class = missed + nudge * missed.detach() ** 2 * surprise[:, 1:] / area.clamp(min=8)
    by_cell = surprise.sum(1) / known.sum((1, 2)).clamp(min=1)
    loss: Tensor = by_cell + (by_class * (area > 0)).sum(1) / (area > 0).sum(1).clamp(min=1)
    return loss.sum()
