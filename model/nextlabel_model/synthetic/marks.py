"""What is drawn on a panel: splits, which are defects, and marks that only resemble them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw, ImageFilter

from nextlabel_model.frames import Bytes, Floats

HEIGHT, WIDTH = 384, 512
LEFT, TOP, RIGHT, BOTTOM, FLANGE = 44, 40, 468, 344, 40
HOLES = [(x, y) for x in (LEFT + 22, RIGHT - 22) for y in (TOP + 22, BOTTOM - 22)]


class SplitLook(NamedTuple):
    origin: str
    gape: tuple[float, float]
    """Half its width where it opens, in pixels, at least and at most."""
    tone: tuple[float, float]
    """What it multiplies the steel's brightness by."""


SPLITS = {
    "tear": SplitLook("edge", (2, 5), (0.2, 0.5)),
    "hairline": SplitLook("edge", (1.2, 2), (0.3, 0.55)),
    "glint": SplitLook("edge", (2, 4), (1.4, 1.7)),
    "hole": SplitLook("hole", (2, 4), (0.25, 0.55)),
    "bend": SplitLook("bend", (1.5, 4), (0.3, 0.6)),
}


def split(rng: np.random.Generator, look: SplitLook) -> Bytes:
    """A jagged tear that opens at its origin, and closes as it runs on."""
    start, inwards = _on_an_edge(rng)
    heading = inwards + rng.uniform(-0.5, 0.5)
    if look.origin == "hole":
        start = np.add(HOLES[rng.integers(4)], 0.0)
        heading = np.arctan2(HEIGHT / 2 - start[1], WIDTH / 2 - start[0]) + rng.uniform(-1, 1)
    elif look.origin == "bend":
        start, heading = start + FLANGE * _towards(inwards), heading + np.pi / 2
    steps = _towards(heading + rng.normal(0, 0.45, 8)) * rng.uniform(3, 7)
    spine = start + np.vstack([[0, 0], steps.cumsum(0)])
    gape = np.linspace(rng.uniform(*look.gape), 0.5, 9)[:, None] * _towards(heading + np.pi / 2)
    image = Image.new("L", (WIDTH, HEIGHT))
    ImageDraw.Draw(image).polygon(np.vstack([spine + gape, (spine - gape)[::-1]]).tolist(), fill=1)
    return np.asarray(image)


def scratch(rng: np.random.Generator) -> Floats:
    start = rng.uniform((LEFT, TOP), (RIGHT, BOTTOM))
    image = Image.new("L", (WIDTH, HEIGHT))
    ImageDraw.Draw(image).line([*start, *(start + rng.normal(0, 55, 2))], fill=255, width=2)
    return _soft(image, 0.6)


def lookalike(rng: np.random.Generator) -> Floats:
    """A drop of oil, a clamp's straight print on the flange, or a curl of swarf."""
    image = Image.new("L", (WIDTH, HEIGHT))
    draw, place = ImageDraw.Draw(image), rng.uniform((LEFT, TOP), (RIGHT, BOTTOM))
    kind = rng.integers(3)
    if kind == 0:
        draw.ellipse([*place, *(place + rng.uniform(5, 22, 2))], fill=255)
    elif kind == 1:
        start, inwards = _on_an_edge(rng)
        end = start + rng.uniform(14, 34) * _towards(inwards)
        draw.line([*start, *end], fill=255, width=int(rng.integers(3, 8)))
    else:
        turn = rng.uniform(0, 360)
        draw.arc([*place, *(place + rng.uniform(14, 40, 2))], turn, turn + 200, fill=255, width=3)
    return _soft(image, 0.9)


def _on_an_edge(rng: np.random.Generator) -> tuple[NDArray[np.float64], float]:
    """A point, and the angle that leads inwards from it."""
    x, y = rng.uniform(LEFT + 50, RIGHT - 50), rng.uniform(TOP + 50, BOTTOM - 50)
    edges = [((x, TOP), 0.5), ((x, BOTTOM), 1.5), ((LEFT, y), 0.0), ((RIGHT, y), 1.0)]
    start, inwards = edges[rng.integers(4)]
    return np.array(start), inwards * np.pi


def _towards(angles: ArrayLike) -> NDArray[np.float64]:
    return np.stack([np.cos(angles), np.sin(angles)], -1)


def _soft(image: Image.Image, blur: float) -> Floats:
    return np.asarray(image.filter(ImageFilter.GaussianBlur(blur)), np.float32) / np.float32(255)
