"""`nextlabel digitise`: a scan's output strip by strip, and the files that come of its curves."""

import io
from collections.abc import Iterable
from pathlib import Path

import cv2
import lasio
import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from nextlabel.pictures.style import COLOURS
from nextlabel.progress import track
from nextlabel_model.curves.digitise import Digitised
from nextlabel_model.curves.layout import Layout
from nextlabel_model.datasets.text import csv_bytes
from nextlabel_model.frames import Bytes
from nextlabel_model.learners.learner import Predictor
from nextlabel_model.scans import Scan
from nextlabel_model.tasks.masks import IGNORE

PAGE_ROWS = 16_000  # of an overlay: viewers fail on much taller pictures


def read_scan(model: Predictor, scan: Scan, labelled: Iterable[tuple[slice, Bytes]] = ()) -> Bytes:
    """Strips are seen as their tasks are. Where rows have a verified label, that counts instead."""
    output = np.empty((2, *scan.size), np.uint8)
    for strip in track(scan.strips(), "Finding the curves"):
        output[:, *strip.own] = model.predict(scan.frame(strip))[:, *strip.own_in_seen]
    for rows, truth in labelled:
        drawn = (truth > 0) * np.uint8(255)
        np.copyto(output[:, rows], np.stack([truth, drawn]), where=truth != IGNORE)
    return output


def write_curves(found: Digitised, layout: Layout, stem: Path) -> None:
    las = lasio.LASFile()
    las.well["WELL"].value, las.well["NULL"].value = layout.well, -999.25
    las.append_curve("DEPT", found.depths, layout.depth_unit.upper())
    for curve in layout.curve:
        las.append_curve(curve.name, found.values[curve.name], curve.unit)
    las.other = "Digitised from a scan by nextlabel."
    las.write(text := io.StringIO(), version=2.0, wrap=False, fmt="%.6g", column_fmt={0: "%.10g"})
    Path(f"{stem}.las").write_text(text.getvalue(), encoding="ascii")
    rows = zip(found.depths.round(8), *found.values.values(), strict=True)
    cells = (
        [depth, *("" if np.isnan(v) else float(f"{v:.6g}") for v in own)] for depth, *own in rows
    )
    Path(f"{stem}.csv").write_bytes(csv_bytes(["DEPT", *found.values], cells))


def write_overlays(found: Digitised, layout: Layout, grey: Bytes, stem: Path) -> list[Path]:
    """Each curve in its colour on the paled scan, with a bar beside its track where it is null."""
    paths, font = list[Path](), ImageFont.load_default(14)
    for top in range(0, len(grey), PAGE_ROWS):
        page = cv2.cvtColor(grey[top : top + PAGE_ROWS] // 2 + 127, cv2.COLOR_GRAY2RGB)
        colours = [ImageColor.getrgb(COLOURS[at % len(COLOURS)]) for at in range(len(layout.curve))]
        for at, (curve, colour) in enumerate(zip(layout.curve, colours, strict=True)):
            points = found.places[curve.name] - (0.5, top)
            points = points[(points[:, 1] > -2) & (points[:, 1] < PAGE_ROWS + 2)]
            joined = np.abs(np.diff(points[:, 0])) < (curve.track[1] - curve.track[0]) / 2
            strokes = np.split(
                np.nan_to_num(16 * points).astype(np.int32), np.flatnonzero(~joined) + 1
            )
            cv2.polylines(
                page, [s for s in strokes if len(s) > 1], False, colour, 1, cv2.LINE_AA, 4
            )
            nulls = points[np.isnan(points[:, 0]), 1].astype(int).clip(0, len(page) - 1)
            left = max(int(curve.track[0]) - 6 - 4 * (at % 3), 0)
            page[nulls, left : left + 3] = colour
        pen = ImageDraw.Draw(picture := Image.fromarray(page))
        for at, (curve, colour) in enumerate(zip(layout.curve, colours, strict=True)):
            before = sum(other.track == curve.track for other in layout.curve[:at])
            pen.text(
                (curve.track[1] - 50, 4 + 16 * before),
                curve.name,
                colour,
                font,
                stroke_width=2,
                stroke_fill="white",
            )
        for row, depth in layout.ties:
            pen.text(
                (2, row - top),
                f"{depth:g} -",
                "black",
                font,
                "lm",
                stroke_width=2,
                stroke_fill="white",
            )
        paths.append(Path(f"{stem}.overlay{f'-{len(paths) + 1}' * (len(grey) > PAGE_ROWS)}.png"))
        picture.save(paths[-1], compress_level=1)
    return paths
