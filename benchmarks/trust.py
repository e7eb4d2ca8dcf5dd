"""Are wrong labels found, and do frames like the flagged ones sink?

.venv/bin/python benchmarks/trust.py suspects DATASETS
.venv/bin/python benchmarks/trust.py unusable DATASETS
"""

import argparse
from collections import Counter
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from corruption import corrupt
from keeping import kept, settings_in
from selection import PLANS, SEEDS, labelled

from nextlabel.offline.reading import read_features
from nextlabel.offline.sources import from_folder
from nextlabel_model.acquisition.batch import Quota
from nextlabel_model.acquisition.strategy import DEFAULT
from nextlabel_model.datasets.folder import Dataset
from nextlabel_model.folds import Folds
from nextlabel_model.frames import Bytes, Example, Frame
from nextlabel_model.learners.scout import Scouting
from nextlabel_model.simulation.replay import Labelled, Replay
from nextlabel_model.suspects import suspicions

CORRUPTED, BLURRED = 0.1, 0.3
BLURRED_SETS, BLURRED_POOL, ROUNDS = (
    ("kolektor-sdd", "magnetic-tile", "neu-det", "trashnet"),
    400,
    8,
)


def find_corrupted(folder: Path, seed: int) -> dict[str, Any]:
    data, rng = labelled(folder), np.random.default_rng(seed)
    pool, spoilt = [data.pool[at] for at in rng.permutation(len(data.pool))], {}
    count = round(CORRUPTED * len(pool))
    for at in [at for at, example in enumerate(pool) if example.present][:count]:
        truth, spoilt[at] = corrupt(data.task, pool[at].truth(), rng)
        pool[at] = replace(
            pool[at], truth=partial(_itself, truth), present=data.task.present(truth)
        )
    folds = Folds(partial(data.features.cached_grid, projection=data.projection))
    pool = [replace(e, fold=folds.give(e.frame.key, e.present)) for e in pool]
    scout = Scouting(data.task, data.features, data.projection, thorough=True).fit(pool, seed)
    strengths = [found.strength if found else -1 for found in suspicions(scout, pool)]
    top = np.argsort(strengths)[::-1][:count].tolist()
    return {
        "spoilt": Counter(spoilt.values()),
        "found": Counter(spoilt[at] for at in top if at in spoilt),
    }


def _itself(truth: Any) -> Any:
    return truth


def blurred(example: Example, seed: int) -> Example:
    """Out of focus, or smeared along the belt, by 0.5% to 1.5% of the image's side."""
    rng = np.random.default_rng(seed)
    width = float(np.sqrt(np.prod(example.frame.size)) * rng.uniform(0.005, 0.015))
    height = width if rng.random() < 0.5 else 0.1

    def pixels() -> Bytes:
        return np.asarray(cv2.GaussianBlur(example.frame.pixels(), (0, 0), width, sigmaY=height))

    return replace(example, frame=Frame(f"{example.frame.key}-blurred", example.frame.size, pixels))


@cache
def with_blur(folder: Path) -> Labelled:
    whole = Dataset.open(folder)
    order = np.random.default_rng(0).permutation(len(whole.pool))[:BLURRED_POOL]
    sample = replace(whole, pool=[whole.pool[at] for at in order], test=whole.test[:20])
    data = from_folder(settings_in("selection/data"), sample)
    pool = list(data.pool)
    spoilt = range(round(BLURRED * len(pool)))
    pool[: len(spoilt)] = (blurred(pool[at], at) for at in spoilt)
    read_features({e.stamp: e.frame for e in pool}, data.features, data.projection)
    return replace(data, pool=pool, unusable=frozenset(spoilt))


def meet_blurred(folder: Path, seed: int) -> dict[str, Any]:
    data = with_blur(folder)
    replay, rounds = Replay(data, DEFAULT, seed), []
    for _ in range(ROUNDS):
        picks = replay.pick(Quota())
        rounds.append([pick.id in data.unusable for pick in picks if pick.reason != "random"])
        replay.label(picks)
    found = sum(bool(example.present) for example in replay.examples)
    sharp = sum(bool(e.present) for at, e in enumerate(data.pool) if at not in data.unusable)
    return {"rounds": rounds, "found": found, "sharp": sharp}


def main() -> None:
    parser = argparse.ArgumentParser(description=str(__doc__).splitlines()[0])
    parser.add_argument("part", choices=["suspects", "unusable"])
    parser.add_argument("datasets", type=Path)
    options = parser.parse_args()
    suspects = options.part == "suspects"
    for name in PLANS if suspects else BLURRED_SETS:
        measure = partial(find_corrupted if suspects else meet_blurred, options.datasets / name)
        runs = [kept(f"{options.part}/{name}-{seed}", partial(measure, seed)) for seed in SEEDS[:3]]
        if suspects:
            spoilt, found = (
                sum((Counter(r[k]) for r in runs), Counter[str]()) for k in ("spoilt", "found")
            )
            by_kind = {how: f"{found[how] / count:.0%}" for how, count in spoilt.items()}
            print(f"{name}: {found.total() / spoilt.total():.0%} of {spoilt.total()}", by_kind)
        else:
            early, late = (
                np.mean([met for run in runs for picks in run["rounds"][part] for met in picks])
                for part in (slice(3), slice(3, None))
            )
            finds = [run["found"] for run in runs], runs[0]["sharp"]
            print(f"{name}: {early:.1%} in rounds 1 to 3, then {late:.1%}; with objects:", *finds)


if __name__ == "__main__":
    main()
