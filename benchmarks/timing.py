"""Timing two ways to do one thing, in turns, so that a busy moment costs both the same."""

import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TypeVar

Item = TypeVar("Item")


def seconds(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    began = clock()
    work()
    return clock() - began


def in_turns(
    ways: Mapping[str, Callable[[Item], object]], items: Iterable[Item]
) -> dict[str, float]:
    """Each way's mean seconds an item. The first item only warms them up."""
    times = [[seconds(partial(way, item)) for way in ways.values()] for item in items][1:]
    return dict(zip(ways, map(statistics.fmean, zip(*times, strict=True)), strict=True))


def show(title: str, times: Mapping[str, float]) -> None:
    """The first is ours."""
    ours, *peers = times.items()
    ratios = (f"; {name} {own:.3f} s, {own / ours[1]:.2f} times that" for name, own in peers)
    print(f"{title}: {ours[1]:.3f} s{''.join(ratios)}", flush=True)
