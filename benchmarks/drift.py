"""Does a change of lamp raise the drift alert, and does a steady line raise none?

    .venv/bin/python benchmarks/drift.py [--seeds 10]

Each seed is another stretch of needle.py's line, whose lamp swings slowly all the time, with a
split in one frame of twenty. A round is 50 labels, and 100 new frames arrive in each.
"""

import argparse
from functools import partial
from typing import Any

import numpy as np
from keeping import kept
from needle import example, line_features

from nextlabel.offline.reading import read_features
from nextlabel_model import drift
from nextlabel_model.acquisition.batch import Quota
from nextlabel_model.acquisition.strategy import DEFAULT
from nextlabel_model.comparison import change
from nextlabel_model.simulation.replay import Labelled, Replay
from nextlabel_model.tasks.masks import Masks

FRAMES, LINE, SPLIT_SHARE = 50_000, 1, 0.05
TUNED_ON = 3  # the first stretches
ARCHIVE, BATCH, ARRIVING = 300, 50, 100
STEADY_ROUNDS, CHANGE_ROUND, ROUNDS_AFTER = 20, 3, 1
STRETCH = ARCHIVE + STEADY_ROUNDS * ARRIVING


def follow(seed: int, rounds: int, change_round: int) -> dict[str, Any]:
    """After each round, how near each sign is to an alarm, which is 1."""
    features, projection = line_features(FRAMES, LINE)
    split = np.random.default_rng(seed).random(STRETCH) < SPLIT_SHARE
    pool = [
        example(
            LINE,
            seed * STRETCH + at,
            bool(split[at]),
            new_lamp=at >= ARCHIVE + change_round * ARRIVING,
        )
        for at in range(ARCHIVE + rounds * ARRIVING)
    ]
    read_features({e.stamp: e.frame for e in pool}, features, projection)
    means = np.stack([features.read(e.frame, projection).grid.mean((0, 1)) for e in pool])
    task = Masks(("split",))
    replay = Replay(Labelled(task, pool, (), features, projection), DEFAULT, seed, arrived=ARCHIVE)
    corrections, by_corrections, by_frames, checked = [], [], [], ARCHIVE
    for round in range(1, rounds + 1):
        replay.arrive(arrived := ARCHIVE + round * ARRIVING)
        picks = replay.pick(Quota(BATCH))
        if scout := replay.calibrated():
            for pick in picks:
                drawn = task.accept(
                    task.propose(scout.predict(pool[pick.id].frame), scout.thresholds)
                )
                changed = change(task, drawn, pool[pick.id].truth())
                corrections.append(drift.Correction(changed, pick.uncertainty, bool(drawn.any())))
        replay.label(picks)
        by_corrections.append(drift.evidence(corrections))
        older = np.random.default_rng(0).permutation(checked)[: drift.KNOWN]
        known = np.union1d(older, range(checked - drift.KNOWN // 5, checked))
        by_frames.append(drift.shift(means[[*known, *range(checked, arrived)]], len(known)))
        checked = arrived - (arrived - checked) % drift.WINDOW
    return {"corrections": by_corrections, "frames": by_frames, "trace": corrections}


def main() -> None:
    parser = argparse.ArgumentParser(description=str(__doc__).splitlines()[0])
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(TUNED_ON, TUNED_ON + parser.parse_args().seeds)
    lines = {
        "lamp": (CHANGE_ROUND + ROUNDS_AFTER, CHANGE_ROUND, CHANGE_ROUND),
        "steady": (STEADY_ROUNDS, STEADY_ROUNDS, 0),
    }
    for name, (rounds, change_round, first) in lines.items():
        runs = [kept(f"drift/{name}-{s}", partial(follow, s, rounds, change_round)) for s in seeds]
        peaks = {
            sign: [max(run[sign][first:]) for run in runs] for sign in ("frames", "corrections")
        }
        alarms = (np.max(list(peaks.values()), 0) >= 1).sum()
        print(
            f"{name}: an alert in {alarms} of {len(runs)} within {(rounds - first) * BATCH} labels"
        )
        for sign, own in peaks.items():
            print(f"  {sign}, as a share of an alarm:", np.round(own, 2))


if __name__ == "__main__":
    main()
