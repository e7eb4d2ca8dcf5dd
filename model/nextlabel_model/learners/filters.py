"""Blurs of (planes, height, width) tensors, in operations that ONNX has too."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, conv2d


def box_blur(planes: Tensor, side: int) -> Tensor:
    wide = _mirrored(planes.permute(1, 2, 0), side // 2, (0, 1)).permute(2, 0, 1)[None]
    return avg_pool2d(avg_pool2d(wide, (side, 1), 1), (1, side), 1)[0]


def gaussian_blur(planes: Tensor, width: float) -> Tensor:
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
