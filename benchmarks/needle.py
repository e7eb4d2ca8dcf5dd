"""Sixty splits among many generated frames, nine of them known: how many do 300 labels find?

    .venv/bin/python benchmarks/needle.py [--frames 50000] [--line 1] [--seeds 1]

The frames are those of `synth panels --hard`, shrunk to 192 x 144. Their features are kept in
benchmarks/results/needle/, at 38 KB a frame, so a run resumes.
"""

import argparse
from collections import Counter
from functools import cache, partial
from typing import Any

import numpy as np
from keeping import kept, settings_in

from nextlabel.models import features
from nextlabel.offline.reading import kept_projection, read_features
from nextlabel_model.acquisition.batch import Pick, Quota
from nextlabel_model.acquisition.strategy import Strategy
from nextlabel_model.frames import Bytes, Example, Frame
from nextlabel_model.learners.features import Features, Projection
from nextlabel_model.resampling import resize
from nextlabel_model.simulation.replay import Labelled, Replay
from nextlabel_model.synthetic.panels import draw_panel
from nextlabel_model.tasks.masks import Masks

SIZE = (144, 192)
SPLITS, KNOWN, LABELS = 60, 9, 300
STRATEGIES = ("default", "entropy")


@cache
def splits(frames: int, line: int) -> list[int]:
    """The known ones first."""
    return list(map(int, np.random.default_rng(line).choice(frames, SPLITS, replace=False)))


def example(line: int, index: int, split: bool, *, new_lamp: bool = False) -> Example:
    draw = partial(draw_panel, line, index, split, hard=True, new_lamp=new_lamp)

    def pixels() -> Bytes:
        return resize(draw().pixels, SIZE)[..., None].repeat(3, 2)

    def truth() -> Bytes:
        mask = resize(draw().mask * np.uint8(255), SIZE) if split else np.zeros(SIZE)
        return np.greater(mask, 64).astype(np.uint8)

    key = f"{index * 2654435761 % 2**32:08x}" + "-split" * split + "-lamp" * new_lamp
    return Example(Frame(key, SIZE, pixels), truth, key, frozenset({1} if split else ()), -1)


def pool_of(frames: int, line: int) -> list[Example]:
    return [example(line, index, index in splits(frames, line)) for index in range(frames)]


@cache
def line_features(frames: int, line: int) -> tuple[Features, Projection]:
    settings, pool = settings_in(f"needle/{frames}-{line}"), pool_of(frames, line)
    return features(settings), kept_projection(settings, "needle", [e.frame for e in pool])


@cache
def labelled(frames: int, line: int) -> Labelled:
    pool = pool_of(frames, line)
    read_features({e.stamp: e.frame for e in pool}, *line_features(frames, line))
    return Labelled(Masks(("split",)), pool, (), *line_features(frames, line))


def search(frames: int, line: int, strategy: str, seed: int) -> dict[str, Any]:
    replay = Replay(labelled(frames, line), Strategy.parse(strategy), seed)
    replay.label(Pick(index, "start") for index in splits(frames, line)[:KNOWN])
    hidden = set(splits(frames, line)[KNOWN:])
    while (left := KNOWN + LABELS - len(replay.examples)) > 0:
        replay.label(replay.pick(Quota(min(Quota.size, left))))
    picks = replay.run.picks[KNOWN:]
    missed = hidden - {pick.id for pick in picks}
    return {
        "found": np.cumsum([pick.id in hidden for pick in picks])[49::50].tolist(),
        "by_reason": Counter(pick.reason for pick in picks if pick.id in hidden),
        "missed": Counter(draw_panel(line, index, 1, hard=True).look for index in missed),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=str(__doc__).splitlines()[0])
    parser.add_argument("--frames", type=int, default=50_000)
    parser.add_argument("--line", type=int, default=1, help="the generator's seed; 0 was tuned on")
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    print(f"Of {SPLITS - KNOWN} hidden splits, those found after every 50 labels:")
    for strategy in STRATEGIES:
        for seed in range(options.seeds):
            run = (options.frames, options.line, strategy, seed)
            print(strategy, seed, kept("needle/" + "-".join(map(str, run)), partial(search, *run)))


if __name__ == "__main__":
    main()
