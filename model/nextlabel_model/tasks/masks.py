"""Semantic masks.

A truth is a (height, width) byte array: 0 for background, i + 1 for `classes[i]`, and `IGNORE`.
An output is (2, height, width): the likeliest class other than background, and its probability
in 255ths.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from nextlabel_model.acquisition.scores import entropy
from nextlabel_model.frames import Bytes, Floats, Size

if TYPE_CHECKING:
    from torch import Tensor

IGNORE = 255
LOWEST, HIGHEST = 25, 243  # thresholds, in 255ths: beyond them a few images fit only noise


@dataclass(frozen=True)
class MaskProposal:
    mask: Bytes
    confidence: dict[int, float]
    """For each class drawn, the mean probability of its pixels."""


@dataclass(frozen=True)
class Masks:
    classes: tuple[str, ...]
    name = "masks"
    metric = "IoU"

    @property
    def channels(self) -> int:
        return len(self.classes) + 1

    def present(self, truth: Bytes) -> frozenset[int]:
        counts = Image.fromarray(truth).histogram()
        return frozenset(index for index in range(1, self.channels) if counts[index])

    def fingerprint(self, truth: Bytes) -> bytes:
        drawn = [(self.classes[index - 1], index) for index in self.present(truth)]
        return b"".join(
            repr(name).encode() + np.packbits(truth == index).tobytes()
            for name, index in [*sorted(drawn), ("", IGNORE)]
        )

    def anchors(self, truth: Bytes, rng: np.random.Generator) -> dict[int, NDArray[np.intp]]:
        return {
            index: np.stack(
                np.divmod(rng.choice(np.flatnonzero(truth == index), 256), truth.shape[1]), axis=1
            )
            for index in sorted(self.present(truth))
        }

    def crop(self, truth: Bytes, rows: slice, columns: slice) -> Bytes:
        return truth[rows, columns]

    def target(self, truth: Bytes, size: Size) -> Floats:
        """Each class's share of each cell. Ignored pixels belong to no channel."""
        target = np.zeros((self.channels, *size), np.float32)
        for index in self.present(truth):
            share = _shares(truth == index, size)
            # However small an object is beside a cell, its fullest cell counts as full.
            target[index] = share / share.max()
        target[0] = np.minimum(_shares(truth == 0, size), (1 - target.sum(0)).clip(0))
        target /= np.maximum(target.sum(0), 1)
        return target

    def loss(self, logits: "Tensor", target: "Tensor") -> "Tensor":
        """Cross-entropy, plus Dice over the whole batch so that small objects weigh."""
        known = target.sum(1, keepdim=True)
        log_p = logits.log_softmax(1)
        cross_entropy = -(target * log_p).sum() / known.sum().clamp(min=1)
        p, axes = log_p.exp() * known, (0, 2, 3)
        dice = (2 * (p * target).sum(axes) + 1) / ((p + target).sum(axes) + 1)
        seen = target.sum(axes)[1:] > 0
        loss: Tensor = cross_entropy + ((1 - dice[1:]) * seen).sum() / seen.sum().clamp(min=1)
        return loss

    def probabilities(self, logits: "Tensor") -> "Tensor":
        return logits.softmax(1)

    def doubt(self, probabilities: Floats) -> Floats:
        return entropy(probabilities)

    def output(self, probabilities: Floats, size: Size) -> Bytes:
        best = (probabilities[1:].argmax(0) + 1).astype(np.uint8)
        level = (probabilities[1:].max(0) * 255).round().astype(np.uint8)
        return np.stack(
            [
                np.asarray(Image.fromarray(best).resize(size[::-1], Image.Resampling.NEAREST)),
                np.asarray(Image.fromarray(level).resize(size[::-1], Image.Resampling.BILINEAR)),
            ]
        )

    def calibrate(self, pairs: Iterable[tuple[Bytes, Bytes]]) -> list[float]:
        counts = np.zeros(self.channels * 512, np.int64)
        areas = np.zeros(256, np.int64)
        for (best, level), truth in pairs:
            drawn = (level >= LOWEST) & (truth != IGNORE)
            right = best[drawn] == truth[drawn]
            cells = best[drawn].astype(np.int32) * 512 + right * 256 + level[drawn]
            counts += np.bincount(cells, minlength=len(counts))
            areas += Image.fromarray(truth).histogram()
        at_least = counts.reshape(-1, 2, 256)[..., ::-1].cumsum(-1)[..., ::-1]
        iou = at_least[:, 1] / np.maximum(at_least[:, 0] + areas[: self.channels, None], 1)
        levels = np.arange(LOWEST, HIGHEST + 1)
        # The slight pull towards one half settles ties, and classes with no evidence.
        merit = iou[1:, levels] - 0.03 * np.abs(levels / 255 - 0.5)
        return [float(level) / 255 for level in levels[merit.argmax(1)]]

    def propose(self, output: Bytes, thresholds: list[float]) -> MaskProposal:
        best, level = output
        needed = np.round(np.array([1, *thresholds]) * 255).astype(np.uint8)
        mask = best * (level >= needed[best])
        confidence = {i: float(level[mask == i].mean()) / 255 for i in sorted(self.present(mask))}
        return MaskProposal(mask, confidence)

    def tally(self, proposal: MaskProposal, truth: Bytes) -> NDArray[np.int64]:
        """(classes, 3): the pixels in both masks, in either, and in the truth."""
        tally = np.zeros((len(self.classes), 3), np.int64)
        for index in self.present(truth) | proposal.confidence.keys():
            drawn, true = (proposal.mask == index) & (truth != IGNORE), truth == index
            tally[index - 1] = [np.count_nonzero(m) for m in (drawn & true, drawn | true, true)]
        return tally

    def score(self, tally: NDArray[np.int64]) -> float:
        """IoU over all pixels, averaged over the classes that the truth holds."""
        both, either, _ = tally[tally[:, 2] > 0].T
        return float((both / either).mean()) if len(both) else 0.0


def _shares(inside: NDArray[np.bool_], size: Size) -> Floats:
    if inside.shape == size:
        return inside.astype(np.float32)
    shares = inside.view(np.uint8)
    for axis, cells in enumerate(size):
        starts = np.arange(cells) * inside.shape[axis] // cells
        lengths = np.diff(starts, append=inside.shape[axis]).clip(1)
        sums = np.add.reduceat(shares, starts, axis=axis, dtype=np.float32)
        shares = sums / np.expand_dims(lengths, 1 - axis)
    return shares.astype(np.float32)
