"""From a committee's opinions of an image, and its novelty, to what a batch rule needs of it."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from nextlabel_model.acquisition import novelty, unusable
from nextlabel_model.acquisition.looks import Looks, likeness
from nextlabel_model.acquisition.novelty import Familiar
from nextlabel_model.acquisition.scores import SCORES, pool_doubt
from nextlabel_model.acquisition.shortlist import Doubt
from nextlabel_model.acquisition.strategy import Strategy
from nextlabel_model.errors import ImageError
from nextlabel_model.frames import Example, Floats, Frame
from nextlabel_model.learners.committee import Committee
from nextlabel_model.learners.features import DIMENSIONS, Features, Projection, Reading
from nextlabel_model.learners.weakness import Weak, Weakness
from nextlabel_model.tasks import Located, Task

LOOKS = 6
FOUND = 0.15  # the chance of an object at which the committee has seen something
COPY_WIDTH = 0.05  # in cosine
LATEST = 512  # the labels that picks are kept away from


class Aside(NamedTuple):
    """Answered frames that train nothing."""

    waiting: Sequence[Frame] = ()
    """For a second person. They count as covered already."""
    flagged: Sequence[Frame] = ()
    """As unusable."""


class Doubter:
    def __init__(
        self, task: Task, strategy: Strategy, features: Features, projection: Projection, seed: int
    ) -> None:
        self._task, self._strategy, self._seed = task, strategy, seed
        self._features, self._projection = features, projection
        self._familiar: Familiar | None = None
        self._committee: Committee | Weakness | None = None
        self._unusable: unusable.Unusable | None = None
        self._sampled = 0
        self._rarity = np.ones(len(task.classes), np.float32)
        self.labelled: list[Frame] = []
        self.labelled_looks = np.zeros((0, DIMENSIONS), np.float32)

    def familiarise(self, frames: Mapping[str, Frame]) -> bool:
        """Sample what is ordinary, while the pool has more to offer. Returns whether it did."""
        wanted = min(novelty.IMAGES, len(frames))
        if self._strategy.rule != "coverage" or self._sampled >= wanted:
            return False
        images = {}
        for key in sorted(frames, key=self.luck)[:wanted]:
            with suppress(ImageError):
                images[key] = _patches(self._features.read(frames[key], self._projection).grid)
        if images:
            self._familiar = Familiar(images, np.random.default_rng(self._seed))
            self._sampled = wanted
        return bool(images)

    def follow(
        self, committee: Committee | Weakness | None, examples: Sequence[Example], aside: Aside
    ) -> None:
        """From now on, measure by this committee and beside these answers."""
        seen = np.full(len(self._task.classes) + 1, 2, np.float32)
        for example in examples:
            seen[list(example.present)] += 1
        self._committee, self._rarity = committee, seen[1:].min() / seen[1:]
        self.labelled, looks = [], [self.labelled_looks[:0]]
        self.labelled_looks, met = looks[0], {}
        usable, self._unusable = [], None
        for frame, reading in self._read([*(e.frame for e in examples), *aside.waiting]):
            self.labelled.append(frame)
            usable.append(reading.capture)
            if self._familiar:
                met[frame.key] = self._familiar.oddest(frame.key, _patches(reading.grid))[0]
                looks.append(self._measure(frame, reading).doubted.vectors)
        flagged = [reading.capture for _, reading in self._read(aside.flagged)]
        if flagged and len(usable) >= unusable.FEWEST:
            self._unusable = unusable.Unusable(np.stack(flagged), np.stack(usable))
        self.labelled_looks = np.concatenate(looks)
        if self._familiar:
            self._familiar.meet(list(met.values()))

    def measure(self, frame: Frame) -> Doubt:
        return self._measure(frame, self._features.read(frame, self._projection))

    def doubt_map(self, frame: Frame) -> Floats | None:
        """(rows, columns): where in an image the committee doubts, if its task has places."""
        if not self._committee or not isinstance(self._task, Located):
            return None
        return self._ask(self._committee, frame, self._features.read(frame, self._projection)).cells

    def _ask(self, committee: Committee | Weakness, frame: Frame, reading: Reading) -> Weak:
        if isinstance(committee, Weakness):
            return committee(frame, (len(reading.grid), reading.grid.shape[1]))
        members = committee(frame, reading)
        cells = self._task.doubt(members, SCORES[self._strategy.score])
        return Weak(cells, members[:, 1 : len(self._task.classes) + 1].mean(0), pool_doubt(cells))

    def _read(self, frames: Sequence[Frame]) -> Iterator[tuple[Frame, Reading]]:
        for frame in frames[-LATEST:]:
            with suppress(ImageError):
                yield frame, self._features.read(frame, self._projection)

    def _measure(self, frame: Frame, reading: Reading) -> Doubt:
        task, luck = self._task, self.luck(frame.key)
        patches, amounts, found = _patches(reading.grid), np.ones_like(self._rarity), True
        if self._familiar:
            doubted = odd = self._familiar.most_novel(frame.key, patches)
        else:
            doubted = odd = _as_a_whole(patches, luck)
        uncertainty = float(odd.weights[0])
        if self._committee:
            cells, shares, uncertainty = self._ask(self._committee, frame, reading)
            if isinstance(task, Located):
                drawn = shares.sum(0)
                rare = np.einsum("c,chw->hw", self._rarity, shares) / (drawn + np.float32(1e-9))
                # Where objects are rare, one that the committee is sure of still teaches much.
                worth = _by_patch(np.maximum(cells, drawn) ** 2 * rare, len(reading.grid))
                doubted = Looks.of(patches, worth, LOOKS)
                amounts, found = shares.mean((1, 2)), bool(drawn.max() > FOUND)
            else:
                doubted = _as_a_whole(patches, uncertainty)
        promise = uncertainty
        if self._familiar:  # or the copies of labelled objects would fill the shortlist
            nearest = (doubted.vectors @ self.labelled_looks.T).max(1, initial=-1)
            promise = float(doubted.weights @ (1 - likeness(nearest, COPY_WIDTH)))
        usable = not (self._unusable and self._unusable.sinks(reading.capture))
        return Doubt(uncertainty, promise, doubted, odd, amounts, found, usable, luck)

    def luck(self, key: str) -> float:
        """A random number for an image, the same in every round."""
        return int.from_bytes(hashlib.sha256(f"{self._seed} {key}".encode()).digest()[:3]) / 2**24


def _patches(grid: Floats) -> Floats:
    return grid.reshape(-1, DIMENSIONS)


def _as_a_whole(patches: Floats, worth: float) -> Looks:
    return Looks.of(patches.sum(0, keepdims=True), np.array([worth], np.float32), 1)


def _by_patch(cells: Floats, rows: int) -> Floats:
    """Between the most and the mean of each patch's cells: a speck counts, and a blot for more."""
    side = len(cells) // rows
    own = cells.reshape(rows, side, -1, side).transpose(1, 3, 0, 2).reshape(side**2, -1)
    worth: Floats = np.sqrt(own.max(0) * own.mean(0))
    return worth
