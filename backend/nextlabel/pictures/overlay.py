"""A digitised log, drawn on its paled scan to be checked by eye."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from nextlabel.pictures.style import COLOURS
from nextlabel_model.curves.digitise import Digitised
from nextlabel_model.curves.layout import Layout
from nextlabel_model.frames import Bytes

PAGE_ROWS = 16_000  # viewers fail on much taller pictures
DEPTH_ROWS = 150


def write_overlays(found: Digitised, layout: Layout, grey: Bytes, stem: Path) -> list[Path]:
    paths = list[Path]()
    for top in range(0, len(grey), PAGE_ROWS):
        page = np.dstack([grey[top : top + PAGE_ROWS] // 2 + 127] * 3)
        _draw(page, top, found, layout)
        _write(picture := Image.fromarray(page), top, found, layout)
        number = f"-{len(paths) + 1}" * (len(grey) > PAGE_ROWS)
        paths.append(Path(f"{stem}.overlay{number}.png"))
        picture.save(paths[-1], compress_level=1)
    return paths


def _colour(at: int) -> tuple[int, ...]:
    return ImageColor.getrgb(COLOURS[at % len(COLOURS)])


def _draw(page: Bytes, top: int, found: Digitised, layout: Layout) -> None:
    """Each curve, the edges that it was measured between, and a bar where it is null."""
    rows = np.arange(len(page))

    def columns(column: float) -> np.ndarray:
        return (column + found.paper.shift[top + rows]).astype(int).clip(0, page.shape[1] - 1)

    for at, curve in enumerate(layout.curve):
        (left, right), points = found.edges[curve.name], found.places[curve.name] - (0.5, top)
        points = points[(points[:, 1] > -2) & (points[:, 1] < PAGE_ROWS + 2)]
        apart = ~(np.abs(np.diff(points[:, 0])) < (right - left) / 2)
        strokes = np.split(np.nan_to_num(16 * points).astype(np.int32), np.flatnonzero(apart) + 1)
        strokes = [stroke for stroke in strokes if len(stroke) > 1]
        cv2.polylines(page, strokes, False, _colour(at), 1, cv2.LINE_AA, 4)
        nulls = points[np.isnan(points[:, 0]), 1].astype(int).clip(0, len(page) - 1)
        for beside in range(3):
            page[nulls, columns(left - 4 - 4 * (at % 3) - beside)[nulls]] = _colour(at)
        for edge in (left, right):
            page[rows, columns(edge)] = 220, 0, 0


def _write(picture: Image.Image, top: int, found: Digitised, layout: Layout) -> None:
    font = ImageFont.load_default(14)
    write = partial(ImageDraw.Draw(picture).text, font=font, stroke_width=2, stroke_fill="white")
    rows, depths = np.array(layout.ties).T
    for at, curve in enumerate(layout.curve):
        row = (
            max(rows[0] - top, 0) + 4 + 17 * sum(c.track == curve.track for c in layout.curve[:at])
        )
        scale = "{:g} to {:g}".format(*curve.scale) + (", log" if curve.log else ", linear")
        write((curve.track[1] - 4, row), f"{curve.name} {scale}", _colour(at), anchor="ra")
    step = 10 ** np.ceil(np.log10(DEPTH_ROWS * np.ptp(depths) / np.ptp(rows)))
    marks, order = (
        np.arange(np.ceil(depths.min() / step) * step, depths.max(), step),
        depths.argsort(),
    )
    for depth in {*marks.tolist(), *depths.tolist()}:
        row = np.interp(depth, depths[order], rows[order]) - top
        write((2, row), f"{depth:.7g} -", "black", anchor="lm")
