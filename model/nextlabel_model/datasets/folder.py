"""A dataset folder: `images/`, labels in one of the `LAYOUTS`, and `dataset.json`."""

import json
import logging
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from nextlabel_model.datasets.coco import Coco
from nextlabel_model.datasets.images import open_frame
from nextlabel_model.datasets.label_table import LabelTable
from nextlabel_model.datasets.layout import Layout
from nextlabel_model.datasets.mask_files import MaskFiles
from nextlabel_model.datasets.text import read_json
from nextlabel_model.errors import DatasetError
from nextlabel_model.frames import Example
from nextlabel_model.tasks import Task
from nextlabel_model.tasks.task import MAX_CLASSES

log = logging.getLogger(__name__)

LAYOUTS: dict[str, type[Layout]] = {"masks": MaskFiles, "boxes": Coco, "classes": LabelTable}
"""By the name of their task."""


class _Facts(BaseModel):
    task: str | None = None
    classes: list[str] | None = None
    pool: list[str] | None = None
    test: list[str] = []
    multiple: bool = False


@dataclass(frozen=True)
class Dataset:
    root: Path
    layout: Layout
    pool: Sequence[str]
    test: Sequence[str]

    @classmethod
    def open(cls, root: Path) -> "Dataset":
        """What `dataset.json` leaves out comes from the files: the pool is all that is labelled."""
        if not root.is_dir():
            raise DatasetError(f"There is no folder {root}.")
        facts = _read_facts(root / "dataset.json")
        layout = _layout(root, facts.task)(root, facts.classes)
        if isinstance(layout, LabelTable):
            layout.multiple = facts.multiple
        classes = layout.task.classes
        if not 0 < len(set(classes)) == len(classes) <= MAX_CLASSES:
            raise DatasetError(
                f"{root} has {len(classes)} classes. It needs 1 to {MAX_CLASSES}, each named once."
            )
        pool, test = facts.pool, set(facts.test)
        if pool is None:
            pool = [name for name in layout.images if layout.has(name) and name not in test]
            if unlabelled := sum(not layout.has(name) for name in layout.images):
                log.warning("%d image(s) in %s have no label, and are left out.", unlabelled, root)
        elif both := test.intersection(pool):
            log.warning("%d image(s) are in both pool and test, and count as test.", len(both))
            pool = [name for name in pool if name not in test]
        if missing := [name for name in pool if not layout.has(name)]:
            raise DatasetError(
                f"{layout.path} has no label for {missing[0]}, and dataset.json has it in the pool "
                f"({len(missing):,} such images in all). Label them, or take them out."
            )
        if not pool:
            raise DatasetError(f"{layout.path} labels none of the files in {root / 'images'}.")
        return cls(root, layout, pool, facts.test)

    @property
    def task(self) -> Task:
        return self.layout.task

    def image_path(self, name: str) -> Path:
        return self.root / "images" / name

    def sample(self, count: int | None, seed: int) -> list[str]:
        """So many random images of the pool, or all of them, shuffled."""
        if count and count > len(self.pool):
            raise DatasetError(f"{self.root} has {len(self.pool):,} labels, not {count:,}.")
        order = np.random.default_rng(seed).permutation(len(self.pool))
        return [self.pool[index] for index in order[:count]]

    def example(self, name: str) -> Example:
        """With no fold as yet."""
        frame = open_frame(self.image_path(name))
        truth = partial(self.layout.truth, name, frame.size)
        return Example(frame, truth, name, self.task.present(truth()), -1)

    def truth(self, name: str) -> Any:
        return self.layout.truth(name, open_frame(self.image_path(name)).size)


def describe_dataset(root: Path, **facts: object) -> None:
    text = json.dumps(facts, indent=1, ensure_ascii=False)
    (root / "dataset.json").write_text(text, encoding="utf-8")


def _read_facts(path: Path) -> _Facts:
    try:
        return _Facts(**(read_json(path) if path.exists() else {}))
    except ValidationError as error:
        fault = error.errors()[0]
        raise DatasetError(f"{path}: {fault['loc'][0]}: {fault['msg']}. Mend it.") from None


def _layout(root: Path, task: str | None) -> type[Layout]:
    found = [layout for layout in LAYOUTS.values() if (root / layout.file).exists()]
    named = [layout for layout in found if task is None or task.casefold() == layout.kind]
    if len(named) != 1:
        kinds = ", ".join(f"{layout.file} ({layout.kind})" for layout in LAYOUTS.values())
        raise DatasetError(
            f"{root} is not a dataset folder{f' for {task}' if task else ''}. Put the images in "
            f"images/, and beside that the labels, under one of these names: {kinds}. "
            'Where it has several, "task" in dataset.json chooses.'
        )
    return named[0]


def new_folder(place: str | PathLike[str]) -> Path:
    """Checked before the work begins."""
    path = Path(place).expanduser()
    path.mkdir(parents=True, exist_ok=True)
    if any(path.iterdir()):
        raise DatasetError(f"{path} is not empty. Give a new folder, so that nothing is lost.")
    tempfile.TemporaryFile(dir=path).close()
    return path
