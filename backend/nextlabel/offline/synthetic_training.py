"""`nextlabel train --synthetic`: synthetic data first, and then a dataset's labels mixed in."""

import math
from dataclasses import replace
from typing import Any

from nextlabel.models import features, training_recipe
from nextlabel.offline.reading import give_folds
from nextlabel.progress import fraction
from nextlabel.settings import Settings
from nextlabel_model.folds import VALIDATION
from nextlabel_model.frames import Example
from nextlabel_model.learners.finetuned import Finetuned, WarmStart
from nextlabel_model.synthetic.source import Synthetic
from nextlabel_model.synthetic_first import pretrain, synthetic_score
from nextlabel_model.trial import Trial

MIXED = 0.25  # of the minutes, if those are given


def train_synthetic_first(
    settings: Settings, source: Synthetic, examples: list[Example], minutes: float | None, seed: int
) -> tuple[Finetuned, list[Example], Trial, dict[str, Any]]:
    """The model, the real labels that it used, its trial, and its score on synthetic images."""
    recipe, cache = training_recipe(settings, settings), features(settings)
    first = minutes * (1 - MIXED * bool(examples)) if minutes else settings.synthetic_minutes
    with fraction("Training on synthetic images") as progress:
        model = pretrain(source, recipe, cache, seed, first, progress)
    examples = give_folds(examples, cache, None, math.inf)[0] if examples else []
    trial = Trial(examples)
    if examples:
        recipe = replace(recipe, minutes=minutes * MIXED) if minutes else recipe
        start = WarmStart(model.weights(), source.task.classes)
        with fraction("Mixing in the real labels") as progress:
            model = Finetuned.fit(
                source.task, examples, recipe, cache, seed, start, progress, source
            )
            trial.calibrate(model)
    used = [example for example in examples if example.fold != VALIDATION]
    return model, used, trial, {"synthetic_score": synthetic_score(model, source)}
