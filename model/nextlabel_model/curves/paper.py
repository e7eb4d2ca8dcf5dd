"""Following the paper down a scan: it lies askew, and wanders in the feeder."""

from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, median_filter

from nextlabel_model.curves.layout import Numbers
from nextlabel_model.errors import DatasetError
from nextlabel_model.frames import Bytes

BAND, REACH, SNAP = 48, 3, 8  # pixels: rows taken together; a band's sideways move; a typed column
LEAP, BETTER = 120, 1.1  # columns; how much better the grid must fit there
FAINTEST_EDGE = 6  # grey levels


class Paper(NamedTuple):
    shift: Numbers
    """For each row, how far the grid lies to the right of where it is at the first tie."""
    lines: Numbers
    """For each column there, how much darker it is than its surroundings."""
    tilt: float
    """How many rows lower a depth lies for each column further right. A leap is no skew."""
    unsure: NDArray[np.bool_]
    """The rows around a leap sideways, as where one page ends and the next begins."""

    @classmethod
    def follow(cls, grey: Bytes, first: int, last: int) -> "Paper":
        """By the grid's upright lines, between those rows."""
        edges = np.linspace(first, last, max((last - first) // BAND, 1) + 1).astype(int)
        columns, shifts = np.arange(grey.shape[1]), [0.0]
        pattern = total = _lines(grey[edges[0] : edges[1]])
        for top, bottom in pairwise(edges[1:]):
            own = _lines(grey[top:bottom])
            tried = _near(own, pattern, shifts[-1]) + np.arange(-REACH, REACH + 0.1, 0.25)
            moved = [np.interp(columns + shift, columns, own) for shift in tried]
            # Of equals, as on blank paper, the one that moves least.
            best = np.argmax(np.dot(moved, pattern) - 1e-3 * np.abs(tried - shifts[-1]))
            shifts.append(float(tried[best]))
            pattern, total = 0.9 * pattern + 0.1 * moved[best], total + moved[best]
        middles, rows = (edges[:-1] + edges[1:]) / 2, np.arange(len(grey))
        unsure = np.zeros(len(grey), np.bool_)
        for middle in middles[1:][np.abs(np.diff(shifts)) > REACH].astype(int).tolist():
            unsure[max(middle - 2 * BAND, 0) : middle + BAND] = True
        tilt = _tilt(middles, np.diff(shifts))
        if len(shifts) > 1:  # the first and the last half band go on as their neighbours do
            middles = np.r_[first, middles, last]
            shifts = [tilt * BAND / 2, *shifts, shifts[-1] - tilt * BAND / 2]
        shift = gaussian_filter1d(np.interp(rows, middles, shifts), BAND / 3, mode="nearest")
        lines = np.interp(columns + shift[first], columns, total / (len(edges) - 1))
        return cls(shift - shift[first], lines, tilt, unsure)

    def edge(self, typed: float) -> float:
        """The column of the ruled line that was meant."""
        near = np.arange(
            max(round(typed) - SNAP, 1), min(round(typed) + SNAP, len(self.lines) - 2) + 1
        )
        if not len(near) or self.lines[near].max() < FAINTEST_EDGE:
            raise DatasetError(
                f"The scan has no ruled line within {SNAP} pixels of column {typed:g}. Give each "
                "track as the columns of its two edges, at the first tie"
                ", and check that the scan is not blank."
            )
        peak = near[np.argmax(self.lines[near] * (1 - np.abs(near - typed) / (2 * SNAP)))]
        around = np.arange(peak - 1, peak + 2)
        return float(np.average(around + 0.5, weights=self.lines[around] + 1e-6))


def _tilt(rows: Numbers, moves: Numbers) -> float:
    if not len(moves):
        return 0
    steady = np.where(np.abs(moves) > REACH, np.median(moves), moves)
    return -float(np.polyfit(rows, np.r_[0, steady.cumsum()], 1)[0])


def _near(lines: Numbers, pattern: Numbers, shift: float) -> float:
    """About where the pattern lies. A grid repeats itself, so a leap must fit clearly better."""
    columns, soft = np.arange(-LEAP, len(lines) + LEAP), gaussian_filter1d(pattern, 1)
    fits = np.correlate(np.interp(columns + shift, np.arange(len(lines)), lines, 0, 0), soft)
    stays = max(fits[LEAP - REACH : LEAP + REACH + 1].max(), pattern @ soft / 2)
    return shift + float((fits.argmax() - LEAP) * (fits.max() > BETTER * stays))


def _lines(band: Bytes) -> Numbers:
    """A median, so that a curve or a word counts for little."""
    tone = np.median(cv2.blur(band, (1, 7)), 0)
    darker: Numbers = np.abs(median_filter(tone, 11) - tone)
    return darker
