"""The learning half of a round: fit the scout, score the pool, select a batch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from nextlabel_model.acquisition.batch import History, Pick, Rule, Shortlist, select_batch
from nextlabel_model.acquisition.duplicates import near_duplicates
from nextlabel_model.acquisition.scores import doubted_look, novelty, pool_doubt
from nextlabel_model.errors import ImageError
from nextlabel_model.frames import Example, Floats, Frame
from nextlabel_model.learners.features import DIMENSIONS, Features, Projection, Reading
from nextlabel_model.learners.scout import Scout, Scouting
from nextlabel_model.tasks import Task

SHORTLIST = 256
FAMILIAR_IMAGES, FAMILIAR_PATCHES = 24, 2048


@dataclass(frozen=True)
class _Doubt:
    uncertainty: float
    look: Floats
    fit: int
    """The number of the fit that gave it."""


class Loop:
    """Keeps between rounds only what it can work out again: the scout and the pool's scores."""

    def __init__(self, task: Task, features: Features, projection: Projection, seed: int) -> None:
        self.task, self.projection = task, projection
        self.scout: Scout | None = None
        """None until the labels teach something. Until then, odd images count as doubtful."""
        self._features, self._seed = features, seed
        self._scouting = Scouting(task, features, projection)
        self._examples: Sequence[Example] = ()
        self._stamps: frozenset[str] | None = None
        self._fits = 0
        self._doubts: dict[str, _Doubt] = {}
        self._familiar: dict[str, Floats] = {}

    def learn(self, examples: Sequence[Example]) -> bool:
        """Refit the scout if the labels have changed, and say whether they had."""
        stamps = frozenset(example.stamp for example in examples)
        if stamps == self._stamps:
            return False
        scout = None
        if self.task.can_learn(example.present for example in examples):
            scout = self._scouting.fit(examples, self._seed)
        if (scout is None) != (self.scout is None):
            self._doubts.clear()  # novelty and entropy are on different scales
        self.scout, self._examples, self._stamps = scout, examples, stamps
        self._fits += 1
        self._familiar = {}
        return True

    def score(self, pool: Mapping[int, Frame], more: Callable[[], bool] = lambda: True) -> int:
        """Rescore the shortlist, then the rest, longest unseen first, while `more()` holds.

        Returns how many images still lack a score from the current scout.
        """
        if self.scout is None and len(self._familiar) < min(FAMILIAR_IMAGES, len(pool)):
            self._familiarise(pool)
        for id in self._most_doubtful(pool, SHORTLIST)[:SHORTLIST]:
            self._doubt(pool[id])
        fit = {id: d.fit if (d := self._doubts.get(f.key)) else 0 for id, f in pool.items()}
        stale = sorted((id for id in pool if fit[id] < self._fits), key=fit.__getitem__)
        for done, id in enumerate(stale):
            if done >= SHORTLIST and not more():
                return len(stale) - done
            self._doubt(pool[id])
        return 0

    def select(self, pool: Mapping[int, Frame], rule: Rule, history: History) -> list[Pick]:
        """The next batch. It changes only when the labels, the pool or their scores do."""
        listed = max(SHORTLIST, 2 * rule.size)
        # Of identical files only one is listed, so that copies cannot crowd the shortlist.
        distinct = {pool[id].key: id for id in reversed(self._most_doubtful(pool, listed))}
        for example in self._examples:
            distinct.pop(example.frame.key, None)
        ids = sorted(distinct.values(), key=lambda id: (-self._doubt(pool[id]).uncertainty, id))
        ids = ids[:listed]
        doubts = [self._doubt(pool[id]) for id in ids]
        labelled = [self._doubt(example.frame) for example in self._examples[-SHORTLIST:]]
        shortlist = Shortlist(
            ids,
            np.array([doubt.uncertainty for doubt in doubts], np.float32),
            _looks(doubts),
            _looks(labelled),
            "uncertain" if self.scout else "varied",
        )
        grid = cache(lambda id: self._features.cached_grid(pool[id].key, self.projection))

        def duplicates(a: int, b: int) -> bool:
            first, second = grid(a), grid(b)
            return first is not None and second is not None and near_duplicates(first, second)

        rng = np.random.default_rng([self._seed, history.answered])
        return select_batch(list(pool), shortlist, rule, history, duplicates, rng)

    def _most_doubtful(self, pool: Mapping[int, Frame], listed: int) -> list[int]:
        """By their last known score, enough for a shortlist even where files repeat."""
        known = [id for id, frame in pool.items() if frame.key in self._doubts]
        known.sort(key=lambda id: -self._doubts[pool[id].key].uncertainty)
        keys: set[str] = set()
        for count, id in enumerate(known):
            keys.add(pool[id].key)
            if len(keys) > listed:
                return known[:count]
        return known

    def _doubt(self, frame: Frame) -> _Doubt:
        known = self._doubts.get(frame.key)
        if known is None or known.fit < self._fits:
            try:
                known = self._measure(frame.key, self._read(frame))
            except ImageError:  # its features were lost, and then the image too
                known = _Doubt(0.0, np.zeros(DIMENSIONS, np.float32), self._fits)
            self._doubts[frame.key] = known
        return known

    def _measure(self, key: str, reading: Reading) -> _Doubt:
        rows, columns, _ = reading.grid.shape
        patches = reading.grid.reshape(rows * columns, -1)
        if self.scout:
            cells = self.task.doubt(self.scout.probabilities(reading))
            if cells.size == 1:  # the whole image is in doubt, so its look is its mean
                patches, rows, columns = patches.mean(0, keepdims=True), 1, 1
            by_patch = cells.reshape(rows, -1, columns, self.task.cells).mean((1, 3)).ravel()
        else:
            cells = by_patch = novelty(patches, _others(self._familiar, key))
        return _Doubt(pool_doubt(cells), doubted_look(patches, by_patch), self._fits)

    def _familiarise(self, pool: Mapping[int, Frame]) -> None:
        """Sample what is ordinary: the latest clean labels, made up with images of the pool."""
        frames = [example.frame for example in reversed(self._examples)]
        frames += sorted(pool.values(), key=lambda frame: frame.key)
        keys = list(dict.fromkeys(frame.key for frame in frames))[:FAMILIAR_IMAGES]
        rng, familiar = np.random.default_rng(self._seed), {}
        for key in keys:
            if (grid := self._features.cached_grid(key, self.projection)) is not None:
                patches = rng.permutation(grid.reshape(-1, DIMENSIONS))
                familiar[key] = patches[: FAMILIAR_PATCHES // len(keys)]
        if familiar.keys() != self._familiar.keys():
            self._familiar = {
                key: _ordinary(patches, _others(familiar, key)) for key, patches in familiar.items()
            }
            self._fits += 1

    def _read(self, frame: Frame) -> Reading:
        return self._features.read(frame, self.projection)


def _looks(doubts: list[_Doubt]) -> Floats:
    return np.array([doubt.look for doubt in doubts], np.float32).reshape(-1, DIMENSIONS)


def _others(familiar: Mapping[str, Floats], key: str) -> Floats:
    others = [patches for other, patches in familiar.items() if other != key]
    return np.concatenate([np.zeros((1, DIMENSIONS), np.float32), *others])


def _ordinary(patches: Floats, others: Floats) -> Floats:
    """Without the oddest few: one defect in the sample would make all of its kind look familiar."""
    return patches[np.argsort(novelty(patches, others))[: len(patches) - len(patches) // 10]]
