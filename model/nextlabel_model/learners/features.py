"""Frozen features, computed once per image and kept on disk."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import timm
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save
from torch import Tensor

from nextlabel_model.capture import MEASURES, capture
from nextlabel_model.device import Device
from nextlabel_model.files import write_whole
from nextlabel_model.frames import Bytes, Floats, Frame
from nextlabel_model.learners.detail import CELLS, CUES, fine_detail
from nextlabel_model.learners.pretrained import pretrained
from nextlabel_model.learners.viewing import FEWEST, FINEST, MOST, in_patches

BACKBONE = "vit_small_patch14_reg4_dinov2.lvd142m"
LAYERS = (2, 5, 8, 11)  # the last knows what things are, and the first still show faint marks
DIMENSIONS, SUMMARY = 96, 2 * 384
PROJECTION_IMAGES = 12
STEPS_PER_UNIT = 12  # bytes hold unit-variance features out to ten standard deviations
RECIPE = f"{BACKBONE} {LAYERS} {FEWEST} {MOST} {FINEST} {MEASURES}"
_ARRAYS = ("mean", "matrix", "summary_mean")


class Reading(NamedTuple):
    """What the backbone makes of an image."""

    grid: Floats
    """(rows, columns, d)"""
    summary: Floats
    """The last layer's class token, and the mean of its patches."""
    detail: Floats
    """See `fine_detail`."""
    capture: Floats

    def tensors(self) -> "Seen":
        return Seen(*map(torch.from_numpy, self[:3]))


class Seen(NamedTuple):
    """What the heads take of a reading."""

    grid: Tensor
    summary: Tensor
    detail: Tensor


@dataclass(frozen=True, eq=False)
class Projection:
    """A project's own PCA, from the backbone's width down to `DIMENSIONS`."""

    mean: Floats
    matrix: Floats
    summary_mean: Floats
    finest: float = 0
    """See `in_patches`."""

    @cached_property
    def key(self) -> str:
        made = RECIPE.encode() + self.mean.tobytes() + self.matrix.tobytes()
        made += b"%g" % self.finest if self.finest else b""
        return hashlib.sha256(made).hexdigest()[:16]

    def apply(self, grid: Tensor, summary: Tensor) -> tuple[Tensor, Tensor]:
        mean, matrix, usual = map(torch.tensor, (self.mean, self.matrix, self.summary_mean))
        return (grid - mean) @ matrix, summary - usual

    def weights(self) -> dict[str, NDArray[Any]]:
        return {f"projection.{name}": getattr(self, name) for name in _ARRAYS} | (
            {"projection.finest": np.array([self.finest])} if self.finest else {}
        )

    @classmethod
    def restore(cls, weights: Mapping[str, NDArray[Any]]) -> "Projection":
        mean, matrix, summary_mean = (weights[f"projection.{name}"] for name in _ARRAYS)
        return cls(mean, matrix, summary_mean, float(weights.get("projection.finest", [0])[0]))

    @classmethod
    def fit(cls, raw: Iterable[Reading]) -> "Projection":
        grids, summaries, *_ = zip(*raw, strict=True)
        patches = torch.cat([torch.from_numpy(grid).flatten(0, 1) for grid in grids])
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
        return cls(mean.numpy(), matrix.contiguous().numpy(), np.mean(summaries, 0))


