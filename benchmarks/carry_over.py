"""Does the scout's gain carry over? The fine-tuned model on B picked labels, and on 2B random ones.

    .venv/bin/python benchmarks/carry_over.py DATASETS

The picks are those of selection.py. Each model has the service's 400 steps, with no time limit.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from keeping import kept
from selection import PLANS, SEEDS, labelled, runs_of

from nextlabel.settings import MAX_MINUTES
from nextlabel_model.acquisition.strategy import RANDOM, Strategy
from nextlabel_model.learners.finetuned import Recipe
from nextlabel_model.simulation.replay import Replay

NAMES = ("kolektor-sdd", "magnetic-tile")
BUDGETS = {"default": 1, RANDOM: 2}


def measure(folder: Path, strategy: str, seed: int) -> dict[str, Any]:
    data, plan = labelled(folder), PLANS[folder.name]
    picks = runs_of(folder, plan, strategy, run=True)[SEEDS.index(seed)].picks
    recipe = Recipe.choose(data.features.device, minutes=MAX_MINUTES)
    replay = Replay(data, Strategy.parse(strategy), seed, recipe)
    replay.label(picks[: BUDGETS[strategy] * plan.budget])
    return {"score": replay.score()}


def main() -> None:
    parser = argparse.ArgumentParser(description=str(__doc__).splitlines()[0])
    parser.add_argument("datasets", type=Path)
    datasets = parser.parse_args().datasets
    for name in NAMES:
        for strategy, times in BUDGETS.items():
            run = partial(measure, datasets / name, strategy)
            scores = [
                kept(f"carry-over/{name}-{strategy}-{seed}", partial(run, seed))["score"]
                for seed in SEEDS[:3]
            ]
            labels = times * PLANS[name].budget
            print(f"{name}, {labels} by {strategy}: {np.mean(scores):.3f}", np.round(scores, 3))


if __name__ == "__main__":
    main()
