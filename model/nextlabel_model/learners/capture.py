"""How an image was taken, whatever it shows: its sharpness, exposure and contrast."""

import math

import cv2
import numpy as np

from nextlabel_model.frames import Bytes, Floats
from nextlabel_model.resampling import resize, scaled

PIXELS, SCALES = 1 << 19, 4


def capture(pixels: Bytes) -> Floats:
    """Logarithms, so that a step means as much in each. A small defect hardly moves any."""
    grey = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
    zoom = min(1, math.sqrt(PIXELS / grey.size))
    plane = resize(grey, scaled((len(grey), grey.shape[1]), zoom)).astype(np.float32)
    tones, bends = [plane.mean() + 8, plane.std() + 2], []
    for _ in range(SCALES):
        # Across and down apart, since a moving belt blurs along one of them.
        for order in ((2, 0), (0, 2)):
            bends.append(np.abs(cv2.Sobel(plane, -1, *order, ksize=1)).mean() + 0.1)
        plane = np.asarray(cv2.pyrDown(plane))
    energy = np.log(bends).reshape(SCALES, 2)
    return np.append(np.log(tones), energy[:-1] - energy[1:]).astype(np.float32)
