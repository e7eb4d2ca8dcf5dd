"""Setting a learner's thresholds, and measuring it against the serving version."""

from collections.abc import Callable, Container, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextlabel_model.comparison import Outcome, plant_figures
from nextlabel_model.folds import VALIDATION, spread
from nextlabel_model.frames import Example
from nextlabel_model.learners.learner import Learner
from nextlabel_model.promotion import (
    CONFIDENCE,
    MIN_POSITIVES,
    Evidence,
    Tallies,
    Verdict,
    chance_worse,
    judge,
)
from nextlabel_model.tasks.tallies import LEVELS, best_thresholds, overlaps

SHY, SHY_IMAGES = 0.65, 20  # how far the usual threshold drops; the images that halve that
UNTRAINED_SAMPLE = 32
EVEN_SAY = 3  # validation images of a class that weigh as much as the other folds' sample


class Trial:
    """Scores learners on today's labels, each of them once."""

    def __init__(
        self, examples: Sequence[Example], tick: Callable[[], None] = lambda: None
    ) -> None:
        self.validation = [e for e in examples if e.fold == VALIDATION]
        training = [e for e in examples if e.fold != VALIDATION]
        # In their true proportions, a sample could hold no image of a rare class.
        drawn, clean = ([e for e in training if bool(e.present) == kind] for kind in (True, False))
        samples = spread(drawn, 16), spread(clean, 8)
        self._sample = [*samples[0], *samples[1]]
        # A false alarm on a clean image of the sample counts for all that it stands for.
        rate = len(samples[0]) / len(drawn) if drawn else 1
        self._weights = np.array(
            [1 if e.present else max(round(rate * len(clean) / 8), 1) for e in self._sample], int
        )
        self.predictions = len(self.validation) + len(self._sample)
        self._positives = sum(bool(e.present) for e in self.validation)
        self.can_validate = self._positives >= MIN_POSITIVES
        self._tick = tick
        self._evidence: dict[Learner, Evidence] = {}
        self._thresholds: dict[Learner, list[float]] = {}

    def calibrate(self, learner: Learner) -> None:
        """Set its thresholds on the validation fold, as far as that holds each class."""
        self.weigh(learner)
        learner.thresholds = self._thresholds[learner]

    def judge(
        self, candidate: Learner, serving: Learner | None, known: Container[str] = ()
    ) -> Verdict:
        """`known` has the stamps of the labels that there were when `serving` was made."""
        comparable = serving is not None and serving.task == candidate.task
        older = [at for at, example in enumerate(self.validation) if example.stamp in known]
        enough = sum(bool(self.validation[at].present) for at in older) >= MIN_POSITIVES
        return judge(
            self.weigh(candidate),
            self.weigh(serving) if serving and comparable else None,
            self._positives,
            older if enough else (),
        )

    def succeeds(self, candidate: Learner, untrained: Learner) -> Verdict:
        """Against a model that has seen no label, all that the candidate has not seen count."""
        examples = spread([*self.validation, *self._sample * candidate.has_heads], UNTRAINED_SAMPLE)
        positives = sum(bool(example.present) for example in examples)
        if positives < MIN_POSITIVES:
            lacking = f"{positives} of the {MIN_POSITIVES} images with an object that it needs"
            return Verdict(
                False, False, f"its test against the phrases has {lacking}", None, None, 0
            )
        new, old = (
            one.task.score(self._tallies(one, examples, unseen=True).sum(0), one.thresholds)
            for one in (candidate, untrained)
        )
        reason = f"on unseen labels it scores {new:.2f} against the phrases' {old:.2f}"
        return Verdict(new > old, True, reason, new, old, positives)

    def figures(self, learner: Learner) -> dict[str, Any]:
        """Its validation score for each class there, and what a plant would count."""
        evidence, task = self.weigh(learner), learner.task
        whole, alone = evidence.validation.sum(0), np.eye(len(task.classes), dtype=np.int64)
        outcomes = [Outcome.of(task, tally, learner.thresholds) for tally in evidence.validation]
        by_class = {
            name: evidence.score(whole * alone[at, :, None, None])
            for at, name in enumerate(task.classes)
            if whole[at, 1].any()
        }
        return {"by_class": by_class, **plant_figures(outcomes)}

    def beats(self, challenger: Learner, serving: Learner) -> bool:
        """Whether validation shows the challenger to be better, and not merely no worse."""
        return self.can_validate and self.prefers(challenger, serving, CONFIDENCE)

    def prefers(self, challenger: Learner, other: Learner, chance: float) -> bool:
        """Whether the challenger is better, by that chance."""
        if not self.can_validate:
            return self.judge(challenger, other).promoted
        return chance_worse(self.weigh(other), self.weigh(challenger)) >= chance

    def report(self) -> dict[str, Any]:
        """The validation scores of the learners weighed so far."""
        scores = {e.learner: e.validated_score for e in self._evidence.values() if self._positives}
        return {"images": len(self.validation), "positives": self._positives, "scores": scores}

    def weigh(self, learner: Learner) -> Evidence:
        """Its scores use thresholds from the other folds, or validation would mark itself."""
        if learner not in self._evidence:
            other = seen = self._tallies(learner, self._sample, unseen=False)
            if learner.has_heads:
                other = self._tallies(learner, self._sample, unseen=True)
            other = other * self._weights[:, None, None, None]
            validation = self._tallies(learner, self.validation, unseen=True)
            (merit, count), (fair_merit, fair_count) = _merits(other), _merits(validation)
            # Heads that have seen a class only a few times are right, but shy, on new images.
            shy = learner.has_heads * SHY * SHY_IMAGES / (SHY_IMAGES + count + fair_count)
            usual = learner.task.usual_threshold * (1 - shy)
            choose = partial(best_thresholds, usual=usual)
            score = partial(learner.task.score, thresholds=choose(merit, count))
            self._evidence[learner] = Evidence(validation, learner.name, score(seen.sum(0)), score)
            say = (fair_count / (fair_count + EVEN_SAY))[:, None]
            merit = say * fair_merit + (1 - say) * merit
            self._thresholds[learner] = choose(merit, count + fair_count)
        return self._evidence[learner]

    def _tallies(self, learner: Learner, examples: Sequence[Example], *, unseen: bool) -> Tallies:
        tallies = np.zeros((len(examples), len(learner.task.classes), 2, LEVELS), np.int64)
        for at, example in enumerate(examples):
            self._tick()
            output = learner.predict(example.frame, example.fold if unseen else None)
            tallies[at] = learner.task.tally(output, example.truth())
        return tallies


def _merits(tallies: Tallies) -> tuple[NDArray[np.float64], NDArray[Any]]:
    """Each class's overlap at each threshold, and how many of the images hold that class."""
    return overlaps(tallies.sum(0)), tallies[:, :, 1].any(-1).sum(0)
