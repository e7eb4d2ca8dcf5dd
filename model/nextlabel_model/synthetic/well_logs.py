"""Generated scans of paper well logs, with exact masks and the true curves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from nextlabel_model.curves.layout import Curve, Layout, Numbers
from nextlabel_model.frames import Bytes
from nextlabel_model.synthetic.geology import beds
from nextlabel_model.synthetic.wear import worn

CLASSES = ("solid", "dashed")
HEIGHT, WIDTH = 384, 512
MARGIN, HEADER, DEPTH_COLUMN = 14, 44, 46
_LINEAR = [("GR", "GAPI", 0.0, 150.0), ("SP", "MV", -80, 20), ("CALI", "IN", 6, 16)]
_LINEAR += [("DT", "US/F", 140, 40), ("RHOB", "G/C3", 1.95, 2.95), ("NPHI", "V/V", 0.45, -0.15)]
_LINEAR += [("PEF", "B/E", 0, 10), ("TEMP", "DEGC", 20, 120), ("TENS", "LBF", 0, 5000)]
_LOGARITHMIC = ["ILD", "ILM", "SFL", "LLD", "LLS", "MSFL", "RT", "RXO", "RI"]


@dataclass(frozen=True)
class WellLog:
    pixels: Bytes
    """Grey."""
    mask: Bytes
    """The place of a curve's style in `CLASSES`, from 1, on the pixels that its pen half covers."""
    layout: Layout
    depths: Numbers
    values: dict[str, Numbers]


