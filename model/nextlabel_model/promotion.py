"""Whether a candidate may replace the serving version."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Tallies = NDArray[np.int64]
"""One tally per image, stacked."""

MIN_POSITIVES = 5
CONFIDENCE = 0.95
MIN_FIT = 0.05
OLDER_SHARE = 0.2  # of validation; or a version that was lucky on a few images would stay for good
FALL, AFTER_A_FALL = 0.8, 0.85  # a share of the older score, and the confidence that then does


@dataclass(frozen=True)
class Evidence:
    validation: Tallies
    learner: str
    fit: float
    """The score on a sample of the labels that it trained on."""
    score: Callable[[Tallies], float]
    """Of summed tallies."""

    @property
    def validated_score(self) -> float:
        return self.score(self.validation.sum(0))


@dataclass(frozen=True)
class Verdict:
    promoted: bool
    validated: bool
    reason: str
    score: float | None
    serving_score: float | None
    positives: int


def judge(
    candidate: Evidence, serving: Evidence | None, positives: int, older: Sequence[int] = ()
) -> Verdict:
    """Promote unless shown to be worse: one lucky version must not block its successors.

    A batch of wrong labels reaches validation too, and there it favours the model that learned
    from it. So the `older` validation images, from before that batch, must agree by themselves.
    """
    validated = positives >= MIN_POSITIVES
    new = candidate.validated_score if positives else None
    old = serving.validated_score if positives and serving else None

    def verdict(promoted: bool, reason: str) -> Verdict:
        return Verdict(promoted, validated, reason, new, old, positives)

    if not candidate.fit >= MIN_FIT:
        return verdict(False, f"it scores only {candidate.fit:.2f} on its own training labels")
    # With no validation to go by, the other learner must at least match what serves: a network
    # that fits its own labels less well than the scout does is worse on new images too.
    share = 0.5 if serving and serving.learner == candidate.learner else 1
    if serving and not validated and candidate.fit < share * serving.fit:
        return verdict(
            False,
            f"too few images validate, and on the training labels it scores {candidate.fit:.2f} "
            f"against the serving version's {serving.fit:.2f}",
        )
    if not validated:
        return verdict(
            True,
            f"it passed the sanity checks, unvalidated (validation images with an object: "
            f"{positives}, of {MIN_POSITIVES} needed)",
        )
    if serving is None:
        return verdict(True, "no version with these labels was serving")
    chance = chance_worse(candidate, serving)
    figures = f"{new:.2f} against {old:.2f}; lower in {chance:.0%} of bootstrap samples"
    if chance >= CONFIDENCE:
        return verdict(False, f"validation shows it to be worse ({figures})")
    if len(older) >= OLDER_SHARE * len(candidate.validation):
        ours, theirs = (
            replace(e, validation=e.validation[list(older)]) for e in (candidate, serving)
        )
        fallen = ours.validated_score < FALL * theirs.validated_score
        if chance_worse(ours, theirs) >= (AFTER_A_FALL if fallen else CONFIDENCE):
            return verdict(
                False,
                f"it is worse on the {len(older)} validation images that the serving version had "
                f"({ours.validated_score:.2f} against {theirs.validated_score:.2f}), so newer "
                "labels may contradict older ones",
            )
    return verdict(True, f"validation does not show it to be worse ({figures})")


def chance_worse(first: Evidence, second: Evidence) -> float:
    """The share of paired resamples of the images on which `first` scores lower."""
    ours, theirs = (list(map(one.score, resampled(one.validation))) for one in (first, second))
    return float(np.less(ours, theirs).mean())


def resampled(tallies: Tallies) -> Tallies:
    """The sums of bootstrap samples of the images, which are the same for as many images."""
    count = len(tallies)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), size=500)
    return np.tensordot(draws.astype(float), tallies, 1).astype(np.int64)
