"""How a budget is best split between synthetic and real labels, from pilot runs.

A Gaussian process over the logarithms of both counts assumes only that the score is smooth. Where
no pilot is near, its band is wide.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]
SHARES = (0, 0.1, 0.25, 0.5, 0.75, 0.9, 1)
SLIGHT, AN_END = 0.01, 0.03
Z = 1.645  # of a 90% band


class Split(NamedTuple):
    synthetic: int
    real: int


@dataclass(frozen=True)
class Prices:
    budget: float
    real: float
    synthetic: float
    most_synthetic: int
    """That the source has."""

    def split(self, share: float) -> Split:
        """What the real labels leave over, being whole, buys synthetic ones."""
        real = math.floor(self.budget * share / self.real + 1e-9)
        left = self.budget - real * self.real if share < 1 else 0
        return Split(min(math.floor(left / self.synthetic + 1e-9), self.most_synthetic), real)

    def pilots(self, labels: int) -> list[Split]:
        """Along the budget as far as the `labels` at hand reach, and some with less of each."""
        along = [Split(s, min(r, labels)) for s, r in map(self.split, SHARES)]
        synthetic, real = along[len(along) // 2]
        less = [Split(synthetic // part, real) for part in (4, 16)]
        if self.split(1).real > labels:
            less += [Split(synthetic, labels // part) for part in (2, 4)]
        return [split for split in dict.fromkeys(along + less) if any(split)]


class YieldCurve:
    def __init__(self, prices: Prices, scores: Mapping[Split, float]) -> None:
        self.prices, self.scores = prices, dict(scores)
        self._unit = np.log1p(np.max(list(scores), 0)).clip(1)
        self._places, measured = self._placed(list(scores)), np.array(list(scores.values()))
        self._usual, variance = measured.mean(), measured.var() + 1e-4
        choices = product((0.3, 0.6, 1.2), (0.3, 0.6, 1.2), (0.005, 0.01, 0.02, 0.04))
        # Averaged over the settings that the pilots allow: so few cannot settle on one.
        self._fits, weights = [], []
        for *reach, noise in choices:
            covariance = variance * _kernel(self._places, self._places, reach)
            inverse = np.linalg.inv(covariance + noise**2 * np.eye(len(measured)))
            votes = inverse @ (measured - self._usual)
            weights.append((np.linalg.slogdet(inverse)[1] - votes @ (measured - self._usual)) / 2)
            self._fits.append((reach, variance, inverse, votes))
        self._weights = np.exp(np.subtract(weights, max(weights)))
        self.shares = np.linspace(0, 1, 101)
        self.splits = list(map(prices.split, self.shares))
        self.mean, self.spread = self.at(self.splits)

    def at(self, splits: list[Split]) -> tuple[Numbers, Numbers]:
        """The score to expect, and its standard deviation."""
        places, means, variances = self._placed(splits), [], []
        for reach, variance, inverse, votes in self._fits:
            near = variance * _kernel(places, self._places, reach)
            own = variance * (2 + (places**2).sum(1))
            means.append(self._usual + near @ votes)
            variances.append(own - ((near @ inverse) * near).sum(1))
        mean = np.average(means, 0, self._weights)
        variance = np.average(np.add(variances, (means - mean) ** 2), 0, self._weights)
        return mean, np.sqrt(variance.clip(0))

    @property
    def best(self) -> int:
        """A place in `shares`. A guess between pilots must beat them by its own uncertainty."""
        return int((self.mean - self.spread).argmax())

    @property
    def end(self) -> str | None:
        """The kind of label that gets the whole budget, if one does."""
        synthetic, real = self.splits[self.best]
        spent = real * self.prices.real / self.prices.budget
        most = real == self.prices.split(1).real and spent >= 1 - AN_END
        return "synthetic" if not real else "real" if most or not synthetic else None

    def enough_synthetic(self) -> int | None:
        """The count beyond which more brings under `SLIGHT`. None if it rises to the last."""
        most, real = max(split.synthetic for split in self.scores), self.splits[self.best].real
        counts = np.unique(np.r_[0, np.geomspace(1, max(most, 1), 60)].astype(int)).tolist()
        mean, _ = self.at([Split(count, real) for count in counts])
        enough = int(counts[int(np.argmax(mean >= mean.max() - SLIGHT))])
        return enough if enough <= most / 2 else None

    def _placed(self, splits: list[Split]) -> Numbers:
        places: Numbers = np.log1p(splits) / self._unit - 0.5
        return places


def _kernel(first: Numbers, second: Numbers, reach: list[float]) -> Numbers:
    """Matérn's 3/2, which lets a curve bend sharply, on top of any plane."""
    apart = np.sqrt(3 * (((first[:, None] - second) / reach) ** 2).sum(2))
    alike: Numbers = (1 + apart) * np.exp(-apart) + 1 + first @ second.T
    return alike
