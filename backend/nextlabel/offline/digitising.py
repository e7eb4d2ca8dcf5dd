"""`nextlabel digitise`: a scan's output strip by strip, and the files that come of its curves."""

import io
from collections.abc import Iterable
from pathlib import Path

import lasio
import numpy as np

from nextlabel.progress import track
from nextlabel_model.curves.digitise import Digitised
from nextlabel_model.curves.layout import Layout
from nextlabel_model.datasets.text import csv_bytes
from nextlabel_model.frames import Bytes
from nextlabel_model.learners.learner import Predictor
from nextlabel_model.scans import Scan
from nextlabel_model.tasks.masks import IGNORE


def read_scan(model: Predictor, scan: Scan, labelled: Iterable[tuple[slice, Bytes]] = ()) -> Bytes:
    """Strips are seen as their tasks are. Where rows have a verified label, that counts instead."""
    output = np.empty((2, *scan.size), np.uint8)
    for strip in track(scan.strips(), "Finding the curves"):
        output[:, *strip.own] = model.predict(scan.frame(strip))[:, *strip.own_in_seen]
    for rows, truth in labelled:
        drawn = (truth > 0) * np.uint8(255)
        np.copyto(output[:, rows], np.stack([truth, drawn]), where=truth != IGNORE)
    return output


def write_curves(found: Digitised, layout: Layout, stem: Path, made: str) -> None:
    las = lasio.LASFile()
    las.well["WELL"].value, las.well["NULL"].value = layout.well, -999.25
    las.append_curve("DEPT", found.depths, layout.depth_unit.upper())
    for curve in layout.curve:
        las.append_curve(curve.name, found.values[curve.name], curve.unit)
    las.other = f"Digitised by nextlabel from {made!a}, with this layout:\n" + layout.as_toml()
    las.write(text := io.StringIO(), version=2.0, wrap=False, fmt="%.6g", column_fmt={0: "%.10g"})
    Path(f"{stem}.las").write_text(text.getvalue(), encoding="ascii")
    rows = zip(found.depths.round(8), *found.values.values(), strict=True)
    cells = (
        [depth, *("" if np.isnan(v) else float(f"{v:.6g}") for v in own)] for depth, *own in rows
    )
    Path(f"{stem}.csv").write_bytes(csv_bytes(["DEPT", *found.values], cells))
