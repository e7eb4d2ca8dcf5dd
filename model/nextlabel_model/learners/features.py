"""Frozen patch features, computed once per image and kept on disk."""

import hashlib
import io
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from numpy.typing import NDArray
from PIL import Image

from nextlabel_model.device import Device
from nextlabel_model.files import write_whole
from nextlabel_model.frames import Bytes, Floats, Frame
from nextlabel_model.learners.learner import TrainingError

BACKBONE = "vit_small_patch14_reg4_dinov2.lvd142m"
LAYERS = (5, 11)
PATCH = 14
PATCHES = 640  # per image; at a byte per dimension, 80 KB
DIMENSIONS = 128
STEPS_PER_UNIT = 12  # bytes hold unit-variance features out to ten standard deviations


@dataclass(frozen=True, eq=False)
class Projection:
    """A project's own PCA, from the backbone's width down to `DIMENSIONS`."""

    mean: Floats
    matrix: Floats

    @cached_property
    def key(self) -> str:
        recipe = f"{BACKBONE} {LAYERS} {PATCHES}".encode()
        return hashlib.sha256(recipe + self.mean.tobytes() + self.matrix.tobytes()).hexdigest()[:16]

    def weights(self) -> dict[str, NDArray[Any]]:
        return {"projection.mean": self.mean, "projection.matrix": self.matrix}

    @classmethod
    def restore(cls, weights: Mapping[str, NDArray[Any]]) -> "Projection":
        return cls(weights["projection.mean"], weights["projection.matrix"])

    @classmethod
    def fit(cls, raw_grids: Iterable[Floats]) -> "Projection":
        patches = torch.cat([torch.from_numpy(grid).flatten(0, 1) for grid in raw_grids])
        mean = patches.mean(0)
        layers = (patches - mean).unflatten(1, (len(LAYERS), -1))
        scale = layers.square().mean((0, 2), keepdim=True).sqrt().clamp(min=0.05)
        centred = (layers / scale).flatten(1)
        variance, axes = torch.linalg.eigh(centred.T @ centred / len(centred))
        # The floor keeps a blank or tiny sample from blowing up directions that it never saw.
        variance, axes = variance[-DIMENSIONS:].clamp(min=0.05), axes[:, -DIMENSIONS:]
        # Half whitening: full whitening drowns a defect in noise, and none lets lighting rule.
        matrix = axes / variance**0.25 / variance.sqrt().mean().sqrt()
        matrix = matrix / scale.expand(1, -1, layers.shape[2]).reshape(-1, 1)
        return cls(mean.numpy(), matrix.contiguous().numpy())


@dataclass(frozen=True)
class Features:
    """The cache: one memory-mapped file per projection and image content."""

    directory: Path
    device: Device

    def grid(self, frame: Frame, projection: Projection) -> Floats:
        """(rows, columns, DIMENSIONS), with about unit variance."""
        grid = self.cached(frame.key, projection)
        return self.add(frame.key, self.raw(frame.pixels()), projection) if grid is None else grid

    def cached(self, key: str, projection: Projection) -> Floats | None:
        try:
            return _unpack(np.load(self._path(key, projection), mmap_mode="r"))
        except (FileNotFoundError, ValueError, EOFError):  # missing or cut short
            return None

    def add(self, key: str, raw: Floats, projection: Projection) -> Floats:
        projected = torch.from_numpy(raw - projection.mean) @ torch.tensor(projection.matrix)
        packed = (projected * STEPS_PER_UNIT).round().clamp(-127, 127).to(torch.int8).numpy()
        file = io.BytesIO()
        np.save(file, packed)
        write_whole(self._path(key, projection), file.getvalue(), durable=False)
        return _unpack(packed)

    @torch.no_grad()
    def raw(self, pixels: Bytes) -> Floats:
        """The backbone's (rows, columns, width) features, at the image's own aspect ratio."""
        height, width = pixels.shape[:2]
        # Small images are enlarged, but a patch never stands for less than 8 pixels a side.
        cell = max(math.sqrt(height * width / PATCHES), 8)
        rows, columns = (min(max(round(side / cell), 1), PATCHES) for side in (height, width))
        resized = Image.fromarray(pixels).resize(
            (columns * PATCH, rows * PATCH), Image.Resampling.BILINEAR
        )
        backbone = _backbone(self.device)
        mean, std = (torch.tensor(backbone.pretrained_cfg[name]) for name in ("mean", "std"))
        batch = ((torch.from_numpy(np.array(resized)) / 255 - mean) / std).permute(2, 0, 1)[None]
        layers = backbone.forward_intermediates(
            batch.to(self.device.place, self.device.dtype),
            indices=LAYERS,
            norm=True,
            intermediates_only=True,
        )
        return torch.cat(layers, 1)[0].permute(1, 2, 0).float().cpu().numpy()

    def _path(self, key: str, projection: Projection) -> Path:
        return self.directory / projection.key / key[:2] / f"{key}.npy"


def _unpack(packed: NDArray[np.int8]) -> Floats:
    return np.asarray(packed, np.float32) / np.float32(STEPS_PER_UNIT)


@cache
def _backbone(device: Device) -> Any:
    try:
        network = timm.create_model(BACKBONE, pretrained=True, dynamic_img_size=True)
    except OSError as error:
        raise TrainingError(
            f"The weights timm/{BACKBONE} could not be downloaded ({type(error).__name__}). "
            "Let this machine reach huggingface.co once, or point HF_HOME at a copy of its cache."
        ) from error
    return network.eval().to(device.place, device.dtype)
