"""The options that the offline commands share, checked before any work."""

import logging

from nextlabel.errors import NextlabelError
from nextlabel.models import training_recipe
from nextlabel.settings import Settings, Tuning
from nextlabel_model.acquisition.amount import Amount
from nextlabel_model.acquisition.scores import OF_THE_SPREAD
from nextlabel_model.acquisition.strategy import Strategy
from nextlabel_model.learners.finetuned import Finetuned, Recipe
from nextlabel_model.learners.scout import Scout

log = logging.getLogger(__name__)


def chosen_strategy(name: str) -> Strategy:
    try:
        strategy = Strategy.parse(name)
    except ValueError as error:
        raise NextlabelError(str(error)) from None
    if strategy.members == 1 and strategy.score in OF_THE_SPREAD:
        log.warning("A single network never differs from itself, so %s scores all alike.", name)
    return strategy


def chosen_amount(written: int | str) -> Amount:
    try:
        return Amount.parse(written)
    except ValueError as error:
        raise NextlabelError(str(error)) from None


def check_learner(learner: str) -> None:
    if learner not in (Scout.name, Finetuned.name):
        raise NextlabelError(f"There is no learner {learner!r}. Use scout or finetuned.")


def chosen_networks(learner: str, settings: Settings, tuning: Tuning) -> Recipe | None:
    """The recipe of a committee of fine-tuned networks, or None for the scout's heads."""
    check_learner(learner)
    return training_recipe(settings, tuning) if learner == Finetuned.name else None
