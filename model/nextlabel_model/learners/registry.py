"""Storing a learner of any kind, and bringing it back."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextlabel_model.learners.features import Features
from nextlabel_model.learners.finetuned import Finetuned
from nextlabel_model.learners.learner import Learner
from nextlabel_model.learners.phrases import Phrases
from nextlabel_model.learners.scout import Scout
from nextlabel_model.tasks import TASKS, Task

Weights = Mapping[str, NDArray[np.generic]]

LEARNERS: dict[str, Callable[[Task, Mapping[str, Any], Weights, Features], Learner]] = {
    "scout": Scout.restore,
    "finetuned": Finetuned.restore,
    "phrases": Phrases.restore,
}


def describe(learner: Learner) -> dict[str, Any]:
    """The JSON that, with its weights, brings a learner back."""
    return {
        "learner": learner.name,
        **learner.task.describe(),
        "thresholds": learner.thresholds,
        "settings": learner.settings(),
    }


def restore(description: Mapping[str, Any], weights: Weights, features: Features) -> Learner:
    task = TASKS[description["task"]](description)
    learner = LEARNERS[description["learner"]](task, description["settings"], weights, features)
    learner.thresholds = description["thresholds"]
    return learner
