"""Does `default` find a defect that no starting label shows, even in a pool full of copies?

    .venv/bin/python benchmarks/blind_spot.py DATASETS [--copies 1 10] [--radius 28]

Four of kolektor-sdd's clean images get a painted blister, of about a crack's area. The starting
labels are two cracks and three clean images. With `--copies 10`, every image of the pool is there
ten times, with noise.
"""

import argparse
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from keeping import kept
from selection import PLANS, SEEDS, labelled

from nextlabel.offline.reading import read_features
from nextlabel_model.acquisition.batch import Pick
from nextlabel_model.acquisition.strategy import RANDOM, Strategy
from nextlabel_model.frames import Bytes, Example, Frame
from nextlabel_model.simulation.replay import Labelled, Replay, Run
from nextlabel_model.simulation.study import Study
from nextlabel_model.tasks.masks import Masks

NAME = "kolektor-sdd"
CRACK, BLISTER = 1, 2
PLANTED, NOISE = 4, 2  # the noise is in grey levels


def with_blister(example: Example, radius: int, seed: int) -> Example:
    """A low dome, lit from one side."""
    size = example.frame.size
    centre = np.random.default_rng(seed).uniform(0.2, 0.8, 2) * size
    y, x = (np.indices(size) - centre[:, None, None]) / radius
    inside = y**2 + x**2 < 1

    def pixels() -> Bytes:
        shaded = example.frame.pixels() * (1 + 0.35 * inside * y)[..., None]
        return np.array(shaded.clip(0, 255), np.uint8)

    frame = Frame(f"{example.frame.key}-blister{radius}", size, pixels)
    truth = inside * np.uint8(BLISTER)
    return Example(frame, lambda: truth, example.stamp, frozenset({BLISTER}), -1)


def noisy_copy(example: Example, copy: int) -> Example:
    def pixels() -> Bytes:
        rng = np.random.default_rng([copy, *example.frame.key.encode()])
        noise = rng.standard_normal((*example.frame.size, 1), np.float32) * NOISE
        return np.clip(example.frame.pixels() + noise + 0.5, 0, 255).astype(np.uint8)

    frame = Frame(f"{example.frame.key}-{copy}", example.frame.size, pixels)
    return replace(example, frame=frame, stamp=f"{example.stamp} {copy}") if copy else example


@cache
def planted(datasets: Path, copies: int, radius: int) -> Labelled:
    """The originals come first."""
    data = labelled(datasets / NAME)
    pool = list(data.pool)
    for id in [id for id, example in enumerate(pool) if not example.present][:PLANTED]:
        pool[id] = with_blister(pool[id], radius, id)
    pool = [noisy_copy(example, copy) for copy in range(copies) for example in pool]
    read_features({e.stamp: e.frame for e in pool}, data.features, data.projection)
    return replace(data, task=Masks((*data.task.classes, "blister")), pool=pool)


def measure(datasets: Path, copies: int, radius: int, strategy: str, seed: int) -> dict[str, Any]:
    data, plan = planted(datasets, copies, radius), PLANS[NAME]
    originals = len(data.pool) // copies
    shuffled = list(map(int, np.random.default_rng(seed).permutation(originals)))
    cracks, clean = ([i for i in shuffled if data.pool[i].present == c] for c in ({CRACK}, set()))
    replay = Replay(data, Strategy.parse(strategy), seed)
    replay.label(Pick(id, "start") for id in [*cracks[:2], *clean[:3]])
    beyond = plan.stops_beyond(len(data.pool)) if strategy == RANDOM else []
    run = replay.follow(plan, plan.stops() + beyond)
    picked = [pick.id % originals for pick in run.picks[: plan.budget]]
    blisters = [at for at, id in enumerate(picked, 1) if BLISTER in data.pool[id].present]
    return {
        "labelled": run.labelled,
        "score": run.score,
        "first_blister": min(blisters, default=None),
        "cracks": len({id for id in picked if CRACK in data.pool[id].present}),
        "repeats": len(picked) - len(set(picked)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=str(__doc__).splitlines()[0])
    parser.add_argument("datasets", type=Path)
    parser.add_argument("--copies", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--radius", type=int, default=28, help="of a blister, in pixels")
    options = parser.parse_args()
    for copies in options.copies:
        runs = {}
        for strategy in ("default", RANDOM):
            trials = [(copies, options.radius, strategy, seed) for seed in SEEDS[:3]]
            results = [
                kept("blind-spot/{}-{}-{}-{}".format(*t), partial(measure, options.datasets, *t))
                for t in trials
            ]
            runs[strategy] = [Run(result["labelled"], result["score"]) for result in results]
            facts = {
                key: [r[key] for r in results] for key in ("first_blister", "cracks", "repeats")
            }
            print(f"{copies} of each, {strategy}:", facts)
        study = Study(PLANS[NAME].stops(), runs[RANDOM], runs)
        for strategy in runs:
            score = np.mean(study.scores(strategy))
            print(f"{copies} of each, {strategy}: IoU {score:.3f}, saving {study.saving(strategy)}")


if __name__ == "__main__":
    main()