class _Sheet:
    """Paper that lies askew. Its own rows and columns are the scan's at its top left corner."""

    def __init__(self, rng: np.random.Generator, height: int, width: int) -> None:
        self.page, self.rng = np.full((height, width), 255, np.uint8), rng
        self._skew = rng.uniform(-1, 1) * min(0.015, (MARGIN - 4) / height)

    def placed(self, x: Any, y: Any) -> Numbers:
        x, y = np.broadcast_arrays(x, y)
        return np.stack([x + self._skew * (y - HEADER), y - self._skew * (x - MARGIN)], -1)

    def rule(self, x: Any, y: Any, tone: float, width: int = 1) -> None:
        """Lines, from (lines, 2) places of their ends."""
        # In pieces: OpenCV's fixed-point steps go astray on a very long line.
        ends = self.placed(x, y).reshape(-1, 2, 2) - 0.5
        lines = np.linspace(ends[:, 0], ends[:, 1], len(self.page) // 2000 + 2, axis=1)
        points = list((16 * lines).round().astype(np.int32, order="C"))
        cv2.polylines(self.page, points, False, (tone,), width, cv2.LINE_AA, 4)

    def write(self, text: str, x: float, y: float) -> None:
        corner = self.placed(x, y).astype(int).tolist()
        cv2.putText(self.page, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.36, (30,), 1, cv2.LINE_AA)


def draw_log(
    seed: int,
    index: int,
    height: int = HEIGHT,
    width: int = WIDTH,
    measured: Sequence[Numbers] = (),
) -> WellLog:
    """Log `index` of the archive `seed`. It does not depend on how many others are drawn."""
    rng = np.random.default_rng([seed, index])
    sheet, mask = _Sheet(rng, height, width), np.zeros((height, width), np.uint8)
    rows = np.arange(HEADER, height - 4, dtype=np.float64)
    spacing, top = int(rng.integers(8, 26)), 10 * int(rng.integers(50, 400))
    depths = top + (rows - HEADER) / spacing
    count = int(rng.integers(2, 4))
    track_width = (width - 2 * MARGIN - DEPTH_COLUMN) / count
    tone, heavy = rng.uniform(60, 210), int(rng.integers(1, 3))
    for row in rows[:: 5 * spacing].tolist():
        sheet.write(f"{top + (row - HEADER) / spacing:.0f}", MARGIN + track_width + 7, row + 4)

    curves, values, linear = list[Curve](), {}, list(rng.permutation(len(_LINEAR)))
    for number in range(count):
        left = MARGIN + number * track_width + DEPTH_COLUMN * bool(number)
        right, decades = left + track_width, int(rng.choice([0, 0, 0, 2, 3, 4])) * bool(number)
        _rule_track(sheet, left, right, rows[::spacing], decades, tone, heavy)
        styles = [[1], [1, 2], [1, 2], [2], [1, 1], [1, 1, 2]][rng.choice(6, p=_STYLE_SHARES)]
        paths = sorted((beds(rng, len(rows), measured) for _ in styles), key=lambda path: path[0])
        for line, (style, across) in enumerate(zip(styles, paths, strict=True)):
            name, unit, *scale = _LINEAR[linear.pop()]
            if decades:
                name, unit, scale = _LOGARITHMIC[len(curves)], "OHMM", [0.2, 0.2 * 10**decades]
            track = (round(left, 1), round(right, 1))
            facts = {"track": track, "log": bool(decades), "label": CLASSES[style - 1]}
            curves.append(
                Curve.model_validate({"name": name, "unit": unit, "scale": scale, **facts})
            )
            values[name] = curves[-1].values(across)
            sheet.write(f"{scale[0]:g}  {name} {unit}  {scale[1]:g}", left + 4, 13 + 12 * line)
            _draw_curve(sheet, mask, left + across * track_width, rows, (left, right), style)
    ties = [(rows[at], round(depths[at], 4)) for at in (0, -1)]
    layout = Layout(ties=ties, depth_unit="m", curve=curves)
    return WellLog(worn(rng, sheet.page), mask, layout, depths, values)


_STYLE_SHARES = (0.2, 0.3, 0.3, 0.06, 0.08, 0.06)


def _rule_track(
    sheet: _Sheet, left: float, right: float, rows: Numbers, decades: int, tone: float, heavy: int
) -> None:
    across = np.arange(1, 10) / 10
    if decades:
        across = np.log10(np.outer(10.0 ** np.arange(decades + 1), np.arange(1, 10)) / 2) / decades
        across = across[(across > 0) & (across < 1)]
    down = [HEADER, len(sheet.page)]
    sheet.rule((left + across * (right - left))[:, None], down, tone)
    sheet.rule([left, right], rows[:, None], tone)
    sheet.rule([left, right], rows[::5, None], 0.6 * tone, heavy)
    sheet.rule([[left], [right]], [2, len(sheet.page)], 0.3 * tone, heavy)


def _draw_curve(
    sheet: _Sheet, mask: Bytes, x: Numbers, y: Numbers, track: tuple[float, float], style: int
) -> None:
    rng, (left, right) = sheet.rng, track
    length = np.r_[0, np.hypot(np.diff(x), np.diff(y)).cumsum()]
    along = np.arange(0, length[-1], 1.0)
    turn, x = np.divmod(np.interp(along, length, x) - left, right - left)
    dash, gap = rng.uniform(3, 16), rng.uniform(3, 7)
    drawn = (along % (dash + gap) < dash) | (style == 1)
    # At twice the size, for pens between whole pixels, and on the part of the page that it needs.
    start, stop = max(int(left) - MARGIN, 0), min(int(right) + MARGIN, mask.shape[1])
    points = 2 * (sheet.placed(left + x, np.interp(along, length, y)) - (start, 0)) - 0.5
    breaks = np.flatnonzero(np.diff(turn) + np.diff(drawn) * 0.5) + 1
    strokes = np.split((16 * points).round().astype(np.int32), breaks)
    strokes = [own for own, first in zip(strokes, [0, *breaks], strict=True) if drawn[first]]
    large = np.zeros((2 * len(mask), 2 * (stop - start)), np.uint8)
    cv2.polylines(large, strokes, False, (255,), int(rng.choice([2, 2, 3, 4, 5])), cv2.LINE_8, 4)
    cover = cv2.resize(large, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    mask[:, start:stop][cover > 127] = style
    ink = cv2.convertScaleAbs(cover, alpha=-rng.uniform(0.6, 1), beta=255)
    sheet.page[:, start:stop] = cv2.multiply(sheet.page[:, start:stop], ink, scale=1 / 255)
