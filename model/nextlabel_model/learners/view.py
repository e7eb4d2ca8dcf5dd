"""The scale at which the fine-tuned model sees images, and the size of its training crops."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nextlabel_model.frames import Example, Size
from nextlabel_model.resampling import scaled
from nextlabel_model.tasks import Located, Task

STRIDE = 32  # of the encoder, which crops and tiles are multiples of
SMALLEST_CROP, UNSHRUNK_SIDE = 128, 110
MAX_ZOOM = 2
PATCH = 14
THIN, LONG = 3.5, 100  # pixels


@dataclass(frozen=True)
class View:
    crop_height: int
    crop_width: int
    scale: float | None = None
    """None where the whole image is squeezed into the crop."""
    shorter_side: float | None = None
    """Where objects grow with their image, as in photos, the side for which `scale` holds."""
    upright: bool = True
    """Whether up differs from down, so that training must not turn images over."""
    thin: bool = False
    """Whether the objects are lines, of which every pixel counts."""

    @property
    def crop(self) -> Size:
        return self.crop_height, self.crop_width

    def scale_of(self, size: Size) -> float:
        return (self.scale or 1) * (self.shorter_side / min(size) if self.shorter_side else 1)

    def size_of(self, size: Size) -> Size:
        return scaled(size, self.scale_of(size)) if self.scale else self.crop


def choose_view(task: Task, sample: Sequence[Example], largest_crop: int, detail: float) -> View:
    """As coarse as the thinnest class allows, and as wide as the longest objects need.

    On a few cores, what a run learns is set by how many objects it gets to see. Where there is
    time to spare, `detail` enlarges the scale.
    """
    sizes = np.array([example.frame.size for example in sample])
    usual = np.median(sizes, 0)
    if not isinstance(task, Located):
        side = math.sqrt(usual.prod())
        height, width = (usual * np.clip(side, 96, 1.5 * largest_crop) / side).clip(
            0, 3 * largest_crop
        )
        return View(_rounded(height), _rounded(width))

    rng, rows, heights = np.random.default_rng(0), [], []
    for example in sample:
        truth = example.truth()
        rows += [(*extent, min(example.frame.size)) for extent in task.extents(truth)]
        heights += [
            (index, points[:, 1].mean() / example.frame.size[0])
            for index, points in task.anchors(truth, rng).items()
        ]
    if not rows:
        return View(SMALLEST_CROP, SMALLEST_CROP, 1.0)
    channel, thickness, length, shorter = np.array(rows).T
    if _are_lines(task, thickness, length):  # a pen is as thin on a wide scan as on a narrow one
        upright = _keeps_to_one_height(np.array(heights))
        height, width = (_rounded(min(largest_crop, whole)) for whole in usual)
        return View(height, width, 1.0, None, upright, thin=True)
    relative = np.log(length / shorter).std() < 0.8 * np.log(length).std()
    if relative:
        thickness, length = np.stack([thickness, length]) * usual.min() / shorter
    classes = [channel == index for index in np.unique(channel)]
    scale = task.thinnest / min(np.quantile(thickness[own], 0.4) for own in classes)
    # However thick its objects are, a larger image keeps more pixels. Only boxes gain from
    # enlarging: their cells are several pixels wide.
    scale = detail * max(scale, math.sqrt(UNSHRUNK_SIDE / math.sqrt(usual.prod())))
    scale = min(scale, MAX_ZOOM if task.stride > 1 else 1)
    scale = 2 ** (round(2 * math.log2(scale)) / 2)  # in steps, so that warm starts mostly keep it
    longest = max(np.median(length[own]) for own in classes) * scale
    side = min(max(1.2 * longest, SMALLEST_CROP), largest_crop)
    height, width = (_rounded(min(side, whole)) for whole in usual * scale)
    shorter_side = float(usual.min()) if relative else None
    return View(height, width, scale, shorter_side, _keeps_to_one_height(np.array(heights)))


def finest_patch(task: Task, sample: Sequence[Example]) -> float:
    """The most pixels a side that a scout's patch may stand for, or 0 for any.

    A thin line must still be a pixel wide in what the backbone sees.
    """
    extents = (
        [one for e in sample for one in task.extents(e.truth())]
        if isinstance(task, Located)
        else []
    )
    _, thickness, length = np.array(extents).reshape(-1, 3).T
    if not extents or not _are_lines(task, thickness, length):
        return 0
    return float(round(PATCH * max(np.median(thickness), 1.5)))


def _are_lines(task: Task, thickness: NDArray[np.float64], length: NDArray[np.float64]) -> bool:
    """Most of their length lies in pieces that are thin and long. The others may be dashes."""
    return bool(
        isinstance(task, Located)
        and task.stride == 1
        and length[thickness <= THIN].sum() > 0.7 * length.sum()
        and length[length >= LONG].sum() > 0.2 * length.sum()
    )


def _keeps_to_one_height(heights: NDArray[np.float64]) -> bool:
    """Whether some class, as the sky does, keeps to the top or the bottom of its images."""
    for index in np.unique(heights[:, 0]):
        own = heights[heights[:, 0] == index, 1]
        if len(own) >= 8 and max((own < 0.4).mean(), (own > 0.6).mean()) > 0.9:
            return True
    return False


def _rounded(side: float) -> int:
    return max(round(side / STRIDE), 2) * STRIDE
