"""What decades in a drawer, and a scanner, do to a grey page. Nothing here moves a pixel."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from nextlabel_model.frames import Bytes

WORDS = ("top sand", "shale", "check!", "casing shoe", "oil show", "DST 2", "rerun", "lime")
PAGE = 400 * 500  # pixels: marks are counted by the page


def worn(rng: np.random.Generator, page: Bytes) -> Bytes:
    height, width = page.shape
    pages = max(page.size / PAGE, 1)
    for _ in range(rng.poisson(0.8 * pages)):
        _handwriting(rng, page)
    if rng.random() < 0.3:  # the other side shows through
        behind = cv2.blur(np.roll(page[:, ::-1], rng.integers(height), 0), (3, 3))
        page = _darkened(
            page,
            cv2.convertScaleAbs(behind, alpha=(a := rng.uniform(0.1, 0.3)), beta=255 * (1 - a)),
        )
    if rng.random() < 0.5:  # fading
        left = _cloud(rng, page, 160, rng.uniform(0.5, 0.85), 0.2, lowest=0.3)
        page = ~_darkened(~page, left)
    if rng.random() < 0.5:  # stains
        page = _darkened(page, _cloud(rng, page, int(rng.integers(20, 90)), 1.1, 0.25, lowest=0.5))
    for _ in range(rng.poisson(0.4 * pages)):  # folds
        top, ends = rng.integers(height), np.array([[0, 0], [width, rng.integers(-12, 13)]])
        for below, tone in enumerate((int(rng.integers(90, 200)), 250)):
            line = (ends + np.array([0, top + 2 * below])).astype(np.int32)
            cv2.polylines(page, [line], False, (tone,), int(rng.integers(1, 3)), cv2.LINE_AA)
    page = np.asarray(cv2.GaussianBlur(page, (3, 3), rng.uniform(0.3, 0.8)), np.uint8)
    grain = rng.standard_normal((97, width), np.float32) * rng.uniform(1, 9)
    grain = (grain + rng.uniform(-45, 0)).astype(np.int8)[rng.integers(97, size=height)]
    page = np.asarray(cv2.add(page, grain, dtype=cv2.CV_8U), np.uint8)
    if rng.random() < 0.25:  # a fax
        paper = cv2.blur(page, (31, 31))
        page = (cv2.subtract(paper, page) < rng.uniform(12, 35)).view(np.uint8) * np.uint8(255)
    return page


def _darkened(page: Bytes, filter: NDArray[Any]) -> Bytes:
    return np.asarray(cv2.multiply(page, filter, scale=1 / 255), np.uint8)


def _cloud(
    rng: np.random.Generator, page: Bytes, cell: int, mean: float, spread: float, lowest: float
) -> Bytes:
    coarse = rng.normal(mean, spread, np.array(page.shape) // cell + 2).clip(lowest, 1)
    coarse = (255 * coarse).astype(np.uint8)
    return np.asarray(cv2.resize(coarse, page.shape[::-1], interpolation=cv2.INTER_CUBIC), np.uint8)


def _handwriting(rng: np.random.Generator, page: Bytes) -> None:
    x, y = (int(rng.integers(side)) for side in page.shape[::-1])
    pen: dict[str, Any] = {"color": (int(rng.integers(20, 140)),), "lineType": cv2.LINE_AA}
    pen["thickness"] = int(rng.integers(1, 3))
    if rng.random() < 0.5:
        word, font = str(rng.choice(WORDS)), cv2.FONT_HERSHEY_SCRIPT_SIMPLEX
        cv2.putText(page, word, (x - 40, y), font, rng.uniform(0.5, 1.1), **pen)
    else:
        turn = np.arange(rng.integers(40, 160)) * 0.35
        loops = rng.uniform(3, 9) * np.stack(
            [np.cos(turn), np.sin(turn * rng.uniform(0.9, 1.3))], 1
        )
        points = (x, y) + loops + turn[:, None] * (rng.uniform(1, 3), rng.normal(0, 0.3))
        cv2.polylines(page, [(16 * points).astype(np.int32)], False, shift=4, **pen)
