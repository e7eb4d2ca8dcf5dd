"""Counts of right and wrong answers by confidence, from which thresholds and scores follow.

A tally is (classes, 2, LEVELS): the wrong answers, then the right ones, be they pixels, boxes or
choices. What the truth holds and the model missed counts as right at level 0, which no threshold
admits. Tallies add up over images.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Tally = NDArray[np.int64]

LEVELS = 64
LOWEST, HIGHEST = 6, 60  # as thresholds: beyond them a few images fit only noise
BLUR = 3  # in levels


def count(
    index: NDArray[Any], confidence: NDArray[Any], right: NDArray[Any], true: NDArray[Any]
) -> Tally:
    """From each answer's class index, confidence and rightness, and each class's true count."""
    level = (confidence * LEVELS).astype(np.int32).clip(0, LEVELS - 1)
    slots = (index.astype(np.int32) * 2 + right) * LEVELS + level
    tally = np.bincount(slots, minlength=len(true) * 2 * LEVELS).reshape(-1, 2, LEVELS)
    tally[:, 1, 0] += true - tally[:, 1].sum(1)
    return tally


def overlaps(tally: Tally) -> NDArray[np.float64]:
    """(classes, LEVELS): at each threshold, the right answers over those given or true."""
    given = tally[..., ::-1].cumsum(-1)[..., ::-1]
    ious: NDArray[np.float64] = given[:, 1] / np.maximum(given[:, 0] + given[:, 1, :1], 1)
    return ious


def best_thresholds(
    merit: NDArray[np.float64], images: NDArray[Any], usual: ArrayLike
) -> list[float]:
    """From (classes, LEVELS) overlaps, and how many images of each class gave them.

    A few images must not put a threshold on the brink of a cliff, or far from the usual one.
    """
    levels = np.arange(LOWEST, HIGHEST + 1)
    near = np.exp(-(((levels[:, None] - levels) / BLUR) ** 2) / 2)
    pull = 0.02 + 0.7 / (images[:, None] + 1)
    best = (
        merit[:, levels] @ (near / near.sum(0))
        - pull * np.abs(levels / LEVELS - np.reshape(usual, (-1, 1)))
    ).argmax(1)
    return [float(level) / LEVELS for level in levels[best]]


def answers_at(tally: Tally, thresholds: Sequence[float]) -> NDArray[np.int64]:
    """(classes, 3): the right answers given, the wrong ones, and how many the truth holds."""
    levels = np.ceil(np.multiply(thresholds, LEVELS)).clip(1, LEVELS - 1)
    wrong, right = (tally * (np.arange(LEVELS) >= levels[:, None, None])).sum(2).T
    return np.stack([right, wrong, tally[:, 1].sum(1)], 1)


def overlap_at(tally: Tally, thresholds: Sequence[float]) -> NDArray[np.float64]:
    """For each class that the truth holds."""
    right, wrong, true = answers_at(tally, thresholds)[tally[:, 1].any(1)].T
    ious: NDArray[np.float64] = right / (wrong + true)
    return ious


def average_precisions(tally: Tally) -> NDArray[np.float64]:
    """For each class that the truth holds."""
    tally = tally[tally[:, 1].any(1)]
    found = tally[..., :0:-1]
    given = found.cumsum(-1)
    precision = given[:, 1] / np.maximum(given.sum(1), 1)
    envelope = np.maximum.accumulate(precision[:, ::-1], 1)[:, ::-1]
    areas: NDArray[np.float64] = (envelope * found[:, 1]).sum(1) / tally[:, 1].sum(1)
    return areas


def mean(by_class: NDArray[np.float64]) -> float:
    return float(by_class.mean()) if len(by_class) else 0.0
