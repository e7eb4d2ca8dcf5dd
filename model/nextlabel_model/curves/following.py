"""Following curves down one track, whose right edge goes on at its left."""

from itertools import combinations, pairwise

import numpy as np
from numpy.typing import NDArray

from nextlabel_model.curves.layout import Numbers
from nextlabel_model.frames import Bytes

MOVE, BARE = 0.05, 2.5  # the cost of a column sideways; of a row with no ink
SEEN, STEEPEST = 0.3, 4  # a probability; columns a row, where no ink joins two rows
LONGEST_GAP = 24  # rows: a dash's gap, or a crossing. Beyond that nothing is made up
TOUCHING, RUN_UP = 3, 10  # columns between two curves that meet; rows that give their headings
CLEARLY = 3  # columns by which those headings differ


def follow(ink: Bytes, count: int) -> list[Numbers]:
    """From (rows, columns) probabilities in 256ths, each curve's column in each row, or NaN.

    Where it has wrapped around, the column lies outside the track. The leftmost comes first.
    """
    ink, width, paths = ink.copy(), ink.shape[1], []
    for _ in range(count):
        centres = _centres(ink, _cheapest_path(ink))
        paths.append(_bridged(centres, width))
    for first, second in combinations(paths, 2):
        _cross(first, second, width)
    for path in paths:
        if np.isfinite(path).any():
            turns, rows = np.unique(path[np.isfinite(path)] // width, return_counts=True)
            path -= turns[rows.argmax()] * width
    return sorted(paths, key=lambda path: next(iter(path[np.isfinite(path)]), np.inf))


def _cheapest_path(ink: Bytes) -> NDArray[np.intp]:
    """Viterbi's, in time linear in the width: a move's cost is a distance transform."""
    rows, width = ink.shape
    costs = (BARE * (1 - np.arange(256) / 255) ** 2).astype(np.float32)
    ramp = MOVE * np.arange(2 * width, dtype=np.float32)
    totals, total = np.empty(ink.shape, np.float16), np.zeros(width, np.float32)
    for row in range(rows):
        twice = np.concatenate([total, total])
        rightwards = (np.minimum.accumulate(twice - ramp) + ramp)[width:]
        leftwards = (np.minimum.accumulate(twice[::-1] - ramp) + ramp)[: width - 1 : -1]
        total = np.minimum(rightwards, leftwards) + costs[ink[row]]
        totals[row] = total = total - total.min()
    away = MOVE * np.abs((np.arange(2 * width) + width // 2) % width - width // 2)
    path, column = np.empty(rows, np.intp), int(total.argmin())
    for row in reversed(range(rows)):
        path[row] = column = int((totals[row] + away[width - column :][:width]).argmin())
    return path


def _centres(ink: Bytes, path: NDArray[np.intp]) -> Numbers:
    """The middle of the stroke under the path. That is then rubbed out, for the next curve."""
    centres, halves, width = np.full(len(path), np.nan), np.zeros(len(path)), ink.shape[1]
    for row in np.flatnonzero(ink[np.arange(len(path)), path] >= 255 * SEEN).tolist():
        gaps = np.flatnonzero(ink[row] < 255 * SEEN)
        at = int(np.searchsorted(gaps, path[row]))
        start, stop = gaps[at - 1] + 1 if at else 0, gaps[at] if at < len(gaps) else width
        centres[row] = np.average(np.arange(start, stop) + 0.5, weights=ink[row, start:stop])
        ink[row, start:stop], halves[row] = 0, (stop - start) / 2
    return _without_detours(centres, halves, width)


def _without_detours(centres: Numbers, halves: Numbers, width: int) -> Numbers:
    """Between two dashes the path may leap to a speck, and back."""
    rows = np.flatnonzero(np.isfinite(centres))
    moves = np.diff(np.unwrap(centres[rows], period=width))
    beyond = np.abs(moves) - halves[rows[1:]] - halves[rows[:-1]] - STEEPEST * np.diff(rows)
    for out, back in pairwise(np.flatnonzero(beyond > 0).tolist()):
        nearer = abs(moves[out : back + 1].sum()) < min(abs(moves[out]), abs(moves[back])) / 2
        if nearer and back - out < LONGEST_GAP:
            centres[rows[out + 1 : back + 1]] = np.nan
    return centres


def _bridged(centres: Numbers, width: int) -> Numbers:
    rows = np.flatnonzero(np.isfinite(centres))
    if len(rows) < 2:
        return np.full(len(centres), np.nan)
    pieces = np.split(np.arange(len(rows)), np.flatnonzero(np.diff(rows) > LONGEST_GAP) + 1)
    columns, path = np.unwrap(centres[rows], period=width), np.full(len(centres), np.nan)
    for piece in pieces:
        span = np.arange(rows[piece[0]], rows[piece[-1]] + 1)
        if len(span) >= LONGEST_GAP:  # a speck in a long gap is no curve
            path[span] = np.interp(span, rows[piece], columns[piece])
    return _on_scale(path, width)


def _on_scale(path: Numbers, width: int) -> Numbers:
    """A jump across a gap may have been taken the wrong way round, and a curve soon comes back."""
    rows = np.flatnonzero(np.isfinite(path))
    for piece in np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1) if len(rows) else ():
        path[piece] -= np.median(path[piece]) // width * width
    return path


def _cross(first: Numbers, second: Numbers, width: int) -> None:
    """Where two of one style meet, each goes on in the heading that it had.

    If their headings hardly differ, nothing tells from there on which is which.
    """
    apart = (first - second + width / 2) % width - width / 2
    meeting = ~(np.abs(apart) > TOUCHING)
    meeting[1:] |= (apart[1:] * apart[:-1] < 0) & (np.abs(np.diff(apart)) < width / 2)
    edges = np.flatnonzero(np.diff(meeting, prepend=False, append=False)).reshape(-1, 2)
    for start, stop in edges.tolist():
        if start < RUN_UP or stop + RUN_UP > len(first):
            continue
        before = [path[start - 1] - path[start - RUN_UP] for path in (first, second)]
        after = [path[stop + RUN_UP - 1] - path[stop] for path in (first, second)]
        if not min(abs(before[0] - before[1]), abs(after[0] - after[1])) >= CLEARLY:
            first[start:] = second[start:] = np.nan
            return
        if (before[0] - before[1]) * (after[0] - after[1]) < 0:
            turns = np.round((first[stop] - second[stop]) / width) * width
            first[stop:], second[stop:] = second[stop:] + turns, first[stop:] - turns
