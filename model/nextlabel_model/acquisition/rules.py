"""Batch rules: each says what every image of a shortlist would add to those taken so far."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from nextlabel_model.acquisition.coverage import Coverage
from nextlabel_model.acquisition.shortlist import Reason, Shortlist
from nextlabel_model.frames import Floats


class Rule(Protocol):
    def gains(self) -> Floats:
        """None is negative."""

    def reason(self, index: int) -> Reason: ...

    def add(self, index: int, *, picked: bool) -> None:
        """An image that the rule has `picked`, or else one that was drawn at random."""


class Top:
    """The most doubtful first."""

    def __init__(self, shortlist: Shortlist) -> None:
        self._uncertainty = np.array([doubt.uncertainty for doubt in shortlist.doubts], np.float32)

    def gains(self) -> Floats:
        return self._uncertainty

    def reason(self, index: int) -> Reason:
        return "uncertain"

    def add(self, index: int, *, picked: bool) -> None:
        pass


class CoreSet:
    """Greedy k-centre: the image furthest from all that are labelled or taken."""

    def __init__(self, shortlist: Shortlist) -> None:
        self._wholes = shortlist.wholes
        self._nearest = (self._wholes @ shortlist.labelled_wholes.T).max(1, initial=-1)

    def gains(self) -> Floats:
        distances: Floats = np.sqrt((2 - 2 * self._nearest).clip(0))
        return distances

    def reason(self, index: int) -> Reason:
        return "varied"

    def add(self, index: int, *, picked: bool) -> None:
        self._nearest = np.maximum(self._nearest, self._wholes @ self._wholes[index])


RULES: dict[str, Callable[[Shortlist], Rule]] = {
    "top": Top,
    "coreset": CoreSet,
    "coverage": Coverage,
}
