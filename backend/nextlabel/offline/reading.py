"""Reading a dataset's labels and features, as the service does with a project's."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from nextlabel.offline.folders import skipping, track
from nextlabel_model.datasets.folder import Dataset
from nextlabel_model.folds import Folds, spread
from nextlabel_model.frames import Example, Frame
from nextlabel_model.learners.features import PROJECTION_IMAGES, Features, Projection


def read_labels(dataset: Dataset, names: Sequence[str]) -> list[Example]:
    """In an order of which every beginning holds every class that it can, and the true share of
    clean images: without those, validation would not see false alarms."""
    examples = []
    for name in track(names, "Reading labels"):
        with skipping(name, {}):
            example = dataset.example(name)
            example.frame.pixels()  # a file that is cut short must not end the run halfway
            examples.append(example)
    drawn = spread([example for example in examples if example.present], len(examples))
    groups = drawn, [example for example in examples if not example.present]
    turns = [(at / len(group), example) for group in groups for at, example in enumerate(group)]
    return [example for _, example in sorted(turns, key=lambda turn: turn[0])]


def fit_projection(features: Features, frames: Sequence[Frame]) -> Projection:
    sample = {frame.key: features.raw(frame.pixels()) for frame in frames[:PROJECTION_IMAGES]}
    projection = Projection.fit(sample.values())
    for key, raw in sample.items():
        features.add(key, raw, projection)
    return projection


def give_folds(
    examples: Sequence[Example], features: Features, projection: Projection | None, deadline: float
) -> tuple[list[Example], int]:
    """The examples with their folds, and how many of the first had their features read in time.

    Of the others, only identical files are sure to share a fold.
    """
    folds, given, read = Folds(), dict[str, int](), 0
    for at, example in enumerate(track(examples, "Reading images")):
        key, classes = example.frame.key, list(map(str, example.present))
        grid = None
        if projection and (at < PROJECTION_IMAGES or time.monotonic() < deadline):
            grid, read = features.read(example.frame, projection).grid, at + 1
        if key not in given:
            given[key] = folds.choose(classes, grid)
            if projection and grid is not None:
                load = partial(features.cached_grid, key, projection)
                folds.add(given[key], classes, grid.mean((0, 1)), load)
            else:
                folds.count(given[key], classes)
    return [replace(example, fold=given[example.frame.key]) for example in examples], read
