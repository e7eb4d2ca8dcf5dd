"""What more labels would bring, from what fewer would have given."""

from collections.abc import Callable, Sequence
from typing import TypedDict

import numpy as np

from nextlabel_model.folds import in_proportion
from nextlabel_model.frames import Example
from nextlabel_model.learners.scout import Scouting
from nextlabel_model.promotion import MIN_FIT, Tallies, resampled
from nextlabel_model.tasks import Task
from nextlabel_model.tasks.tallies import best_thresholds, overlaps

AHEAD = 100
FEWEST = 12  # labels with an object
JUDGED = 200
NO_GAIN, SLIGHT_GAIN = 0.005, 0.02


class Forecast(TypedDict):
    metric: str
    labels: list[int]
    scores: list[float]
    gain: float
    """From `AHEAD` more labels."""
    low: float
    high: float
    """Its 90% interval."""
    flat: bool
    """Whether even twice the labels would bring next to nothing."""


def forecast(
    task: Task,
    examples: Sequence[Example],
    scouting: Scouting,
    seed: int,
    tick: Callable[[], None] = lambda: None,
) -> Forecast | None:
    """Fits scouts on a quarter, a half and all of the labels. None while those are too few.

    All three are scored on the same images, each by the head that left out its fold. The scores
    of past versions would not do: later picks are harder, so the test would harden as it went.
    """
    ordered = in_proportion([example for example in examples if not example.reserved])
    counts = [len(ordered) // part for part in (4, 2, 1)]
    enough = sum(bool(example.present) for example in examples) >= FEWEST
    if not enough or not task.can_learn(example.present for example in ordered[: counts[0]]):
        return None
    judged, tallies = ordered[:JUDGED], []
    for labels in counts:
        scout = scouting.fit(ordered[:labels], seed, lambda _: tick())
        tallies.append(
            np.stack([task.tally(scout.predict(e.frame, e.fold), e.truth()) for e in judged])
        )
    return extend(task, counts, tallies)


def extend(task: Task, counts: list[int], tallies: Sequence[Tallies]) -> Forecast:
    """From each fit's tallies by image. The error is taken to fall as a power of the labels."""
    scores = []
    for own in tallies:
        whole, images = own.sum(0), own[:, :, 1].any(-1).sum(0)
        thresholds = best_thresholds(overlaps(whole), images, task.usual_threshold)
        scores.append([task.score(tally, thresholds) for tally in (whole, *resampled(own))])
    errors = (1 - np.array(scores)).clip(1e-3)
    power = np.polyfit(np.log(counts), np.log(errors), 1)[0].clip(max=0)

    def gain(more: int) -> tuple[float, float, float]:
        seen, *drawn = errors[-1] * (1 - (1 + more / counts[-1]) ** power)
        low, high = np.quantile(drawn, [0.05, 0.95])
        return float(seen), float(min(low, seen)), float(max(high, seen))

    (ahead, low, high), (doubled, _, at_best) = gain(AHEAD), gain(counts[-1])
    return Forecast(
        metric=task.metric,
        labels=counts,
        scores=[own[0] for own in scores],
        gain=ahead,
        low=low,
        high=high,
        flat=doubled < NO_GAIN and at_best < SLIGHT_GAIN and scores[-1][0] >= MIN_FIT,
    )
