"""Reading a dataset's labels and features, as the service does with a project's."""

import hashlib
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from nextlabel.errors import NextlabelError
from nextlabel.models import features, read_projection, write_projection
from nextlabel.offline.folders import skipping
from nextlabel.progress import track
from nextlabel.settings import Settings
from nextlabel_model.datasets.folder import Dataset
from nextlabel_model.folds import VALIDATION, Folds
from nextlabel_model.frames import Example, Floats, Frame
from nextlabel_model.learners.features import PROJECTION_IMAGES, RECIPE, Features, Projection

Name = TypeVar("Name")


def read_labels(dataset: Dataset, names: Sequence[str]) -> list[Example]:
    examples = []
    for name in track(names, "Reading labels"):
        with skipping(name):
            example = dataset.example(name)
            example.frame.pixels()  # a file that is cut short must not end the run halfway
            examples.append(example)
    return examples


def kept_projection(
    settings: Settings, source: str, frames: Sequence[Frame], finest: float = 0
) -> Projection:
    """One for each source of images, so that the next command on it reads only new ones."""
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    source += f" {finest:g}" * bool(finest)
    name = hashlib.sha256(f"{RECIPE} {source}".encode(errors="surrogateescape")).hexdigest()[:16]
    folder = settings.data_dir / "folders" / name
    if projection := read_projection(folder):
        return projection

    def readable() -> Iterator[Frame]:
        for frame in sorted(frames, key=lambda frame: frame.key):
            with skipping(frame.key):
                frame.pixels()
                yield frame

    if not (projection := features(settings).fit_projection(readable(), finest)):
        raise NextlabelError("No image is left: each is labelled already, or unreadable.")
    if len(frames) >= PROJECTION_IMAGES:
        write_projection(folder, projection)
    return projection


def read_features(
    frames: Mapping[Name, Frame], cache: Features, projection: Projection
) -> dict[Name, Frame]:
    """Those that can be read."""
    read = {}
    for name in track(list(frames), "Reading images"):
        with skipping(str(name)):
            cache.read(frames[name], projection)
            read[name] = frames[name]
    return read


def give_folds(
    examples: Sequence[Example], cache: Features, projection: Projection | None, deadline: float
) -> tuple[list[Example], int]:
    """The examples with their folds, and how many of the first had their features read in time."""

    def grid_of(key: str) -> Floats | None:
        return cache.cached_grid(key, projection) if projection else None

    folds, given, read = Folds(grid_of), [], 0
    for at, example in enumerate(track(examples, "Reading images")):
        if projection and (at < PROJECTION_IMAGES or time.monotonic() < deadline):
            cache.read(example.frame, projection)
            read = at + 1
        fold = folds.give(example.frame.key, example.present, reserved=example.reserved)
        given.append(replace(example, fold=VALIDATION if example.reserved else fold))
    return given, read
