"""How much a committee doubts, from its (members, outcomes, ...) probabilities.

Every score gives a figure between 0 and 1 for each remaining index; higher is more doubt.
"""

from collections.abc import Callable

import numpy as np

from nextlabel_model.frames import Floats

Score = Callable[[Floats], Floats]
LITTLE = 2e-4  # of an image: doubt about less than that counts for less


def least_confidence(members: Floats) -> Floats:
    doubt: Floats = 1 - members.mean(0).max(0)
    return doubt


def margin(members: Floats) -> Floats:
    """One less the lead of the likeliest outcome over the next."""
    first = second = np.zeros(members.shape[2:], np.float32)
    for p in members.mean(0):  # many times faster than sorting along the first axis
        first, second = np.maximum(first, p), np.maximum(second, np.minimum(first, p))
    return 1 - (first - second)


def entropy(members: Floats) -> Floats:
    """Of the members' mean, as a share of the most that there can be."""
    p = members.mean(0).clip(1e-9, 1)
    nats: Floats = -(p * np.log(p)).sum(0)
    return nats / np.float32(np.log(max(len(p), 2)))


def mutual_information(members: Floats) -> Floats:
    """BALD: the entropy that comes from the members differing, and not from each being unsure."""
    own: Floats = entropy(members.swapaxes(0, 1)[None]).mean(0)
    return (entropy(members) - own).clip(0)


def variation_ratio(members: Floats) -> Floats:
    """The share of members that do not vote with the most."""
    votes = (members == members.max(1, keepdims=True)).sum(0, dtype=np.float32)
    doubt: Floats = 1 - votes.max(0) / len(members)
    return doubt


def disagreement(members: Floats) -> Floats:
    """The probability that each member would have to move, to match the next."""
    doubt: Floats = np.abs(members - np.roll(members, 1, 0)).sum(1).mean(0) / 2
    return doubt


OF_THE_MEAN: dict[str, Score] = {
    "least-confidence": least_confidence,
    "margin": margin,
    "entropy": entropy,
}
OF_THE_SPREAD: dict[str, Score] = {
    "bald": mutual_information,
    "variation-ratio": variation_ratio,
    "disagreement": disagreement,
}
SCORES = OF_THE_MEAN | OF_THE_SPREAD


def pool_doubt(doubt: Floats, depth: int = 32) -> float:
    """The mean of the most doubtful cells, the k-th of them weighted by 1 / k.

    A mean over the whole image would drown a ten-pixel defect, and a maximum would not tell one
    stray cell from a whole doubtful object.
    """
    depth = min(depth, doubt.size)
    top = np.sort(doubt, axis=None)[: -depth - 1 : -1]
    weights = 1 / np.arange(1, depth + 1)
    return float(top @ weights / weights.sum())


def doubted_share(doubt: Floats, drawn: Floats) -> float:
    """The part of what a network draws, or might, that it doubts. `drawn` has a plane per class.

    Its most doubtful pixels say nothing: those are in doubt along every edge, however sure.
    """
    unsure, amount = float(doubt.mean()), len(drawn) * float(drawn.mean())
    return min(unsure / (amount + unsure / 2 + LITTLE), 1)
