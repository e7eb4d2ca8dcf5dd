"""A dataset folder: `dataset.json`, `images/`, and `masks/` with one class index per pixel."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from nextlabel_model.frames import Bytes
from nextlabel_model.tasks.masks import IGNORE

BACKGROUND = "background"


@dataclass(frozen=True)
class Dataset:
    root: Path
    listed_classes: Sequence[str]
    pool: Sequence[str]
    test: Sequence[str]

    @classmethod
    def open(cls, root: Path) -> "Dataset":
        facts = json.loads((root / "dataset.json").read_bytes())
        if facts["task"] != "segmentation":
            raise ValueError(f"{root} is a {facts['task']} set. Only segmentation sets are read.")
        return cls(root, facts["classes"], facts["pool"], facts["test"])

    @property
    def classes(self) -> tuple[str, ...]:
        """Without the background."""
        return tuple(name for name in self.listed_classes if name != BACKGROUND)

    def image_path(self, name: str) -> Path:
        return self.root / "images" / name

    def mask_path(self, name: str) -> Path:
        return (self.root / "masks" / name).with_suffix(".png")

    def mask(self, name: str) -> Bytes:
        """0 for background and i + 1 for `classes[i]`, whether or not the set has a background."""
        table = np.full(256, IGNORE, np.uint8)
        for index, listed in enumerate(self.listed_classes):
            table[index] = 0 if listed == BACKGROUND else self.classes.index(listed) + 1
        with Image.open(self.mask_path(name)) as image:
            return table.take(np.asarray(image))

    def describe(self, **facts: object) -> None:
        """Write `dataset.json`."""
        lists = {"classes": self.listed_classes, "pool": self.pool, "test": self.test}
        text = json.dumps({"task": "segmentation", **facts, **lists}, indent=1)
        (self.root / "dataset.json").write_text(text, encoding="utf-8")
