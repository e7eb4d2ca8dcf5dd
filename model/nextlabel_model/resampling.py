"""Resizing and warping. Coordinates are continuous: pixel (0, 0) spans 0 to 1 on both axes."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from nextlabel_model.frames import Size

cv2.setNumThreads(0)  # torch has the cores


def scaled(size: Size, scale: float) -> Size:
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def resize(pixels: NDArray[Any], size: Size) -> NDArray[Any]:
    if pixels.shape[:2] == size:
        return pixels
    shrinks = size[0] * size[1] < pixels.shape[0] * pixels.shape[1]
    how = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(pixels, size[::-1], interpolation=how))


def warp_pixels(
    pixels: NDArray[Any], matrix: NDArray[np.float64], size: Size, how: int, fill: float
) -> NDArray[Any]:
    """A window of `size`, onto which the (2, 3) matrix takes x, y and 1."""
    # OpenCV is shown only the part that the window needs, so that its 32-bit places stay exact.
    corners = np.array([[0, 0], [size[1], 0], [0, size[0]], size[::-1]]) - matrix[:, 2]
    corners = corners @ np.linalg.inv(matrix[:, :2]).T
    last = np.array(pixels.shape[1::-1]) - 1
    left, top = start = (corners.min(0) - 2).clip(0, last).astype(int)
    right, bottom = (corners.max(0) + 2).clip(start, last).astype(int) + 1
    # It also counts from the centre of the first pixel.
    shift = matrix[:, 2] + matrix[:, :2] @ (start + 0.5) - 0.5
    return cv2.warpAffine(
        pixels[top:bottom, left:right],
        np.column_stack([matrix[:, :2], shift]),
        size[::-1],
        flags=how,
        borderValue=(fill,) * 3,
    )
