"""Two signs that the line has changed: surprising corrections, and frames that look new."""

import math
from collections.abc import Sequence
from heapq import nsmallest
from typing import NamedTuple

import numpy as np

from nextlabel_model.acquisition.novelty import distances
from nextlabel_model.frames import Floats

RECENT, FEWEST, ALIKE = 300, 40, 15  # corrections: remembered, needed, and averaged
SUMMED = 150
KEPT = RECENT + SUMMED
ODDS, EVIDENCE = 5, 10
WINDOW, FEWEST_KNOWN, KNOWN = 20, 100, 1000  # frames
SHIFTED, FLOOR = 1.65, 0.3


class Correction(NamedTuple):
    change: float
    """Between the proposal and the label, from 0 to 1."""
    uncertainty: float | None
    """None for a frame that was not picked for its score."""
    drawn: bool
    """Whether the proposal held anything."""


def surprise(earlier: Sequence[Correction], correction: Correction) -> float:
    """The log of how much likelier it is if corrections have become `ODDS` times as likely.

    What to expect comes from earlier picks of like uncertainty, so hard frames alone surprise
    nobody.
    """
    if len(earlier) < FEWEST:
        return 0

    def apart(other: Correction) -> float:
        ours, theirs = (-1 if c.uncertainty is None else c.uncertainty for c in (correction, other))
        return abs(ours - theirs) + 0.5 * (other.drawn != correction.drawn)

    alike = nsmallest(ALIKE, reversed(earlier[-RECENT:]), key=apart)  # of equals, the latest
    expected = (sum(other.change for other in alike) + 0.5) / (len(alike) + 1)
    return correction.change * math.log(ODDS) - math.log(1 + (ODDS - 1) * expected)


def evidence(corrections: Sequence[Correction], since: int = 0) -> float:
    """The most that the surprises from `since` on have added up to, as a share of an alarm's.

    This is a risk-adjusted CUSUM.
    """
    total = most = 0.0
    for at in range(max(since, len(corrections) - SUMMED), len(corrections)):
        total = max(total + surprise(corrections[max(at - RECENT, 0) : at], corrections[at]), 0)
        most = max(most, total)
    return most / EVIDENCE


def shift(frames: Floats, known: int) -> float:
    """How far new frames lie from earlier ones, as a share of an alarm's distance.

    `frames` are (n, d) means of features, oldest first, and those after the first `known` are new.
    The unit is how far known frames lie from those of other times, so the swings that the line has
    always had count as usual. A slow change never lies far from what came just before it.
    """
    # Whitened, or the ways in which frames have always differed would drown a new one.
    variance, axes = np.linalg.eigh(np.cov(frames[:known].T))
    scale = np.sqrt(variance + FLOOR * variance.mean() + 1e-4)
    frames = ((frames - frames[0]) @ axes / scale).astype(np.float32)
    parts = np.array_split(np.arange(known), 5)
    usual = [distances(frames[part], np.delete(frames[:known], part, 0)) for part in parts]
    unit = np.quantile(np.concatenate(usual), 0.75) + 1e-3
    # Without the gap, a change that began late in one window would vouch for itself in the next.
    furthest = max(
        np.median(distances(frames[start : start + WINDOW], frames[: start - WINDOW]))
        for start in range(known, len(frames) - WINDOW + 1, WINDOW)
    )
    return math.sqrt(furthest / unit) / SHIFTED
