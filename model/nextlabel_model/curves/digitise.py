"""From a scan and a model's output for it to values by depth."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from nextlabel_model.curves.following import follow
from nextlabel_model.curves.layout import Curve, Layout, Numbers
from nextlabel_model.curves.paper import Paper
from nextlabel_model.errors import DatasetError
from nextlabel_model.frames import Bytes

LEAST_SHARE, MAX_SAMPLES, ROWS_AT_ONCE = 0.1, 5_000_000, 4096


class Digitised(NamedTuple):
    depths: Numbers
    values: dict[str, Numbers]
    """By curve. NaN where it is unsure."""
    places: dict[str, Numbers]
    """By curve, its (n, 2) points on the scan as x and y, with NaN where it is unsure."""
    edges: dict[str, tuple[float, float]]
    """By curve, the columns of its track at the first tie."""
    paper: Paper


def check(layout: Layout, size: tuple[int, int], classes: Sequence[str]) -> dict[str, int]:
    """Each curve's channel."""
    if not 0 <= layout.ties[0][0] < layout.ties[-1][0] <= size[0]:
        raise DatasetError(
            f"A tie lies outside the scan's {size[0]:,} rows. A tie is [row, depth]."
        )
    channels, known = {}, [name.casefold() for name in classes]
    for curve in layout.curve:
        if not 0 <= curve.track[0] < curve.track[1] <= size[1]:
            raise DatasetError(f"The track of {curve.name} lies outside the {size[1]:,} columns.")
        label = (curve.label or (classes[0] if len(classes) == 1 else curve.name)).casefold()
        if label not in known:
            raise DatasetError(
                f"Give {curve.name} a `label` that the model knows: {', '.join(classes)}."
            )
        channels[curve.name] = known.index(label) + 1
    return channels


def digitise(
    grey: Bytes,
    output: Bytes,
    layout: Layout,
    classes: Sequence[str],
    tick: Callable[[], None] = lambda: None,
) -> Digitised:
    """Between the first tie and the last. `output` is as `Masks` has it."""
    channels = check(layout, (len(grey), grey.shape[1]), classes)
    tie_rows, tie_depths = np.array(layout.ties).T
    paper = Paper.follow(grey, int(tie_rows[0]), int(tie_rows[-1]))
    edges = {c.name: (paper.edge(c.track[0]), paper.edge(c.track[1])) for c in layout.curve}
    origin, depths = min(left for left, _ in edges.values()), _depths(layout)
    order = np.argsort(tie_depths)
    wanted = np.interp(depths, tie_depths[order], tie_rows[order])
    together: dict[tuple[int, int, int], list[Curve]] = defaultdict(list)
    for curve in layout.curve:
        left, right = edges[curve.name]
        together[round(left), round(right), channels[curve.name]].append(curve)

    values, places = {}, {}
    for (*_, channel), curves in together.items():
        left, right = edges[curves[0].name]
        # Straightened, so that each of its rows has one depth.
        rows = np.arange(int(tie_rows[0]), min(int(tie_rows[-1]) + 1, len(grey)))
        columns = np.linspace(left, right, round(right - left), endpoint=False)
        ink = _straightened(output, channel, rows, columns, paper, origin)
        for curve, path in zip(curves, follow(ink, len(curves)), strict=True):
            tick()
            # Curves of one style are also null from where they could not be told apart.
            if np.isfinite(path).mean() <= LEAST_SHARE * (len(curves) == 1):
                raise DatasetError(
                    f"The model finds no curve for {curve.name} between the columns {left:.0f} and "
                    f"{right:.0f}. Check its `track` and `label`, and that the scan is upright."
                )
            across = np.where(paper.unsure[rows], np.nan, path) / len(columns)
            values[curve.name] = curve.values(np.interp(wanted, rows + 0.5, across))
            column = left + across % 1 * (right - left)
            down = rows + paper.tilt * np.nan_to_num(column - origin)
            places[curve.name] = np.stack([column + paper.shift[rows], down], 1)
    return Digitised(
        depths, {curve.name: values[curve.name] for curve in layout.curve}, places, edges, paper
    )


def _depths(layout: Layout) -> Numbers:
    """By default at a round step of one or two rows."""
    (first, start), (last, stop) = layout.ties[0], layout.ties[-1]
    row = abs(stop - start) / (last - first)
    rounds = 10 ** np.floor(np.log10(row)) * np.array([1, 2, 5, 10])
    step = layout.step or float(rounds[rounds >= row * 0.999][0])
    if not 2 <= abs(stop - start) / step <= MAX_SAMPLES:
        raise DatasetError(
            f"A `step` of {step:g} is too fine or too coarse for that range of depths."
        )
    low, high = sorted((start, stop))
    return np.arange(np.ceil(low / step - 1e-9), np.floor(high / step + 1e-9) + 1) * step


def _straightened(
    output: Bytes, channel: int, rows: np.ndarray, columns: Numbers, paper: Paper, origin: float
) -> Bytes:
    parts, drop = [], paper.tilt * (columns - origin)
    for own in np.split(rows, range(ROWS_AT_ONCE, len(rows), ROWS_AT_ONCE)):
        top = max(int(own[0] + drop.min()) - 1, 0)
        best, level = output[:, top : max(int(own[-1] + drop.max()) + 3, top + 1)]
        x, y = np.broadcast_arrays(columns + paper.shift[own, None], own[:, None] - top + drop)
        places = np.dstack([x, y]).astype(np.float32)
        parts.append(cv2.remap(level * (best == channel), places, None, cv2.INTER_LINEAR))
    return np.concatenate(parts)
