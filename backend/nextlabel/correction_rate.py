"""How much annotators change proposals: 0 if they submit them as they are, 1 if nothing stays."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from nextlabel.project import Project

POINTS, FEWEST = 20, 10  # of the course over time; the labels in each
RECENT = 100
FAIR = ("random", "start")
Rate = dict[str, float]


def correction_rates(project: Project) -> dict[str, Any] | None:
    if not (every := project.corrections.latest()):
        return None
    fair = [one.change for one in every if one.reason in FAIR][-RECENT:]
    picked = [one.change for one in every if one.reason not in FAIR][-RECENT:]
    step = max(math.ceil(len(every) / POINTS), FEWEST)
    spans = [every[max(end - step, 0) : end] for end in range(len(every), step // 2, -step)][::-1]
    return {
        "random": _rate(fair) if fair else None,
        "picked": _rate(picked) if picked else None,
        "over_time": [
            _rate([one.change for one in span]) | {"time": span[-1].time} for span in spans
        ],
        "by_class": _grouped(pair for one in every for pair in one.classes.items()),
        "by_version": _grouped((one.version, one.change) for one in every),
        "by_source": _grouped((one.reason, one.change) for one in every),
    }


def _grouped(changes: Iterable[tuple[str, float]]) -> dict[str, Rate]:
    groups = defaultdict(list)
    for name, change in changes:
        groups[name].append(change)
    return {name: _rate(own) for name, own in groups.items()}


def _rate(changes: Sequence[float]) -> Rate:
    """With Wilson's 95% interval, which errs on the wide side where changes are partial."""
    rate, count, z = fmean(changes), len(changes), 1.96
    middle = (count * rate + z**2 / 2) / (count + z**2)
    reach = z * math.sqrt(count * rate * (1 - rate) + z**2 / 4) / (count + z**2)
    return {
        "rate": rate,
        "low": max(middle - reach, 0),
        "high": min(middle + reach, 1),
        "labels": count,
    }
