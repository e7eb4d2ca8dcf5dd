"""Blurs, in operations that ONNX has too."""

from functools import reduce

import torch
from torch import Tensor
from torch.nn.functional import conv2d


def box_blur(grid: Tensor, side: int) -> Tensor:
    """Of (rows, columns, d), by sums of shifted copies: pooling takes five times as long."""
    for _ in range(2):
        wide = _mirrored(grid, side // 2, (0,))
        grid = reduce(torch.add, (wide[at : at + 1 - side or None] for at in range(side)))
        grid = grid.transpose(0, 1)
    return grid / side**2


def gaussian_blur(planes: Tensor, width: float) -> Tensor:
    """Of (planes, height, width)."""
    reach = round(4 * width)
    bell = (-((torch.arange(-reach, reach + 1) / width) ** 2) / 2).softmax(0)
    wide = _mirrored(planes, reach, (1, 2))[:, None]
    return conv2d(conv2d(wide, bell.view(1, 1, -1, 1)), bell.view(1, 1, 1, -1))[:, 0]


def _mirrored(values: Tensor, reach: int, axes: tuple[int, ...]) -> Tensor:
    """torch's own padding refuses to reach further than the image is long."""
    for axis in axes:
        places = torch.arange(values.shape[axis])
        last = places[-1].clamp(min=1)
        beyond = torch.arange(-reach, values.shape[axis] + reach).abs() % (2 * last)
        values = values.index_select(axis, torch.minimum(last - (beyond - last).abs(), places[-1]))
    return values
