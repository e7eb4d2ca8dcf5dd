"""A first model from synthetic data alone, and the test of its successors on a few real labels."""

import math
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from nextlabel_model.folds import VALIDATION, spread
from nextlabel_model.frames import Example
from nextlabel_model.learners.features import Features
from nextlabel_model.learners.finetuned import Finetuned, Recipe
from nextlabel_model.learners.learner import Predictor
from nextlabel_model.learners.view import choose_view
from nextlabel_model.promotion import CONFIDENCE, MIN_FIT, Evidence, Tallies, Verdict, chance_worse
from nextlabel_model.synthetic.source import Synthetic
from nextlabel_model.trial import Trial

JUDGED, CROSS_VALIDATED = 40, 64
Progress = Callable[[float], None]


def pretrain(
    synthetic: Synthetic,
    recipe: Recipe,
    features: Features,
    seed: int,
    minutes: float,
    progress: Progress = lambda done: None,
    most_steps: int = 10**9,
) -> Finetuned:
    """Until it has seen each training image once, if the minutes allow."""
    view = choose_view(synthetic.task, synthetic.sample(), recipe.largest_crop, recipe.detail)
    steps = max(recipe.steps, math.ceil(synthetic.training / recipe.batch(view)))
    recipe = replace(recipe, steps=min(steps, most_steps), minutes=minutes)
    model = Finetuned.fit(synthetic.task, [], recipe, features, seed, None, progress, synthetic)
    held_out = [replace(example, fold=VALIDATION) for example in synthetic.held_out(JUDGED)]
    if held_out:
        Trial(held_out).calibrate(model)
    return model


def score_on(model: Predictor, examples: Iterable[Example]) -> float | None:
    tallies = _tallies(model, examples)
    return model.task.score(tallies.sum(0), model.thresholds) if tallies.any() else None


def synthetic_score(model: Predictor, synthetic: Synthetic) -> float | None:
    return score_on(model, synthetic.held_out(JUDGED))


def judge_first(score: float | None) -> Verdict:
    """With no real label, only a sanity check."""
    sane = score is None or score >= MIN_FIT
    scored = "" if score is None else f", and scores {score:.2f} on synthetic images"
    return Verdict(sane, False, f"it has seen no real label{scored}", None, None, 0)


class CrossValidation:
    """Each half of the real labels is scored by a network that trained on the other half.

    Those networks have half the candidate's labels and steps, so they do it less than justice.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        start: Finetuned,
        fit: Callable[[Sequence[Example], int], Finetuned],
    ) -> None:
        """`fit` trains on from `start`, which has seen no real label. It is told which half."""
        ordered = sorted(spread(examples, len(examples)), key=lambda e: sorted(e.present))
        halves = [ordered[0::2], ordered[1::2]]
        self._start, self._examples, tallies = start, list[Example](), []
        for at, (own, other) in enumerate((halves, halves[::-1])):
            if own := spread(own, CROSS_VALIDATED // 2):
                model = fit([replace(e, fold=1) for e in other if not e.reserved], at)
                self._examples += own
                tallies.append(_tallies(model, own))
        self._tallies = np.concatenate(tallies)

    def judge(self, serving: Predictor | None, trained_on: Container[str]) -> Verdict:
        """It must be no worse than the start; nor than `serving`, on labels new to that."""
        task, positives = self._start.task, sum(bool(e.present) for e in self._examples)
        usual = partial(task.score, thresholds=[task.usual_threshold] * len(task.classes))
        new = usual(self._tallies.sum(0)) if positives else None
        unseen = [
            at for at, example in enumerate(self._examples) if example.stamp not in trained_on
        ]
        rivals: list[tuple[str, Predictor, list[int]]] = [
            ("synthetic data alone", self._start, list(range(len(self._examples))))
        ]
        if serving and trained_on and unseen:
            rivals.append(("the serving version", serving, unseen))
        figures, old = [], None
        for name, rival, places in rivals:
            ours = Evidence(self._tallies[places], "", 1, usual)
            theirs = replace(
                ours, validation=_tallies(rival, (self._examples[at] for at in places))
            )
            old = theirs.validated_score if old is None and positives else old
            figures.append(
                f"{ours.validated_score:.2f} against {theirs.validated_score:.2f} for {name}, on "
                f"{len(places)} real label(s)"
            )
            if chance_worse(ours, theirs) >= CONFIDENCE:
                reason = f"cross-validation shows it to be worse ({figures[-1]})"
                return Verdict(False, True, reason, new, old, positives)
        reason = f"cross-validation does not show it to be worse ({'; '.join(figures)})"
        return Verdict(True, bool(positives), reason, new, old, positives)


def _tallies(model: Predictor, examples: Iterable[Example]) -> Tallies:
    return np.array([model.task.tally(model.predict(e.frame), e.truth()) for e in examples])
