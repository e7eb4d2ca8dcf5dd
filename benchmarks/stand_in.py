"""A stand-in for real scanned logs. It shares no code with `nextlabel synth well-logs`.

It plots with matplotlib, and its archive has faults that the generator lacks: blue prints, dotted
grids, tape, stamps, scanner streaks, hatching, wavy feeding and hard JPEG compression.
"""

import io
from typing import Any, NamedTuple

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from scipy import ndimage, signal

from nextlabel_model.curves.layout import Curve, Layout

WIDTH, TOP, ROWS_PER_FOOT = 560, 12, 4
TRACKS = ((20, 230), (290, 540))
FAULTS = ("blue print", "dotted grid", "tape", "stamp", "streaks", "hatching", "jpeg")
FAULT_SHARE = 0.12


class Scan(NamedTuple):
    pixels: NDArray[np.uint8]
    mask: NDArray[np.uint8]
    layout: Layout
    depths: NDArray[Any]
    values: dict[str, NDArray[Any]]
    faults: list[str]


def scan(seed: int, index: int, height: int = 320) -> Scan:
    rng = np.random.default_rng([7, seed, index])
    faults = [fault for fault in FAULTS if rng.random() < FAULT_SHARE]
    y = np.arange(TOP, height - TOP, 0.5)
    curves = [
        Curve(name="GR", unit="GAPI", scale=(0, 150), track=TRACKS[0], label="solid"),
        Curve(name="SP", unit="MV", scale=(-100, 0), track=TRACKS[0], label="dashed"),
        Curve(name="RS", unit="OHMM", scale=(1, 1000), track=TRACKS[1], label="solid", log=True),
        Curve(name="RD", unit="OHMM", scale=(1, 1000), track=TRACKS[1], label="dashed", log=True),
    ]
    paths = [_wander(rng, len(y)) for _ in curves]
    light, mask = (
        _plot(height, lambda axes: _form(axes, rng, height, faults)),
        np.zeros((height, WIDTH)),
    )
    covers = []
    for curve, path in zip(curves, paths, strict=True):
        x = curve.track[0] + path % 1 * (curve.track[1] - curve.track[0])
        x[1:][np.diff(path // 1) != 0] = np.nan
        width = rng.uniform(1.2, 2.8)
        dashes = (rng.uniform(5, 12) / width, rng.uniform(3, 6) / width)
        style = {"lw": width, "ls": (0, dashes) if curve.label == "dashed" else "-", "c": "k"}
        covers.append(1 - _plot(height, lambda axes, x=x, style=style: axes.plot(x, y, **style)))
        light *= 1 - covers[-1] * rng.uniform(0.6, 0.95)

    rows, columns = np.mgrid[:height, :WIDTH].astype(np.float32)
    slant = rng.uniform(-1, 1) * min(0.01, 8 / height)
    wave = rng.uniform(0, 2) * np.sin((rows - TOP) / rng.uniform(120, 300))
    taken = rows + slant * (columns - TRACKS[0][0]), columns - slant * (rows - TOP) + wave
    light = ndimage.map_coordinates(light, taken, order=1, cval=1)
    for curve, cover in zip(curves, covers, strict=True):
        mask[ndimage.map_coordinates(cover, taken, order=1) > 0.5] = 1 + (curve.label == "dashed")

    depths = 3000 + (y - TOP) / ROWS_PER_FOOT
    layout = Layout(ties=[(TOP, depths[0]), (y[-1], depths[-1])], depth_unit="ft", curve=curves)
    values = {curve.name: curve.values(path) for curve, path in zip(curves, paths, strict=True)}
    return Scan(_aged(rng, light, faults), mask.astype(np.uint8), layout, depths, values, faults)


def _wander(rng: np.random.Generator, count: int) -> NDArray[Any]:
    kicks = rng.standard_t(3, count + 2000)
    walk = signal.lfilter([1], [1, -rng.uniform(0.985, 0.996)], kicks)
    walk = signal.savgol_filter(walk, 2 * int(rng.integers(15, 40)) + 1, 2)
    walk = signal.savgol_filter(walk, 15, 1)
    return np.asarray(
        rng.uniform(0.3, 0.75) + rng.uniform(0.08, 0.15) * (walk / walk.std())[-count:]
    )


def _plot(height: int, draw: Any) -> NDArray[Any]:
    """A point is a pixel."""
    figure = Figure((WIDTH / 72, height / 72 + 1e-6), 72)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(height, 0))
    axes.set_axis_off()
    draw(axes)
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(np.asarray(canvas.buffer_rgba())[:height, :WIDTH, 0] / np.float32(255))


def _form(axes: Any, rng: np.random.Generator, height: int, faults: list[str]) -> None:
    dotted = "dotted grid" in faults
    grid = {
        "color": str(rng.uniform(0.1, 0.3) if dotted else rng.uniform(0.35, 0.75)),
        "snap": False,
    }
    grid |= {
        "lw": 1.3 if dotted else rng.uniform(0.5, 1),
        "linestyles": (0, (3, 2.5)) if dotted else "-",
    }
    decades = np.log10(np.outer([1, 10, 100], [1, 2, 3, 5, 7])).ravel() / 3
    for (left, right), across in zip(TRACKS, (np.arange(10) / 10, decades), strict=True):
        axes.vlines(left + across[1:] * (right - left), 0, height, **grid)
        axes.hlines(np.arange(TOP, height, 5 * ROWS_PER_FOOT), left, right, **grid)
        axes.vlines([left, right], 0, height, color="0.1", lw=1.8, snap=False)
    for row in range(TOP + 50 * ROWS_PER_FOOT // 2, height, 100):
        depth = 3000 + (row - TOP) // ROWS_PER_FOOT
        axes.text(260, row, depth, family="serif", size=13, rotation=90, ha="center", va="center")
    for _ in range((height // 200 + 1) * ("hatching" in faults)):
        x, top = rng.uniform(20, 400), rng.uniform(0, height - 80)
        axes.fill_between([x, x + 130], top, top + 110, fc="none", lw=0, hatch="//", ec="0.15")


def _aged(rng: np.random.Generator, light: NDArray[Any], faults: list[str]) -> NDArray[np.uint8]:
    height, pages = len(light), len(light) // 320 + 1
    for column in rng.integers(WIDTH, size=7 * ("streaks" in faults)):
        light[:, column : column + rng.integers(1, 4)] *= rng.uniform(0.2, 0.6)
    for top in rng.integers(height, size=pages * ("tape" in faults)):
        light[top : top + 70] = ndimage.gaussian_filter(light[top : top + 70], 1) * 0.45 + 0.15
    ink, paper = np.array([35, 30, 30]), np.array([240, 230, 205]) * rng.uniform(0.85, 1.04)
    if "blue print" in faults:
        ink, paper = np.array([60, 70, 150]), np.array([150, 165, 205])
    image = Image.fromarray((ink + light[..., None] * (paper - ink)).astype(np.uint8))
    pen = ImageDraw.Draw(image)
    for x, y in rng.integers(
        (WIDTH - 150, height - 90), size=(pages * ("stamp" in faults), 2)
    ).tolist():
        pen.ellipse((x, y, x + 170, y + 110), outline=(90, 30, 70), width=2)
        pen.text((x + 22, y + 30), "RECEIVED\nJUN 1961", (90, 30, 70), ImageFont.load_default(24))
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(rng.uniform(0.2, 0.7))))
    pixels = (pixels + rng.normal(0, rng.uniform(2, 7), (height, WIDTH, 1))).clip(0, 255)
    quality = 12 if "jpeg" in faults else 85
    Image.fromarray(pixels.astype(np.uint8)).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(file))
