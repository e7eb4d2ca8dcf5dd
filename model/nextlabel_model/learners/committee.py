"""Estimators: the networks, or the dropout passes of one, whose opinions a score is made from."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from nextlabel_model.acquisition.scores import OF_THE_SPREAD
from nextlabel_model.acquisition.strategy import Strategy
from nextlabel_model.folds import FOLDS, VALIDATION, spread
from nextlabel_model.frames import Example, Floats, Frame
from nextlabel_model.learners.features import Features, Reading
from nextlabel_model.learners.finetuned import Finetuned, Recipe
from nextlabel_model.learners.scout import Scout
from nextlabel_model.tasks import Located, Task

Committee = Callable[[Frame, Reading], Floats]
"""(members, channels, rows, columns) probabilities, on a whole multiple of the reading's grid."""

NETWORK_DROPOUT = 0.1


def is_the_scout(strategy: Strategy) -> bool:
    return (strategy.estimator, strategy.members) == ("splits", FOLDS)


def divide(strategy: Strategy, examples: Sequence[Example]) -> NDArray[np.bool_]:
    """(networks, examples): what each trains on."""
    count = 1 if strategy.estimator == "dropout" else strategy.members
    if strategy.estimator != "splits":
        return np.ones((count, len(examples)), np.bool_)
    by_class = sorted(spread(examples, len(examples)), key=lambda example: sorted(example.present))
    turn = {example.stamp: at % count for at, example in enumerate(by_class)}
    splits = [e.fold if count == FOLDS else turn[e.stamp] for e in examples]
    return np.not_equal(np.arange(count)[:, None], splits)


def of_heads(strategy: Strategy, heads: Scout, seed: int) -> Committee:
    if strategy.estimator == "dropout":
        heads = heads.dropped(strategy.members, seed)
    return lambda _, reading: heads.opinions(reading, apart=strategy.score in OF_THE_SPREAD)


def of_networks(
    strategy: Strategy,
    task: Task,
    examples: Sequence[Example],
    recipe: Recipe,
    features: Features,
    seed: int,
    progress: Callable[[float], None],
) -> Committee:
    passes, division, networks = 1, divide(strategy, examples), list[Finetuned]()
    if strategy.estimator == "dropout":
        passes, recipe = strategy.members, replace(recipe, dropout=NETWORK_DROPOUT)

    def report(done: float) -> None:
        progress((len(networks) + done) / len(division))

    for allowed in division:
        own = [example for example, kept in zip(examples, allowed, strict=True) if kept]
        own = own if task.can_learn(example.present for example in own) else list(examples)
        own = [replace(example, fold=VALIDATION + 1) for example in own]
        networks.append(
            Finetuned.fit(task, own, recipe, features, seed + len(networks), None, report)
        )

    def opinions(frame: Frame, reading: Reading) -> Floats:
        rows, columns = np.multiply(reading.grid.shape[:2], 2 * task.cells).tolist()
        size = (rows, columns) if isinstance(task, Located) else (1, 1)
        pixels = frame.pixels()
        return np.concatenate([network.opinions(pixels, size, passes) for network in networks])

    return opinions
