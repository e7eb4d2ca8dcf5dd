"""A generated production line: pressed steel panels on a belt, under changing light.

A few have a split flange, which is the defect. Some have a harmless scratch, and some are blurred.
On a *hard* line the splits vary in look and place, and many good panels have a mark like one.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from nextlabel_model.frames import Bytes, Floats
from nextlabel_model.synthetic import marks
from nextlabel_model.synthetic.marks import BOTTOM, FLANGE, HEIGHT, LEFT, RIGHT, TOP, WIDTH

PLAY = 14  # how far a panel may lie from the middle of the belt
SPLIT_SHARE, SCRATCH_SHARE, BLUR_SHARE = 0.05, 0.15, 0.06
LOOKALIKE_SHARE = 0.2


@dataclass(frozen=True)
class Panel:
    pixels: Bytes
    """(HEIGHT, WIDTH), grey."""
    mask: Bytes
    """1 on exactly the pixels of the split, before any blur."""
    scratched: bool
    blurred: bool
    look: str | None
    """The split's, among `marks.SPLITS`."""


def draw_panel(
    seed: int,
    index: int,
    split_share: float = SPLIT_SHARE,
    *,
    hard: bool = False,
    new_lamp: bool = False,
    new_supplier: bool = False,
) -> Panel:
    """Frame `index` of the line `seed`. It does not depend on how many others are drawn.

    The `new_lamp` hangs on the other side, and its light falls off towards the corners. The
    `new_supplier`'s steel is darker and spangled, and its splits show bright metal.
    """
    rng = np.random.default_rng([seed, index])
    split, scratched, blurred = rng.random(3) < (split_share, SCRATCH_SHARE, BLUR_SHARE)
    dy, dx = (int(shift) for shift in rng.integers(-PLAY, PLAY + 1, 2))
    steel, slope_y, slope_x = (np.roll(layer, (dy, dx), (0, 1)) for layer in _pressing())

    # The lamp drifts over hundreds of frames, and flickers from one to the next.
    drift = np.sin(index / np.array([61, 173, 397]) + np.random.default_rng(seed).uniform(0, 7, 3))
    angle = 0.9 + 0.8 * drift[0] + rng.normal(0, 0.1) + np.pi * new_lamp
    shade = 1 + 1.1 * (slope_y * float(np.sin(angle)) + slope_x * float(np.cos(angle)))
    brushed = _noise(rng, (HEIGHT, 10), 0.035) + _noise(rng, (6, 8), 0.035)
    if new_supplier:
        brushed += _noise(rng, (40, 54), 0.05) - 0.2
    belt = 0.17 + _noise(rng, (96, 128), 0.02)
    image = steel * (0.62 + brushed) * shade + (1 - steel) * belt
    if scratched:
        image += marks.scratch(rng) * steel * rng.choice([0.22, -0.13])
    if hard and rng.random() < LOOKALIKE_SHARE:
        mark = np.roll(marks.lookalike(rng), (dy, dx), (0, 1))
        image *= 1 - mark * steel * rng.uniform(0.3, 0.7)
    mask, look = np.zeros((HEIGHT, WIDTH), np.uint8), None
    if split:
        look = str(rng.choice(list(marks.SPLITS))) if hard else "tear"
        mask = np.roll(marks.split(rng, marks.SPLITS[look]), (dy, dx), (0, 1)) * (steel > 0.5)
        image[mask > 0] *= rng.uniform(*(1.8, 2.2) if new_supplier else marks.SPLITS[look].tone)

    ramp = np.linspace(-1, 1, WIDTH, dtype=np.float32) * float(0.22 * drift[1])
    image *= (1 + ramp) * float(1 + 0.2 * drift[2] + rng.normal(0, 0.04))
    if new_lamp:
        image *= 1.1 - 0.3 * np.add(
            *(axis**2 for axis in np.ogrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j])
        )
    if blurred:
        sharp = Image.fromarray((image.clip(0, 1) * 255).astype(np.uint8))
        image = np.asarray(sharp.filter(ImageFilter.BoxBlur((rng.uniform(3, 7), 1)))) / 255
    image = image + rng.standard_normal(image.shape, np.float32) * 0.008
    pixels = (image.clip(0, 1) * 255).astype(np.uint8)
    return Panel(pixels, mask, bool(scratched), bool(blurred), look)


@cache
def _pressing() -> tuple[Floats, Floats, Floats]:
    """Where the die leaves steel, and the steel's slope down and across."""
    outline, relief = Image.new("L", (WIDTH, HEIGHT)), Image.new("L", (WIDTH, HEIGHT), 60)
    cut, press = ImageDraw.Draw(outline), ImageDraw.Draw(relief)
    cut.rounded_rectangle((LEFT, TOP, RIGHT, BOTTOM), 26, fill=255)
    press.rounded_rectangle(
        (LEFT + FLANGE, TOP + FLANGE, RIGHT - FLANGE, BOTTOM - FLANGE), 30, fill=180
    )
    for hole in marks.HOLES:
        cut.circle(hole, 8, fill=0)
    cut.rounded_rectangle((318, 160, 388, 224), 14, fill=0)
    for y in (128, 182, 236):
        press.rounded_rectangle((124, y, 282, y + 20), 10, fill=235)
    steel = np.asarray(outline.filter(ImageFilter.GaussianBlur(0.7)), np.float32) / 255
    height = np.asarray(relief.filter(ImageFilter.GaussianBlur(4)), np.float32) / 36
    slope_y, slope_x = np.gradient(height)
    return steel.astype(np.float32), np.asarray(slope_y), np.asarray(slope_x)


def _noise(rng: np.random.Generator, cells: tuple[int, int], strength: float) -> Floats:
    coarse = Image.fromarray(rng.standard_normal(cells, np.float32) * strength)
    return np.asarray(coarse.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR))
