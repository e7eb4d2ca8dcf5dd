"""Upright boxes. A truth, an output and a proposal are each `Detections`.

Each cell says how near it is to the centre of an object of each class. Four more channels give
that object's box: its centre's offset from the cell, in half sides, and the logarithms of its
sides, in `USUAL_SIDE` cells. A target has a last channel for how much the box matters there.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import NDArray

from nextlabel_model.acquisition.scores import Score
from nextlabel_model.frames import Floats, Size
from nextlabel_model.tasks import tallies
from nextlabel_model.tasks.losses import share_loss
from nextlabel_model.tasks.task import Extent, Located, Objection
from nextlabel_model.tiling import Tile

if TYPE_CHECKING:
    from torch import Tensor

USUAL_SIDE = 6
SPREAD = 0.45  # of the bell on each object, in half sides
FAINTEST = 0.04
SAME_OBJECT = 0.4  # IoU
MAX_BOXES = 1000


@dataclass(frozen=True, eq=False)
class Detections:
    xyxy: Floats
    """(n, 4), in pixels."""
    channel: NDArray[np.intp]
    """i + 1 for `classes[i]`. In a truth, 0 marks what is neither an object nor background."""
    confidence: Floats
    size: Size = field(kw_only=True)
    """The image's."""

    @classmethod
    def of(cls, boxes: Iterable[tuple[Sequence[float], int]], size: Size) -> "Detections":
        """A truth, from corners and channels. It is cut to the image."""
        rows = np.array([[*xyxy, channel] for xyxy, channel in boxes], np.float32).reshape(-1, 5)
        xyxy = rows[:, :4].clip(0, _twice(*size[::-1]))
        made = cls(xyxy, rows[:, 4].astype(np.intp), np.ones(len(rows), np.float32), size=size)
        return made[(made.sides > 0).all(1)]

    def __getitem__(self, which: Any) -> "Detections":
        return Detections(
            self.xyxy[which], self.channel[which], self.confidence[which], size=self.size
        )

    def __len__(self) -> int:
        return len(self.channel)

    @property
    def sides(self) -> Floats:
        return self.xyxy[:, 2:] - self.xyxy[:, :2]

    @property
    def centres(self) -> Floats:
        return self.xyxy[:, :2] + self.sides / np.float32(2)


