"""Measuring a candidate against the serving version."""

from collections.abc import Callable, Sequence

import numpy as np

from nextlabel_model.folds import VALIDATION
from nextlabel_model.frames import Bytes, Example
from nextlabel_model.learners import Learner
from nextlabel_model.promotion import (
    CONFIDENCE,
    MIN_POSITIVES,
    Evidence,
    Tallies,
    Verdict,
    chance_worse,
    judge,
)


class Trial:
    """Scores learners on today's labels, each of them once."""

    def __init__(
        self, examples: Sequence[Example], tick: Callable[[], None] = lambda: None
    ) -> None:
        self._validation = [e for e in examples if e.fold == VALIDATION]
        training = [e for e in examples if e.fold != VALIDATION]
        # In their true proportions, a sample could hold no image of a rare class.
        drawn = _spread([e for e in training if e.present], 24)
        clean = _spread([e for e in training if not e.present], 12)
        self._calibration, self._seen = drawn + clean, drawn[:12] + clean[:6]
        self._positives = sum(bool(e.present) for e in self._validation)
        self.can_validate = self._positives >= MIN_POSITIVES
        self._tick = tick
        self._evidence: dict[Learner, Evidence] = {}

    def calibrate(self, learner: Learner) -> None:
        """Set its thresholds, away from the validation fold."""
        learner.thresholds = learner.task.calibrate(
            (self._output(learner, e, e.fold), e.truth()) for e in self._calibration
        )

    def judge(self, candidate: Learner, serving: Learner | None) -> Verdict:
        comparable = serving is not None and serving.task == candidate.task
        return judge(
            self._weigh(candidate),
            self._weigh(serving) if serving and comparable else None,
            self._positives,
            candidate.task.score,
        )

    def beats(self, challenger: Learner, serving: Learner) -> bool:
        """Whether validation shows the challenger to be better, and not merely no worse."""
        old, new = self._weigh(serving).validation, self._weigh(challenger).validation
        return self.can_validate and chance_worse(old, new, serving.task.score) >= CONFIDENCE

    def _weigh(self, learner: Learner) -> Evidence:
        if learner not in self._evidence:
            seen = self._tallies(learner, self._seen, None)
            self._evidence[learner] = Evidence(
                self._tallies(learner, self._validation, VALIDATION),
                learner.name,
                learner.task.score(seen.sum(0)) if len(seen) else 0.0,
            )
        return self._evidence[learner]

    def _tallies(
        self, learner: Learner, examples: Sequence[Example], unseen: int | None
    ) -> Tallies:
        tallies = []
        for example in examples:
            output = self._output(learner, example, unseen)
            proposal = learner.task.propose(output, learner.thresholds)
            tallies.append(learner.task.tally(proposal, example.truth()))
        return np.array(tallies, np.int64)

    def _output(self, learner: Learner, example: Example, unseen: int | None) -> Bytes:
        self._tick()
        return learner.predict(example.frame, unseen)


def _spread(examples: list[Example], count: int) -> list[Example]:
    """A stable sample in which every class comes up early."""
    seen: dict[frozenset[int], int] = {}
    turns = []
    for example in sorted(examples, key=lambda e: e.frame.key):
        seen[example.present] = seen.get(example.present, 0) + 1
        turns.append((seen[example.present], example))
    return [example for _, example in sorted(turns, key=lambda turn: turn[0])[:count]]
