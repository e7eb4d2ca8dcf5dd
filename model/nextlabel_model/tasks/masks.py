"""Semantic masks.

A truth is a (height, width) byte array: 0 for background, i + 1 for `classes[i]`, and `IGNORE`.
An output is (2, height, width): the likeliest class other than background, and its probability
in 256ths.
"""

import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from nextlabel_model.frames import Bytes, Floats, Size
from nextlabel_model.resampling import warp_pixels
from nextlabel_model.tasks import tallies
from nextlabel_model.tasks.losses import share_loss
from nextlabel_model.tasks.task import Extent, Located, Objection
from nextlabel_model.tiling import Tile, cut_tiles

if TYPE_CHECKING:
    from torch import Tensor

IGNORE = 255
FAINTEST = tallies.LOWEST / tallies.LEVELS  # no threshold admits a class that stays below it
SMOOTH_PIXELS = 1 << 19  # borders between classes are interpolated up to this size of image
SPECK = 5e-4  # of an image: a patch of this size is half an objection


class MaskProposal(NamedTuple):
    mask: Bytes
    level: Bytes
    """Each pixel's probability, in 256ths."""


class Masks(Located):
    name, metric = "masks", "IoU"
    cells, stride, thinnest, turns = 4, 1, 2.5, True

    def present(self, truth: Bytes) -> frozenset[int]:
        return frozenset((np.flatnonzero(self._areas(truth)) + 1).tolist())

    def _areas(self, truth: Bytes) -> NDArray[np.intp]:
        counts = Image.fromarray(truth).histogram() if truth.max() else [0] * 256
        return np.array(counts[1 : self.channels])

    def outlines(self, truth: Bytes) -> dict[int, bytes]:
        return {
            index: hashlib.sha256(np.packbits(truth == index).tobytes()).digest()
            for index in self.present(truth)
        }

    def extents(self, truth: Bytes) -> list[Extent]:
        extents = []
        for index in self.present(truth):
            inside = (truth == index).view(np.uint8)
            rims, [links] = cv2.findContours(inside, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
            # Curves that cross enclose holes, which are no part of their thickness.
            holes, outer = links[:, 3] >= 0, np.arange(len(rims))
            owner = np.where(holes, links[:, 3], outer)
            area = np.bincount(owner, np.where(holes, -1, 1) * list(map(cv2.contourArea, rims)))
            edge = np.bincount(owner, [cv2.arcLength(rim, True) for rim in rims])
            for at in outer[~holes].tolist():
                # A contour runs through the centres of the outer pixels, half a pixel inside.
                if (length := max(cv2.boundingRect(rims[at])[2:])) > 3:
                    extents.append(Extent(index, 2 * area[at] / (edge[at] + 1) + 1, length))
        return extents

    def anchors(self, truth: Bytes, rng: np.random.Generator) -> dict[int, NDArray[Any]]:
        anchors = {}
        for index in sorted(self.present(truth)):
            y, x = np.divmod(rng.choice(np.flatnonzero(truth == index), 64), truth.shape[1])
            anchors[index] = np.stack([x, y], 1) + 0.5
        return anchors

    def warp(self, truth: Bytes, matrix: NDArray[np.float64], size: Size) -> Bytes:
        return warp_pixels(truth, matrix, size, cv2.INTER_NEAREST, IGNORE)

    def target(self, truth: Bytes, size: Size) -> Floats:
        """Each class's share of each cell. Ignored pixels belong to no channel."""
        if truth.shape == size:
            channels = np.arange(self.channels, dtype=np.uint8)[:, None, None]
            return np.equal(truth, channels).astype(np.float32)
        target = np.zeros((self.channels, *size), np.float32)
        for index in self.present(truth):
            share = _shares(truth == index, size)
            # However small an object is beside a cell, its fullest cell counts as full.
            target[index] = share / share.max()
        target[0] = np.minimum(_shares(truth == 0, size), (1 - target.sum(0)).clip(0))
        target /= np.maximum(target.sum(0), 1)
        return target

    def loss(self, logits: "Tensor", target: "Tensor") -> "Tensor":
        return share_loss(logits, target, power=1, nudge=0.2)

    def output(self, probabilities: Floats, size: Size) -> Bytes:
        shrink = min(1, math.sqrt(SMOOTH_PIXELS / math.prod(size)))
        rows, columns = (
            max(round(side * shrink), min(cells, side))
            for side, cells in zip(size, probabilities.shape[1:], strict=True)
        )
        best, level = np.ones((rows, columns), np.uint8), np.zeros((rows, columns), np.uint8)
        output = np.zeros((2, *size), np.uint8)
        output[0] = 1
        seen = np.flatnonzero(probabilities[1:].max((1, 2)) >= FAINTEST) + 1
        if not len(seen):
            return output
        for index in seen.tolist():
            own = cv2.resize((probabilities[index] * 255.99).astype(np.uint8), (columns, rows))
            np.putmask(best, own > level, index)
            np.maximum(level, own, out=level)
        cv2.resize(best, size[::-1], output[0], interpolation=cv2.INTER_NEAREST_EXACT)
        cv2.resize(level, size[::-1], output[1])
        return output

    def join(self, parts: Iterable[tuple[Tile, Bytes]], size: Size) -> Bytes:
        whole = np.empty((2, *size), np.uint8)
        for tile, part in parts:
            whole[:, *tile.own] = part[:, *tile.own_in_seen]
        return whole

    def propose(self, output: Bytes, thresholds: Sequence[float]) -> MaskProposal:
        best, level = output
        needed = np.zeros(256, np.uint8)
        needed[1 : self.channels] = np.ceil(np.multiply(thresholds, 256)).clip(1, 255)
        return MaskProposal(best * (level >= cv2.LUT(best, needed)), level)

    def accept(self, proposal: MaskProposal) -> Bytes:
        return proposal.mask

    def certain(self, truth: Bytes) -> MaskProposal:
        return MaskProposal(truth * (truth != IGNORE), np.full_like(truth, 255))

    def tally(self, output: Bytes, truth: Bytes) -> tallies.Tally:
        tally = np.zeros((len(self.classes), 2, tallies.LEVELS), np.int64)
        for tile in cut_tiles((len(truth), truth.shape[1]), 2048, 0):
            (best, level), true = output[:, *tile.own], truth[tile.own]
            drawn = (level >= round(FAINTEST * 256)) & (true != IGNORE)
            areas = self._areas(true)
            right = best[drawn] == true[drawn]
            tally += tallies.count(best[drawn] - 1, level[drawn] / np.float32(256), right, areas)
        return tally

    def overlap(self, first: Bytes, second: Bytes) -> NDArray[np.float64]:
        known = (first != IGNORE) & (second != IGNORE)
        shared = self._areas(first * (first == second))
        either = self._areas(first * known) + self._areas(second * known) - shared
        return np.stack([shared, either], 1, dtype=np.float64)

    def objections(self, output: Bytes, truth: Bytes) -> Iterator[Objection]:
        step = math.ceil(math.sqrt(truth.size / SMOOTH_PIXELS))
        (best, level), true = output[:, ::step, ::step], truth[::step, ::step]
        seen = (level >= FAINTEST * 256) & (true != IGNORE)
        pairs = best[seen].astype(np.intp) * self.channels + true[seen]
        belief = (level[seen] / 255) ** 2
        # By the class that the model sees, and then by the one that is drawn.
        weight = np.bincount(pairs, belief, self.channels**2).reshape(self.channels, -1)
        areas = self._areas(true)
        for channel, area in enumerate(areas.tolist(), 1):
            right, lacking = weight[channel, channel], weight[channel, 0]
            other = weight[channel, 1:].sum() - right
            scale = weight[channel].sum() + area + SPECK * true.size
            yield Objection("missing", channel, lacking / scale)
            yield Objection("confused", channel, other / scale)
            if area:
                yield Objection("unfounded", channel, 1 - math.sqrt(right / area))

    def score(self, tally: tallies.Tally, thresholds: Sequence[float]) -> float:
        """IoU over all pixels, averaged over the classes that the truth holds."""
        return tallies.mean(tallies.overlap_at(tally, thresholds))


def _shares(inside: NDArray[np.bool_], size: Size) -> Floats:
    sums: NDArray[Any] = inside.view(np.uint8)
    for axis, cells in enumerate(size):
        starts = np.arange(cells) * inside.shape[axis] // cells
        lengths = np.diff(starts, append=inside.shape[axis]).clip(1)
        sums = np.add.reduceat(sums, starts, axis=axis, dtype=np.float32)
        sums = sums / np.expand_dims(lengths, 1 - axis)
    return sums.astype(np.float32)