class Boxes(Located):
    name, metric = "boxes", "AP50"
    usual_threshold = 0.3  # a doubt about where its centre is lowers an object's peak
    cells, stride, thinnest, turns = 2, 8, 11, False

    @property
    def channels(self) -> int:
        return len(self.classes) + 5

    def present(self, truth: Detections) -> frozenset[int]:
        return frozenset(truth.channel.tolist()) - {0}

    def outlines(self, truth: Detections) -> dict[int, bytes]:
        return {
            index: np.unique(truth.xyxy[truth.channel == index].round(1), axis=0).tobytes()
            for index in self.present(truth)
        }

    def extents(self, truth: Detections) -> list[Extent]:
        boxes = zip(truth.channel.tolist(), truth.sides.tolist(), strict=True)
        return [Extent(index, min(sides), max(sides)) for index, sides in boxes if index]

    def anchors(self, truth: Detections, rng: np.random.Generator) -> dict[int, NDArray[Any]]:
        return {index: truth.centres[truth.channel == index] for index in self.present(truth)}

    def warp(self, truth: Detections, matrix: NDArray[np.float64], size: Size) -> Detections:
        corners = truth.xyxy.reshape(-1, 2, 2) @ matrix[:, :2].T + matrix[:, 2]
        whole = np.sort(corners, axis=1)
        cut = whole.clip(0, size[::-1])
        shown = np.ptp(cut, axis=1).prod(1) / np.ptp(whole, axis=1).prod(1)
        # A sliver of an object is neither that object nor background.
        channel = truth.channel * ((shown > 0.4) | (np.ptp(cut, axis=1) > 0.6 * min(size)).any(1))
        return Detections.of(zip(cut.reshape(-1, 4), channel, strict=True), size)

    def target(self, truth: Detections, size: Size) -> Floats:
        target = np.zeros((self.channels + 1, *size), np.float32)
        nearest, known = np.zeros(size, np.float32), np.ones(size, np.float32)
        zoom = np.divide(size, truth.size)[::-1]
        for centre, sides, index in zip(
            truth.centres * zoom, truth.sides * zoom, truth.channel, strict=True
        ):
            # However small an object is, it reaches the centre of some cell.
            reach = np.maximum(sides / 2, 0.75)
            start = np.ceil(centre - reach - 0.5).clip(0).astype(int)
            stop = np.floor(centre + reach + 0.5).clip(0, size[::-1]).astype(int)
            window = slice(start[1], stop[1]), slice(start[0], stop[0])
            if not index:
                known[window] = 0
                continue
            x, y = (centre[a] - np.arange(start[a], stop[a]) - 0.5 for a in (0, 1))
            bell = np.exp(-((x / reach[0]) ** 2 + (y[:, None] / reach[1]) ** 2) / (2 * SPREAD**2))
            bell /= bell.max()
            own = np.zeros((len(target), *bell.shape), np.float32)
            own[index], own[-5], own[-4] = bell, x / reach[0], y[:, None] / reach[1]
            own[-3:-1] = np.log(sides / USUAL_SIDE)[:, None, None]
            own[-1] = bell**2 / (bell**2).sum() ** 0.75  # large objects count a little more
            np.copyto(target[:, *window], own, where=bell > nearest[window])
            nearest[window] = np.maximum(nearest[window], bell)
        target[0] = (1 - nearest) * np.maximum(known, nearest > 0)
        return target

    def loss(self, logits: "Tensor", target: "Tensor") -> "Tensor":
        weight = target[:, -1]
        error = (logits[:, -4:] - target[:, -5:-1]).abs().sum(1)
        boxes = (error * weight).sum(1) / weight.sum(1).clamp(min=0.5)
        return share_loss(logits[:, :-4], target[:, :-5], power=2, nudge=0) + 0.5 * boxes.sum()

    def probabilities(self, logits: "Tensor") -> "Tensor":
        probabilities = logits.clone()
        probabilities[:, :-4] = logits[:, :-4].softmax(1)
        return probabilities

    def doubt(self, members: Floats, score: Score) -> Floats:
        """At the peaks alone: on the flank of every bell, however sure, the odds are even."""
        return score(members[:, :-4]) * _peaks(1 - members[:, 0].mean(0))

    def output(self, probabilities: Floats, size: Size) -> Detections:
        rows, columns = probabilities.shape[1:]
        sides = USUAL_SIDE * np.exp(probabilities[-2:].clip(-12, 6))
        cells = np.mgrid[:rows, :columns][::-1] + 0.5
        centres = cells + probabilities[-4:-2] * np.maximum(sides / 2, 0.75)
        corners = np.dstack([*(centres - sides / 2), *(centres + sides / 2)]).astype(np.float32)
        found = [np.zeros((0, 6), np.float32)]
        for index, plane in enumerate(probabilities[1:-4], 1):
            if (peaks := _peaks(plane) & (plane >= FAINTEST)).any():
                # The cells around a peak vote on its box.
                say = np.repeat(plane[..., None] ** 2, 4, 2)
                voted = cv2.blur(corners * say, (3, 3))[peaks] / cv2.blur(say, (3, 3))[peaks]
                found.append(np.column_stack([voted, np.full(len(voted), index), plane[peaks]]))
        table = np.concatenate(found, dtype=np.float32)
        limits = _twice(*size[::-1])
        xyxy = (table[:, :4] * limits / _twice(columns, rows)).clip(0, limits)
        return distinct(Detections(xyxy, table[:, 4].astype(np.intp), table[:, 5], size=size))

    def join(self, parts: Iterable[tuple[Tile, Detections]], size: Size) -> Detections:
        kept = []
        for tile, part in parts:
            rows, columns = tile.own_in_seen
            x, y = part.centres.T
            own = (columns.start <= x) & (x < columns.stop) & (rows.start <= y) & (y < rows.stop)
            shift = _twice(tile.seen[1].start, tile.seen[0].start)
            kept.append((part.xyxy[own] + shift, part.channel[own], part.confidence[own]))
        return distinct(Detections(*map(np.concatenate, zip(*kept, strict=True)), size=size))

    def propose(self, output: Detections, thresholds: Sequence[float]) -> Detections:
        sure = output[output.confidence >= np.take(thresholds, output.channel - 1)]
        # One object gets one box, even where two classes claim it.
        return sure[~np.triu(box_iou(sure.xyxy, sure.xyxy) > 0.7, 1).any(0)]

    def accept(self, proposal: Detections) -> Detections:
        return proposal

    def certain(self, truth: Detections) -> Detections:
        return truth[truth.channel > 0]

    def tally(self, output: Detections, truth: Detections) -> tallies.Tally:
        iou = box_iou(output.xyxy, truth.xyxy) * (output.channel[:, None] == truth.channel)
        right = np.zeros(len(output), np.bool_)
        for at in np.flatnonzero((iou >= 0.5).any(1)):
            if iou[at].max() >= 0.5:
                right[at], iou[:, iou[at].argmax()] = True, 0
        true = np.bincount(truth.channel, minlength=len(self.classes) + 1)[1:]
        return tallies.count(output.channel - 1, output.confidence, right, true)

    def overlap(self, first: Detections, second: Detections) -> NDArray[np.float64]:
        """A pair of boxes shares its IoU, so a box that is moved a little counts a little."""
        first, second = self.certain(first), self.certain(second)
        iou = box_iou(first.xyxy, second.xyxy) * (first.channel[:, None] == second.channel)
        counts = np.zeros((len(self.classes), 2))
        np.add.at(counts[:, 1], np.append(first.channel, second.channel) - 1, 1)
        for at in np.argsort(-iou.max(1, initial=0)):
            if (best := iou[at].max(initial=0)) > 0:
                counts[first.channel[at] - 1] += best, -1
                iou[:, iou[at].argmax()] = 0
        return counts

    def objections(self, output: Detections, truth: Detections) -> Iterator[Objection]:
        iou, same = box_iou(output.xyxy, truth.xyxy), output.channel[:, None] == truth.channel
        # No sharp edge at 0.5: small boxes often fall just short of it.
        fit = ((iou - 0.2) / 0.4).clip(0, 1) * (same | (truth.channel == 0))
        support = (output.confidence[:, None] * fit).max(0, initial=0)
        for channel, own in zip(truth.channel.tolist(), support.tolist(), strict=True):
            if channel:
                yield Objection("unfounded", channel, 1 - own)
        unmatched = output.confidence * (1 - fit.max(1, initial=0))
        for at in np.flatnonzero(unmatched):
            channel, strength = int(output.channel[at]), float(unmatched[at])
            if (other := (iou[at] >= 0.5) & ~same[at]).any():
                yield Objection("confused", channel, strength - support[other].max())
                continue
            yield Objection("missing", channel, strength)
            if (beside := same[at] & (iou[at] > 0)).any():
                own = support[beside].min()
                yield Objection("shifted", channel, strength * (1 - own) - own / 2)

    def score(self, tally: tallies.Tally, thresholds: Sequence[float]) -> float:
        return tallies.mean(tallies.average_precisions(tally))


