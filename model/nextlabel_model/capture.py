"""How an image was taken, whatever it shows: its sharpness, exposure and contrast."""

import math

import cv2
import numpy as np

from nextlabel_model.frames import Bytes, Floats
from nextlabel_model.resampling import resize, scaled

PIXELS, SCALES = 1 << 19, 4
MEASURES, BROAD = (2 + kinds * 2 * (SCALES - 1) for kinds in (2, 1))
"""A small defect hardly moves the first few. The others go by edges, so it can move them."""


def capture(pixels: Bytes) -> Floats:
    """Logarithms, so that a step means as much in each."""
    grey = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
    zoom = min(1, math.sqrt(PIXELS / grey.size))
    plane = resize(grey, scaled((len(grey), grey.shape[1]), zoom)).astype(np.float32)
    tones, bends = [plane.mean() + 8, plane.std() + 2], []
    for _ in range(SCALES):
        # Across and down apart, since a moving belt blurs along one of them.
        for order in ((2, 0), (0, 2)):
            grain = cv2.norm(cv2.Sobel(plane, -1, *order, ksize=1), cv2.NORM_L1) / plane.size
            # A fourth power goes by the sharpest edges, which neither noise nor bare areas hide.
            edges = cv2.norm(np.square(cv2.Sobel(plane, -1, *order, ksize=3, scale=0.25)))
            bends.append([grain + 0.1, (edges**2 / plane.size) ** 0.25 + 0.1])
        plane = np.asarray(cv2.pyrDown(plane))
    energy = np.log(bends).reshape(SCALES, 2, 2)
    falls = np.moveaxis(energy[:-1] - energy[1:], 2, 0)
    return np.append(np.log(tones), falls).astype(np.float32)
