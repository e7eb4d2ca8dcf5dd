"""What a patch's features lose: where within it the dark, bright and rough places are."""

import cv2
import numpy as np

from nextlabel_model.frames import Bytes, Floats, Size
from nextlabel_model.resampling import resize

CUES, CELLS = 3, 4


def fine_detail(pixels: Bytes, grid: Size) -> Floats:
    """(CUES, CELLS * CELLS, patches): each cell's contrast nearby and further off, and its grain.

    Each is measured against what is usual in the image, so the lamp does not matter.
    """
    rows, columns = grid
    grey = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
    fine = resize(grey, (2 * CELLS * rows, 2 * CELLS * columns)).astype(np.float32)
    tone, grain = (
        cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        for plane in (fine, np.abs(fine - _blur(fine, 1)))
    )
    cues = np.stack(
        [
            tone - _blur(tone, 1.2),
            _blur(tone, 0.7) - _blur(tone, 4),
            _blur(grain, 0.7) - _blur(grain, 4),
        ]
    )
    usual = 3 * np.median(np.abs(cues), (1, 2), keepdims=True) + 0.6
    cues = (1.5 * np.arcsinh(cues / usual)).reshape(CUES, rows, CELLS, columns, CELLS)
    return np.asarray(cues.transpose(0, 2, 4, 1, 3).reshape(CUES, CELLS**2, -1))


def _blur(plane: np.ndarray, width: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(plane, (0, 0), width), np.float32)
