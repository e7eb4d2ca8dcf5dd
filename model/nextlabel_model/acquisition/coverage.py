"""Ordering images so that the first few stand for most of what the model doubts."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from nextlabel_model.frames import Floats

POWER = 4  # so that a crowd of slightly doubtful frames does not outvote one real doubt
WIDTH = 0.1  # in cosine: how far one image stands for others
SAME_KIND = 0.6  # cosine between two doubted looks


def kinds(looks: Floats) -> NDArray[np.intp]:
    """Cluster (n, d) unit vectors, most doubtful first: each kind forms round its first member."""
    kind = np.full(len(looks), -1, np.intp)
    for leader in range(len(looks)):
        if kind[leader] < 0:
            kind[leader] = kind.max() + 1
            kind[(kind < 0) & (looks @ looks[leader] >= SAME_KIND)] = kind[leader]
    return kind


class Coverage:
    """Greedy uncertainty-weighted coverage of (n, d) looks, given those already labelled."""

    def __init__(self, looks: Floats, uncertainty: Floats, labelled: Floats) -> None:
        self._likeness = _likeness(looks, looks)
        self._weight = (uncertainty / max(uncertainty.max(initial=0), 1e-9)) ** POWER + 1e-6
        self._covered = _likeness(looks, labelled).max(1, initial=0)

    def best_first(self) -> Iterator[int]:
        gain = (self._likeness - self._covered).clip(0) @ self._weight * self._weight
        return map(int, np.argsort(-gain, kind="stable"))

    def add(self, index: int) -> None:
        self._covered = np.maximum(self._covered, self._likeness[index])


def _likeness(first: Floats, second: Floats) -> Floats:
    likeness: Floats = np.exp((first @ second.T - 1) / np.float32(WIDTH))
    return likeness