def box_iou(first: Floats, second: Floats) -> Floats:
    """(n, m), for (n, 4) and (m, 4) corners."""
    low = np.maximum(first[:, None, :2], second[:, :2])
    shared = (np.minimum(first[:, None, 2:], second[:, 2:]) - low).clip(0).prod(-1)
    own, other = ((boxes[:, 2:] - boxes[:, :2]).prod(1) for boxes in (first, second))
    iou: Floats = shared / np.maximum(own[:, None] + other - shared, math.ulp(1))
    return iou


def _twice(x: float, y: float) -> Floats:
    return np.array([x, y, x, y], np.float32)


def _peaks(plane: Floats) -> NDArray[np.bool_]:
    return np.greater_equal(plane, cv2.dilate(plane, np.ones((3, 3), np.uint8)))


def distinct(found: Detections) -> Detections:
    """Surest first, without those that repeat a surer box of their class."""
    found = found[(found.sides >= 0.5).all(1)]
    found = found[np.argsort(-found.confidence, kind="stable")[:MAX_BOXES]]
    same = found.channel[:, None] == found.channel
    repeats = np.triu((box_iou(found.xyxy, found.xyxy) > SAME_OBJECT) & same, 1)
    kept = np.ones(len(found), np.bool_)
    for at in np.flatnonzero(repeats.any(1)):
        if kept[at]:
            kept &= ~repeats[at]
    return found[kept]
