"""Comparing learning curves. Curves are (seeds, stops) scores, paired by seed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.optimize import isotonic_regression

RESAMPLES = 1000


class Interval(NamedTuple):
    """A figure and its 95% interval, which with one seed is unbounded."""

    value: float
    low: float
    high: float


class Saving(NamedTuple):
    ratio: Interval
    most: float
    """The ratio at the end of random's curve. One that reaches it means "at least"."""

    def __str__(self) -> str:
        value, low, high = ("≥ " * (x >= self.most) + f"{x:.1f}" for x in self.ratio)
        return f"{value}×" + f" ({low} to {high})" * (self.ratio.high != np.inf)  # noqa: RUF001


def label_saving(
    scores: Sequence[float], budget: int, stops: Sequence[int], random: ArrayLike
) -> Saving:
    """The labels that random order needs to reach the mean of `scores`, over the `budget`."""
    reached, curves = np.asarray(scores), np.asarray(random)

    def ratio(seeds: ArrayLike) -> float:
        aim = reached[seeds].mean()  # type: ignore[index]
        fit = np.append(0, isotonic_regression(curves[seeds].mean(0)).x)  # type: ignore[index]
        labels, after = [0, *stops], int(np.searchsorted(fit, aim - 1e-12))
        if after == len(fit):
            return stops[-1] / budget
        if (after and fit[after] - aim < 1e-12) or not after:
            # On a level stretch that includes the budget, random order is level with the strategy.
            level = np.flatnonzero(np.abs(fit - fit[after]) < 1e-12)
            return float(np.clip(budget, labels[level[0]], labels[level[-1]])) / budget
        share = (aim - fit[after - 1]) / (fit[after] - fit[after - 1])
        last, following = labels[after - 1 : after + 1]
        # Scores grow about as the logarithm of the labels, so a straight line would flatter us.
        return float(last * (following / last) ** share if last else following * share) / budget

    seeds, low, high = len(reached), 0.0, np.inf
    if seeds > 1:
        draws = np.random.default_rng(0).integers(seeds, size=(RESAMPLES, seeds))
        # Plain percentiles of five seeds would cover 80%, so they are widened as Student's are.
        tail = stats.norm.cdf(stats.t.ppf(0.025, seeds - 1) * np.sqrt(seeds / (seeds - 1)))
        low, high = np.quantile(list(map(ratio, draws)), [tail, 1 - tail], method="nearest")
    return Saving(Interval(ratio(np.arange(seeds)), float(low), float(high)), stops[-1] / budget)


def area_gain(stops: Sequence[int], curves: ArrayLike, others: ArrayLike) -> Interval:
    """How much higher the first curves lie, on average from the first stop to the last."""
    lead = np.subtract(curves, others)
    if len(stops) == 1:
        return mean_interval(lead[:, 0])
    return mean_interval(np.trapezoid(lead, stops) / (stops[-1] - stops[0]))


def mean_interval(values: ArrayLike) -> Interval:
    """Student's."""
    seeds = np.asarray(values)
    mean, count = float(seeds.mean()), len(seeds)
    half = stats.t.ppf(0.975, count - 1) * stats.sem(seeds) if count > 1 else np.inf
    return Interval(mean, mean - float(half), mean + float(half))
