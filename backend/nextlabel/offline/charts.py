"""Charts of a study, as SVG."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from nextlabel.pictures.style import COLOURS, GREY
from nextlabel_model.acquisition.strategy import RANDOM
from nextlabel_model.simulation.study import Study


def draw_curves(axes: Axes, study: Study, names: Sequence[str], metric: str) -> None:
    """Learning curves. Random order's goes on until it has caught up with them all."""
    stops, random = study.random[0].labelled, np.array([run.score for run in study.random])
    best = max((np.mean(study.scores(name)) for name in names), default=0)
    behind = np.flatnonzero((random.mean(0) < best) | np.less(stops, study.budget))
    shown = behind.max(initial=-1) + 2
    _band(axes, stops[:shown], random[:, :shown], RANDOM, GREY)
    for name, colour in zip(names, cycle(COLOURS), strict=False):
        _band(axes, study.stops, study.curves(name), name, colour)
    if names:
        reached, caught_up = np.mean(study.scores(names[0])), study.saving(names[0]).ratio.value
        span = study.budget, caught_up * study.budget
        axes.plot(span, [reached] * 2, ":", color=COLOURS[0])
    axes.set(xlabel="labels", ylabel=f"{metric} on the test images", xlim=(0, None))


def draw_finds(axes: Axes, finds: Mapping[str, ArrayLike], random: ArrayLike, what: str) -> None:
    """From (seeds, picks) running counts."""
    labels = range(1, np.shape(random)[1] + 1)
    _band(axes, labels, random, RANDOM, GREY, marker="")
    for (name, counts), colour in zip(finds.items(), cycle(COLOURS), strict=False):
        _band(axes, labels, counts, name, colour, marker="")
    axes.set(xlabel="labels", ylabel=f"images with {what:.40}", xlim=(0, None), ylim=(0, None))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))


def _band(
    axes: Axes, labels: Sequence[int], by_seed: ArrayLike, name: str, colour: str, marker: str = "o"
) -> None:
    seeds = np.asarray(by_seed)
    axes.fill_between(labels, seeds.min(0), seeds.max(0), color=colour, alpha=0.13, linewidth=0)
    axes.plot(labels, seeds.mean(0), color=colour, label=name, marker=marker, markersize=3.5)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
