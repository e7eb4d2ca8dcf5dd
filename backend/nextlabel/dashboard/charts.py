"""The dashboard's charts, as addresses for an img tag."""

import threading
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from itertools import accumulate
from typing import Any

from cachetools import LRUCache, cached
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from nextlabel.pictures.style import COLOURS, GREY, data_address, styled, svg

Rows = Sequence[dict[str, Any]]
LEARNERS = {"scout": ("scout", COLOURS[5]), "finetuned": ("fine-tuned", COLOURS[0])}
_drawing = threading.Lock()  # matplotlib's style is global


def learning_curve(versions: Rows) -> str | None:
    scored = [version for version in versions if version["score"] is not None]
    return _chart(_draw_curve, scored) if scored else None


def correction_course(spans: Rows, random: dict[str, Any] | None) -> str | None:
    return _chart(_draw_course, spans, random) if len(spans) > 1 else None


@cached(LRUCache(32), lambda *facts: repr(facts), threading.Lock())
def _chart(draw: Callable[..., None], *facts: object) -> str:
    with _drawing, styled():
        figure = Figure((6.4, 3.3), layout="constrained")
        draw(axes := figure.subplots(), *facts)
        figure.legend(loc="outside upper left", ncols=4)
        axes.set_axisbelow(True)
        return data_address("svg+xml", svg(figure))


def _draw_curve(axes: Axes, versions: Rows) -> None:
    def points(chosen: Rows) -> tuple[list[int], list[float]]:
        return [v["labels"] + v["held_out"] for v in chosen], [v["score"] for v in chosen]

    for learner, (name, colour) in LEARNERS.items():
        if own := [v for v in versions if v["learner"] == learner and v["promoted"]]:
            axes.plot(*points(own), "o-", color=colour, label=name, markersize=4)
    if rejected := [version for version in versions if not version["promoted"]]:
        axes.plot(*points(rejected), "x", color=COLOURS[1], label="rejected")
    if serving := [version for version in versions if version["state"] in ("serving", "held")]:
        axes.plot(
            *points(serving),
            "o",
            markersize=11,
            markerfacecolor="none",
            color="black",
            label=f"{serving[0]['name']} serves",
        )
    axes.set(xlabel="verified labels", ylabel=f"validation {versions[-1]['metric']}")
    axes.set(xlim=(0, None), ylim=(0, 1.03))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _draw_course(axes: Axes, spans: Rows, random: dict[str, Any] | None) -> None:
    counts = list(accumulate(span["labels"] for span in spans))
    low, rate, high = ([span[part] for span in spans] for part in ("low", "rate", "high"))
    axes.fill_between(counts, low, high, color=COLOURS[0], alpha=0.13, linewidth=0)
    axes.plot(counts, rate, "o-", color=COLOURS[0], markersize=4, label="all picks")
    if random:
        axes.axhline(random["rate"], color=GREY, linestyle=":", label="recent random picks")
    step = -(len(spans) // -5)
    times = (datetime.fromtimestamp(span["time"], UTC) for span in spans[::step])
    axes.set_xticks(counts[::step], [f"{time:%d %b\n%H:%M}" for time in times])
    axes.set(xlabel=f"UTC; a point is {spans[-1]['labels']} labels", ylim=(0, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
