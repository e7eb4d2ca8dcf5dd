"""The learning half of a round: fit the committee, score the pool, select a batch."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ContextDecorator
from dataclasses import replace
from functools import lru_cache, partial
from heapq import nlargest
from itertools import chain

import numpy as np
from cachetools import LRUCache
from threadpoolctl import threadpool_limits

from nextlabel_model.acquisition.batch import Pick, Quota, by_rule, select_batch
from nextlabel_model.acquisition.duplicates import Originals
from nextlabel_model.acquisition.looks import unit
from nextlabel_model.acquisition.shortlist import Doubt, History, Shortlist, how_common
from nextlabel_model.acquisition.strategy import DEFAULT, RANDOM, Strategy
from nextlabel_model.doubts import Aside, Doubter
from nextlabel_model.errors import ImageError
from nextlabel_model.frames import Example, Floats, Frame
from nextlabel_model.learners import committee
from nextlabel_model.learners.features import Features, Projection
from nextlabel_model.learners.finetuned import Finetuned, Recipe
from nextlabel_model.learners.patches import WHOLE, whole_image
from nextlabel_model.learners.scout import Scout, Scouting
from nextlabel_model.learners.weakness import Weakness
from nextlabel_model.tasks import Task

SHORTLIST, NOVELTIES, SAMPLE, REFILLS = 224, 32, 2048, 8
_NONE = np.zeros(1, np.float32)

# numpy's products here are small, and its threads would only wait for torch's.
_one_blas_thread: ContextDecorator = threadpool_limits.wrap(limits=1, user_api="blas")


class Loop:
    """Keeps between rounds only what it can work out again: the models and the pool's scores."""

    def __init__(
        self,
        task: Task,
        features: Features,
        projection: Projection,
        seed: int,
        strategy: Strategy = DEFAULT,
        networks: Recipe | None = None,
    ) -> None:
        """With `networks`, the committee is of fine-tuned networks, and not of scout heads."""
        self.task, self.projection = task, projection
        self._features, self._seed = features, seed
        self._strategy, self._networks = strategy, networks
        self._scouting = Scouting(task, features, projection)
        self._doubter = Doubter(task, strategy, features, projection, seed)
        self._examples: Sequence[Example] = ()
        self._aside = Aside()
        self._teachable = False
        self._scout: Scout | None = None
        self._committee: committee.Committee | Weakness | None = None
        self._guide: tuple[Finetuned, Weakness] | None = None
        self._followed, self._fits = False, 0
        self._doubts: dict[str, Doubt] = {}
        self._fit_of: dict[str, int] = {}
        """The number of the fit that last scored each image."""
        self._wholes: LRUCache[str, Floats] = LRUCache(3 * SAMPLE)

    @property
    def scout(self) -> Scout | None:
        """None until the labels teach something."""
        if self._scout is None and self._teachable:
            self._scout = self._scouting.fit(self._examples, self._seed)
        return self._scout

    def learn(self, examples: Sequence[Example]) -> bool:
        """Take today's labels, and say whether they have changed. Models are fitted at need."""
        examples = [example for example in examples if not example.reserved]
        if {example.stamp for example in examples} == {e.stamp for e in self._examples}:
            return False
        teachable = self.task.can_learn(example.present for example in examples)
        if teachable != self._teachable:
            self._doubts.clear()  # with and without a model, they are on different scales
            self._fit_of.clear()
        self._examples, self._teachable, self._followed = list(examples), teachable, False
        self._scout = self._committee = None
        return True

    def go_by(self, network: Finetuned | None) -> None:
        """Rank by where that network is weak, and not by the scout."""
        if network is not (self._guide and self._guide[0]):
            self._guide = (network, Weakness(network)) if network else None
            self._committee, self._followed = None, False
            self._doubts.clear()
            self._fit_of.clear()

    def set_aside(self, aside: Aside) -> None:
        if _keys(aside) != _keys(self._aside):
            self._aside, self._followed = aside, False

    def doubt_map(self, frame: Frame) -> Floats | None:
        return self._doubter.doubt_map(frame)

    def convene(self, progress: Callable[[float], None] = lambda done: None) -> None:
        """Fit the committee, unless it knows today's labels."""
        strategy, examples, seed = self._strategy, self._examples, self._seed
        if self._guide and strategy.score != RANDOM:
            self._committee = self._guide[1]
        if self._committee or not self._teachable or strategy.score == RANDOM:
            return
        if self._networks:
            self._committee = committee.of_networks(
                strategy, self.task, examples, self._networks, self._features, seed, progress
            )
            return
        heads = self.scout if committee.is_the_scout(strategy) else None
        if heads is None:
            allowed = committee.divide(strategy, examples)
            heads = self._scouting.fit(examples, seed, progress, allowed=allowed)
        self._committee = committee.of_heads(strategy, heads, seed)

    @_one_blas_thread
    def score(self, pool: Mapping[int, Frame], more: Callable[[], bool] = lambda: True) -> int:
        """Rescore the shortlist, then the rest, longest unseen first, while `more()` holds.

        Returns how many images still lack a score from the current committee.
        """
        if self._draws_all:
            return 0
        self.convene()
        frames = {frame.key: frame for frame in pool.values()}
        if self._doubter.familiarise(frames) or not self._followed:
            self._doubter.follow(self._committee, self._examples, self._aside)
            self._followed, self._fits = True, self._fits + 1
        for key in self._promising(self._usable(frames), SHORTLIST):
            self._rescore(frames[key])
        stale = [key for key in frames if self._fit_of.get(key, 0) < self._fits]
        stale.sort(key=lambda key: self._fit_of.get(key, 0))
        for done, key in enumerate(stale):
            if not more() and done >= SHORTLIST:
                return len(stale) - done
            self._rescore(frames[key])
        return 0

    @_one_blas_thread
    def select(self, pool: Mapping[int, Frame], quota: Quota, history: History) -> list[Pick]:
        """The next batch. It changes only when the labels, the pool or their scores do."""
        if self._strategy.is_random:
            quota = replace(quota, random_share=1)
            history = replace(history, random=history.answered)
        elif self._draws_all:
            quota = replace(quota, start=quota.size)
        rng = np.random.default_rng([self._seed, len(self._examples), history.answered])
        choose = partial(self._choose, pool, quota, history)
        return select_batch(list(pool), quota, history, choose, rng)

    @property
    def _draws_all(self) -> bool:
        """A list by doubt has no top while there is no model."""
        modelled = self._teachable or self._guide
        return self._strategy.is_random or (self._strategy.rule == "top" and not modelled)

    def _choose(
        self, pool: Mapping[int, Frame], quota: Quota, history: History, taken: Sequence[int]
    ) -> Iterator[Pick]:
        # Of identical files only one is listed, so that copies cannot crowd the shortlist.
        left = {pool[id].key: id for id in reversed(list(pool))}
        for frame in chain((example.frame for example in self._examples), *self._aside):
            left.pop(frame.key, None)
        grid_of = lru_cache(64)(partial(self._features.cached_grid, projection=self.projection))
        originals = Originals(grid_of)

        def admit(id: int, *, anyway: bool = False) -> bool:
            left.pop(pool[id].key, None)
            if (grid := grid_of(pool[id].key)) is not None:
                if not anyway and originals.original_of(grid):
                    return False
                originals.add(pool[id].key, grid.mean((0, 1)))
            return True

        for _ in range(REFILLS):  # near-duplicates can use a shortlist up
            if not (shortlist := self._shortlist(pool, left, quota.size, history)):
                return
            for id in taken:
                admit(id, anyway=True)
            yield from by_rule(shortlist, self._strategy.rule, quota, taken, admit)
            taken = ()

    def _shortlist(
        self, pool: Mapping[int, Frame], ids: Mapping[str, int], size: int, history: History
    ) -> Shortlist | None:
        doubts = self._usable(ids)
        keys = self._promising(doubts, max(SHORTLIST, 2 * size))
        for key in keys:
            self._rescore(pool[ids[key]])
            del doubts[key]
        doubts |= (rescored := self._usable(keys))
        keys = self._promising(rescored, len(keys))
        sample = [key for key, _ in nlargest(SAMPLE, doubts.items(), key=lambda own: own[1].luck)]
        if not keys:
            return None
        taught, common = self._committee is not None, 1.0
        if taught:
            found = [self._doubts[key].found for key in sample]
            common = how_common(found, [bool(example.present) for example in self._examples])
        if not taught or (common and self._strategy.rule == "coverage"):
            keys = list(dict.fromkeys(keys + sample))
        frames = [*(pool[ids[key]] for key in keys), *self._doubter.labelled]
        wholes = np.stack([self._whole(frame) for frame in frames])
        wholes = unit(wholes - wholes.mean(0))
        return Shortlist(
            [ids[key] for key in keys],
            list(map(self._trusted, keys)),
            wholes[: len(keys)],
            self._doubter.labelled_looks,
            wholes[len(keys) :],
            taught,
            common,
            history,
        )

    def _trusted(self, key: str) -> Doubt:
        """Its like may have been labelled since an image was scored, so old novelty is void."""
        doubt = self._doubts[key]
        stale = self._fit_of[key] < self._fits
        return doubt._replace(odd=doubt.odd._replace(weights=_NONE)) if stale else doubt

    def _promising(self, doubts: Mapping[str, Doubt], count: int) -> list[str]:
        """By their last known scores, and then a few for their novelty."""
        best = nlargest(count, doubts.items(), key=lambda own: (own[1].promise, own[0]))
        novelties = NOVELTIES if self._strategy.rule == "coverage" else 0
        odd = nlargest(novelties, doubts.items(), key=lambda own: own[1].odd.weights.item(0))
        return list(dict(best + odd))

    def _usable(self, keys: Iterable[str]) -> dict[str, Doubt]:
        """Of those that have been scored."""
        return {key: doubt for key in keys if (doubt := self._doubts.get(key)) and doubt.usable}

    def _rescore(self, frame: Frame) -> None:
        if self._fit_of.get(frame.key, 0) < self._fits:
            try:
                self._doubts[frame.key] = self._doubter.measure(frame)
            except ImageError:  # its features were lost, and then the image too
                self._doubts.pop(frame.key, None)
            self._fit_of[frame.key] = self._fits

    def _whole(self, frame: Frame) -> Floats:
        if frame.key not in self._wholes:
            reading = self._features.cached(frame.key, self.projection)
            if reading is None:  # the cache was cleared; the image's next score mends it
                return np.zeros(WHOLE, np.float32)
            self._wholes[frame.key] = whole_image(reading.tensors()).numpy()
        return self._wholes[frame.key]


def _keys(aside: Aside) -> list[set[str]]:
    return [{frame.key for frame in frames} for frames in aside]
