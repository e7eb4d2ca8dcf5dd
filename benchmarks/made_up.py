"""Pools far larger than can be read here: generated panels, and features made up of theirs."""

import numpy as np
from keeping import RESULTS
from PIL import Image

from nextlabel_model.datasets.folder import Dataset, describe_dataset
from nextlabel_model.learners.features import Reading
from nextlabel_model.synthetic.writing import write_panels

LARGE, SWAPPED = (5472, 3648), 6


def panels(*, large: bool = False) -> Dataset:
    """A fifth have a split. The large ones are fewer, and enlarged."""
    root, count = RESULTS / ("large panels" if large else "panels"), 16 if large else 64
    if not (root / "frames.json").exists():
        names = list(write_panels(root, count, 5, 0.4 if large else 0.2))
        for path in root.glob("*/*") if large else ():
            how = Image.Resampling.NEAREST if path.suffix == ".png" else Image.Resampling.BICUBIC
            Image.open(path).resize(LARGE, how).save(path)
        describe_dataset(root, task="segmentation", classes=["background", "split"], pool=names)
    return Dataset.open(root)


def varied(reading: Reading, number: int) -> Reading:
    """With a few patches swapped, so that it is no near-duplicate."""
    rng, patches = (
        np.random.default_rng(number),
        reading.grid.reshape(-1, reading.grid.shape[2]).copy(),
    )
    places = rng.choice(len(patches), SWAPPED, replace=False)
    patches[places] = patches[np.roll(places, 1)]
    return reading._replace(grid=patches.reshape(reading.grid.shape))
