"""The generated line as a camera films it: each panel drifts through several frames."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from nextlabel_model.frames import Bytes
from nextlabel_model.synthetic.marks import HEIGHT, WIDTH
from nextlabel_model.synthetic.panels import Panel

FILM = (480, 640)
FRAMES_PER_PANEL = 8


class Shot(NamedTuple):
    pixels: Bytes
    """`FILM`, with three channels."""
    mask: Bytes
    panel: int


def film(panels: Iterable[Panel], frames: int = FRAMES_PER_PANEL) -> Iterator[Shot]:
    rng = np.random.default_rng(0)
    grain = rng.integers(0, 4, (2 * FILM[0], FILM[1]), np.uint8)
    down, across = (FILM[0] - HEIGHT) // 2, FILM[1] - WIDTH
    for number, panel in enumerate(panels):
        for step in range(frames):
            left = int(across * (step + rng.random()) / frames)
            rims, start = ((down, down), (left, across - left)), int(rng.integers(FILM[0]))
            grey = np.pad(panel.pixels, rims, constant_values=int(panel.pixels[:8].mean()))
            grey = np.asarray(cv2.add(grey, grain[start : start + FILM[0]]))
            pixels = np.asarray(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), np.uint8)
            yield Shot(pixels, np.pad(panel.mask, rims), number)
