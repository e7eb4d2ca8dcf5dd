"""Following curves down one track, whose right edge goes on at its left."""

from itertools import combinations, pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from nextlabel_model.curves.layout import Numbers
from nextlabel_model.frames import Bytes

MOVE, BARE = 0.05, 2.5  # the cost of a column sideways; of a row with no ink
SEEN, STEEPEST = 0.3, 8  # a probability; columns a row, where no ink joins two rows
LONGEST_GAP = 24  # rows: a dash's gap, or a crossing. Beyond that nothing is made up
TOUCHING, RUN_UP = 3, 10  # columns between two curves that meet; rows that give their headings
NEAR, ANOTHER = 0.25, 12  # of the width; columns from a known curve, for a stroke to begin another
ASTRAY, SHORTEST = 0.08, 100  # of the width; the rows of a stretch that may lie so far aside
CLEARLY = 3  # columns by which those headings differ


def follow(ink: Bytes, count: int) -> list[Numbers]:
    """From (rows, columns) probabilities in 256ths, each curve's column in each row, or NaN.

    Where it has wrapped around, the column lies outside the track. The leftmost comes first.
    """
    ink, width = ink.copy(), ink.shape[1]
    found = np.stack([_centres(ink, _cheapest_path(ink)) for _ in range(count)])
    paths = [_bridged(centres, width) for centres in _dealt(found, width)]
    paths = [_without_strays(path, width) for path in paths]
    for first, second in combinations(paths, 2):
        _cross(first, second, width)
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


def _dealt(found: Numbers, width: int) -> Numbers:
    """A path hops to another curve wherever its own has a gap. Each stroke goes to the nearest."""
    if len(found) == 1:
        return found
    dealt, last = np.full_like(found, np.nan), np.full(len(found), np.nan)
    for row, centres in enumerate(found.T):
        strokes = centres[np.isfinite(centres)]
        apart = np.abs(_shortest(last[:, None] - strokes, width))
        curves, taken = linear_sum_assignment(np.nan_to_num(apart, nan=ANOTHER))
        dealt[curves, row] = last[curves] = strokes[taken]
    return dealt


def _shortest(moves: Numbers, width: int) -> Numbers:
    return (moves + width / 2) % width - width / 2


def _bridged(centres: Numbers, width: int) -> Numbers:
    rows, path = np.flatnonzero(np.isfinite(centres)), np.full(len(centres), np.nan)
    pieces = np.split(rows, np.flatnonzero(np.diff(rows) > LONGEST_GAP) + 1) if len(rows) else []
    # A speck in a long gap is no curve.
    if not (pieces := [own for own in pieces if own[-1] - own[0] >= LONGEST_GAP]):
        return path
    rows = np.concatenate(pieces)
    moves = np.diff(centres[rows])
    # It wraps only from near one edge to near the other.
    wraps = -np.sign(moves) * (np.abs(moves) > (1 - NEAR) * width)
    turns = np.r_[0, wraps.cumsum()]
    # After a far leap it may have wrapped unseen, and one such slip must not last to the end.
    lost = np.abs(moves + wraps * width) > NEAR * width
    for own in np.split(turns, np.flatnonzero(lost) + 1):
        own -= np.median(own).round()
    for piece in pieces:
        span, at = np.arange(piece[0], piece[-1] + 1), np.searchsorted(rows, piece)
        path[span] = np.interp(span, piece, centres[piece] + turns[at] * width)
    for before in np.flatnonzero(lost).tolist():
        path[rows[before] + 1 : rows[before + 1]] = np.nan
    return path


def _without_strays(path: Numbers, width: int) -> Numbers:
    """Where the ink has faded, the path takes to a word or another curve for a few rows.

    Such a stretch has a gap or a leap at both ends, and lies far to the side of its neighbours.
    """
    rows = np.flatnonzero(np.isfinite(path))
    moves = np.abs(np.diff(path[rows]))
    cuts = np.flatnonzero((np.diff(rows) > 1) | (moves > ASTRAY * width))
    for before, last in pairwise(cuts.tolist()):
        if last - before < SHORTEST and min(moves[before], moves[last]) > ASTRAY * width:
            path[rows[before + 1 : last + 1]] = np.nan
    return path


def _cross(first: Numbers, second: Numbers, width: int) -> None:
    """Where two of one style meet, each goes on in the heading that it had.

    If their headings hardly differ, nothing tells from there on which is which.
    """
    apart = _shortest(first - second, width)
    meeting = np.abs(apart) <= TOUCHING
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
