"""Curves that look geological, as places across a track: 0 at its left edge, and 1 at its right."""

from collections.abc import Sequence
from pathlib import Path

import lasio
import numpy as np
from scipy.ndimage import gaussian_filter1d

from nextlabel_model.curves.layout import Numbers
from nextlabel_model.datasets.text import read_text
from nextlabel_model.errors import DatasetError

SHORTEST = 50


def beds(rng: np.random.Generator, rows: int, measured: Sequence[Numbers] = ()) -> Numbers:
    """Beds of rock, blurred by the tool; or a stretch of one of the `measured` curves."""
    if measured:
        whole = measured[int(rng.integers(len(measured)))]
        places = rng.uniform(0, len(whole)) + np.arange(rows) * rng.uniform(0.15, 0.5)
        last = len(whole) - 1
        curve = np.interp(np.abs(places % (2 * last) - last), np.arange(len(whole)), whole)
        curve = gaussian_filter1d(curve, 1.5)
    else:
        bed = np.cumsum(rng.random(rows) < 1 / rng.uniform(25, 120))
        curve = gaussian_filter1d(rng.standard_normal(bed[-1] + 1)[bed], rng.uniform(2.5, 9))
        for width in (rng.uniform(1.8, 4), rng.uniform(8, 25)):
            grain = gaussian_filter1d(rng.standard_normal(rows), width)
            curve += grain * np.sqrt(width) * rng.uniform(0, 0.6)
    across: Numbers = rng.uniform(0.2, 0.8) + (curve - curve.mean()) * rng.uniform(0.05, 0.17)
    return across


def read_las(path: Path) -> list[Numbers]:
    """Its curves, each with a spread of 1."""
    text = read_text(path)
    try:
        found = [np.asarray(curve.data) for curve in lasio.read(text + "\n\n").curves[1:]]
    except Exception as error:  # lasio's errors share no class
        raise DatasetError(
            f"{path} cannot be read as LAS ({type(error).__name__}). Give a LAS 2.0 file."
        ) from None
    found = [data[np.isfinite(data)] for data in found if data.dtype.kind == "f"]
    found = [data for data in found if len(data) >= SHORTEST and data.std()]
    if not found:
        raise DatasetError(f"{path} has no curve with {SHORTEST} values that vary. Give another.")
    # Resistivity spans decades, and is drawn so.
    found = [np.log(data) if 0 < 50 * data.min() < data.max() else data for data in found]
    return [((data - data.mean()) / data.std()).clip(-4, 4) for data in found]