@dataclass(frozen=True)
class Features:
    """The cache: one file per projection and image content. With no directory, nothing is kept."""

    directory: Path | None
    device: Device
    weights_folder: Path | None = None

    def read(self, frame: Frame, projection: Projection) -> Reading:
        """Its grid has `DIMENSIONS` dimensions, of about unit variance."""
        return self.cached(frame.key, projection) or self._read_anew(frame, projection)

    def fit_projection(self, frames: Iterable[Frame], finest: float = 0) -> Projection | None:
        """On the first few frames, if there are any. Their features are then kept."""
        sample, tiled = dict[str, Reading](), []
        for frame in islice(frames, PROJECTION_IMAGES):
            pixels = frame.pixels()
            tiles = [tile for tile, *_ in in_patches(pixels, finest)]
            sample[frame.key] = self.raw(pixels[*tiles[len(sample) * 7 % len(tiles)].seen])
            tiled += [frame] * (len(tiles) > 1)
        if not sample:
            return None
        projection = replace(Projection.fit(sample.values()), finest=finest)
        for key in sample.keys() - {frame.key for frame in tiled}:
            self.add(key, sample[key], projection)
        for frame in tiled:
            self._read_anew(frame, projection)
        return projection

    def cached(self, key: str, projection: Projection) -> Reading | None:
        path = self._path(key, projection)
        try:
            return _unpack(load_file(path)) if path else None
        except (FileNotFoundError, SafetensorError):  # missing or cut short
            return None

    def holds(self, key: str, projection: Projection) -> bool:
        path = self._path(key, projection)
        return path is not None and path.exists()

    def cached_grid(self, key: str, projection: Projection) -> Floats | None:
        known = self.cached(key, projection)
        return known and known.grid

    def add(self, key: str, raw: Reading, projection: Projection) -> Reading:
        grid, summary = projection.apply(*raw.tensors()[:2])
        return self.keep(key, raw._replace(grid=grid.numpy(), summary=summary.numpy()), projection)

    def raw(self, pixels: Bytes) -> Reading:
        """At the backbone's own width, as one tile."""
        [(*_, shown)] = in_patches(pixels)
        grid, summary, detail = (part.numpy() for part in self._see(shown))
        return Reading(grid, summary, detail, capture(pixels))

    @torch.no_grad()
    def _see(self, shown: Bytes) -> Seen:
        return Seen(*(part.cpu() for part in self.backbone()(torch.tensor(shown))))

    def _read_anew(self, frame: Frame, projection: Projection) -> Reading:
        pixels, tiles, summaries = frame.pixels(), [], []
        for _, patches, shown in in_patches(pixels, projection.finest):
            grid, summary, detail = self._see(shown)
            grid, summary = projection.apply(grid, summary)
            tiles.append((patches.own, grid.numpy(), detail.unflatten(2, grid.shape[:2]).numpy()))
            summaries.append(summary.numpy())
        size = [span.stop for span in tiles[-1][0]]
        grids = np.empty((*size, DIMENSIONS), np.float32)
        details = np.empty((CUES, CELLS**2, *size), np.float32)
        for place, *own in tiles:
            grids[place], details[:, :, *place] = own
        whole = grids, np.mean(summaries, 0), details.reshape(CUES, CELLS**2, -1), capture(pixels)
        return self.keep(frame.key, Reading(*whole), projection)

    def keep(self, key: str, reading: Reading, projection: Projection) -> Reading:
        packed: dict[str, NDArray[Any]] = {
            "grid": _pack(reading.grid),
            "detail": _pack(reading.detail),
            "summary": reading.summary.astype(np.float16),
            "capture": reading.capture,
        }
        if path := self._path(key, projection):
            write_whole(path, save(packed), durable=False)
        return _unpack(packed)

    def backbone(self) -> "Backbone":
        return _backbone(self.device, self.weights_folder)

    def _path(self, key: str, projection: Projection) -> Path | None:
        return self.directory and self.directory / projection.key / key[:2] / f"{key}.safetensors"


def _pack(values: Floats) -> NDArray[np.int8]:
    return (values * STEPS_PER_UNIT).round().clip(-127, 127).astype(np.int8, order="C")


def _unpack(packed: Mapping[str, NDArray[Any]]) -> Reading:
    grid, detail = (packed[part] * np.float32(1 / STEPS_PER_UNIT) for part in ("grid", "detail"))
    return Reading(grid, packed["summary"].astype(np.float32), detail, packed["capture"])


class Backbone(torch.nn.Module):
    def __init__(self, device: Device, folder: Path | None) -> None:
        super().__init__()
        with pretrained(BACKBONE, folder) as options:
            network: Any = timm.create_model(
                BACKBONE, pretrained=True, dynamic_img_size=True, **options
            )
        # On a CPU, torch's fused attention gains nothing from bf16, and takes 2.5 times as long.
        if device.place.type == "cpu" and device.dtype == torch.bfloat16:
            for block in network.blocks:
                block.attn.fused_attn = False
        self.network: Any = network
        self._device = device
        self.eval().to(device.place, device.dtype)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A reading's grid, summary and detail, of an image that is `in_patches`."""
        mean, std = (torch.tensor(self.network.pretrained_cfg[name]) for name in ("mean", "std"))
        batch = ((image.float() / 255 - mean) / std).permute(2, 0, 1)[None]
        layers = self.network.forward_intermediates(
            batch.to(self._device.place, self._device.dtype),
            indices=LAYERS,
            norm=True,
            intermediates_only=True,
            return_prefix_tokens=True,
        )
        grid = torch.cat([patches for patches, _ in layers], 1)[0].permute(1, 2, 0).float()
        patches, tokens = layers[-1]
        summary = torch.cat([tokens[0, 0].float(), patches[0].float().mean((1, 2))])
        return grid, summary, fine_detail(image)


_backbone = cache(Backbone)
