"""One run of the loop, with a simulated annotator who answers from known labels."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import count

import numpy as np

from nextlabel_model.acquisition.batch import Pick, Quota
from nextlabel_model.acquisition.shortlist import History
from nextlabel_model.acquisition.strategy import Strategy
from nextlabel_model.doubts import Aside
from nextlabel_model.folds import VALIDATION, Folds
from nextlabel_model.frames import Example, Frame
from nextlabel_model.learners.features import Features, Projection
from nextlabel_model.learners.finetuned import Finetuned, Recipe
from nextlabel_model.learners.learner import Learner
from nextlabel_model.loop import Loop
from nextlabel_model.tasks import Task
from nextlabel_model.trial import Trial

SWEEP = 5000  # images rescored a round: a worker does as many while ten are labelled
GROWTH, FURTHEST = 1.5, 16  # how random order goes on past the budget


@dataclass(frozen=True)
class Labelled:
    """A pool to pick from and images to score on, with their labels and features."""

    task: Task
    pool: Sequence[Example]
    test: Sequence[Example]
    features: Features
    projection: Projection
    unusable: frozenset[int] = frozenset()
    """The places in the pool of the frames that the annotator flags, and does not label."""


@dataclass(frozen=True)
class Plan:
    start: int
    """Random images, the same for every strategy."""
    budget: int
    quota: Quota

    def stops(self) -> list[int]:
        """The numbers of labels at which the model is scored."""
        return [*filter(None, range(self.start, self.budget, self.quota.size)), self.budget]

    def stops_beyond(self, pool: int) -> list[int]:
        """Random order needs these too: a saving is read off where it catches up."""
        stops, last = [self.budget], min(pool, FURTHEST * self.budget)
        while stops[-1] < last:
            following = math.ceil(stops[-1] * GROWTH)
            stops.append(last if following * 1.1 > last else following)
        return stops[1:]


@dataclass
class Run:
    labelled: list[int] = field(default_factory=list)
    score: list[float] = field(default_factory=list)
    picks: list[Pick] = field(default_factory=list)
    """Their ids are places in the pool."""

    def until(self, budget: int) -> "Run":
        kept = sum(labels <= budget for labels in self.labelled)
        return Run(self.labelled[:kept], self.score[:kept], self.picks[:budget])


class Replay:
    def __init__(
        self,
        data: Labelled,
        strategy: Strategy,
        seed: int,
        networks: Recipe | None = None,
        arrived: int | None = None,
    ) -> None:
        """With `networks`, fine-tuned networks both pick and are scored, instead of the scout.

        With `arrived`, only so many of the pool's first images are there to begin with.
        """
        self.run = Run()
        self.examples: list[Example] = []
        self._data, self._seed, self._networks = data, seed, networks
        self._loop = Loop(data.task, data.features, data.projection, seed, strategy, networks)
        self._folds = Folds(partial(data.features.cached_grid, projection=data.projection))
        self._pool: dict[int, Frame] = {}
        self.arrive(len(data.pool) if arrived is None else arrived)
        self._flagged: list[Frame] = []
        self._swept = False

    @property
    def _asked(self) -> int:
        return len(self.run.picks)

    def arrive(self, until: int) -> None:
        # The loop is given frames alone, so it cannot see a label that it has not asked for.
        new = range(len(self._pool) + self._asked, until)
        self._pool |= {id: self._data.pool[id].frame for id in new}

    def follow(
        self, plan: Plan, stops: Iterable[int], tick: Callable[[], None] = lambda: None
    ) -> Run:
        for stop in stops:
            size, start = stop - self._asked, max(plan.start - self._asked, 0)
            self.label(self.pick(replace(plan.quota, size=size, start=start)))
            # What is left may be all near-duplicates. The service would ask about spares.
            if stop > self._asked:
                spares = self.pick(Quota(stop - self._asked, start=stop))
                self.label(replace(pick, reason="spare") for pick in spares)
            self.score()
            tick()
        return self.run

    def pick(self, quota: Quota) -> list[Pick]:
        if quota.start < quota.size:
            done, limit = count(), SWEEP if self._swept else math.inf
            self._loop.score(self._pool, lambda: next(done) < limit)
            self._swept = self._data.task.can_learn(e.present for e in self.examples)
        history = History.of(Counter(str(pick.reason) for pick in self.run.picks))
        return self._loop.select(self._pool, quota, history)

    def label(self, picks: Iterable[Pick]) -> None:
        for pick in picks:
            example, frame = self._data.pool[pick.id], self._pool.pop(pick.id)
            self.run.picks.append(pick)
            if pick.id in self._data.unusable:
                self._flagged.append(frame)
            else:
                fold = self._folds.give(frame.key, example.present)
                self.examples.append(replace(example, fold=fold))
        self._loop.learn(self.examples)
        self._loop.set_aside(Aside(flagged=tuple(self._flagged)))

    def score(self) -> float:
        """On the test images, with the thresholds that the labels so far would give."""
        task, score = self._data.task, 0.0
        if learner := self.calibrated():
            tallies = (task.tally(learner.predict(e.frame), e.truth()) for e in self._data.test)
            score = task.test_score(reduce(np.add, tallies), learner.thresholds)
        self.run.labelled.append(self._asked)
        self.run.score.append(score)
        return score

    def calibrated(self) -> Learner | None:
        """The model of the labels so far, if they teach anything."""
        if learner := self._learner():
            Trial(self.examples).calibrate(learner)
        return learner

    def _learner(self) -> Learner | None:
        data = self._data
        if self._networks is None:
            return self._loop.scout
        if not data.task.can_learn(e.present for e in self.examples if e.fold != VALIDATION):
            return None
        return Finetuned.fit(data.task, self.examples, self._networks, data.features, self._seed)
