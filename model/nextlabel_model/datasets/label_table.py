"""`labels.csv`: the columns `image` and `label`. An image with several labels has several rows."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from nextlabel_model.datasets.layout import Layout
from nextlabel_model.datasets.text import FORMULA, csv_bytes, read_text
from nextlabel_model.errors import DatasetError
from nextlabel_model.frames import Bytes, Size
from nextlabel_model.tasks import Task
from nextlabel_model.tasks.classes import Classes, Question

_HEADERS = (("image", "file", "filename", "file_name"), ("label", "class", "choice", "category"))


class LabelTable(Layout):
    kind, file = "classification", "labels.csv"
    multiple = False

    @cached_property
    def task(self) -> Classes:
        spellings = {label.casefold(): label for _, _, label in reversed(self._rows) if label}
        classes = tuple(self.listed or sorted(spellings.values()))
        return Classes(classes, (Question(len(classes), self.multiple),))

    def facts(self, task: Task) -> dict[str, Any]:
        questions = task.describe()["questions"]
        return {"multiple": len(questions) > 1 or questions[0]["multiple"]}

    def has(self, name: str) -> bool:
        return name in self._labels

    def truth(self, name: str, size: Size) -> Bytes:
        return self._labels[name]

    def write(
        self, task: Task, thresholds: Sequence[float], outputs: Iterable[tuple[str, Any]]
    ) -> None:
        rows = []
        for name, output in outputs:
            proposal = task.propose(output, thresholds)
            chosen = [(task.classes[at], f"{proposal[at]:.3f}") for at in np.flatnonzero(proposal)]
            rows += [(name, *answer) for answer in chosen or [("", "")]]
        self.path.write_bytes(csv_bytes(("image", "label", "confidence"), rows))

    def write_truths(self, task: Task, truths: Iterable[tuple[str, Size, Any]]) -> None:
        certain = ((name, task.certain(truth)) for name, _, truth in truths)
        self.write(task, [task.usual_threshold] * len(task.classes), certain)

    @cached_property
    def _labels(self) -> dict[str, Bytes]:
        index = {name.casefold(): at for at, name in enumerate(self.task.classes)}
        labels: dict[str, Bytes] = {}
        for line, image, label in self._rows:
            if label and label.casefold() not in index:
                raise DatasetError(
                    f"{self.path}, line {line}: {label!r} is not among the classes in "
                    "dataset.json. Mend one of them."
                )
            if label or self.multiple:
                truth = labels.setdefault(image, np.zeros(len(index), np.uint8))
                truth[index[label.casefold()] if label else []] = 1
                if truth.sum() > 1 and not self.multiple:
                    raise DatasetError(
                        f"{self.path}, line {line}: {image} gets a second label. Remove one, or "
                        'put "multiple": true in dataset.json if images may have several.'
                    )
        return labels

    @cached_property
    def _rows(self) -> list[tuple[int, str, str]]:
        """The separator is the one under which some row is the header."""
        text = read_text(self.path)
        for separator in ",;\t":
            try:
                if rows := list(_below_header(text, separator)):
                    return [(line, self.image_named(name), label) for line, name, label in rows]
            except csv.Error as error:
                raise DatasetError(f"{self.path} is not CSV ({error}). Mend it.") from None
        raise DatasetError(
            f"{self.path} needs rows under a header `image,label`, and begins with "
            f"{text.strip()[:60].splitlines()[:1]}. Name those two columns so, and fill them."
        )


def _below_header(text: str, separator: str) -> Iterator[tuple[int, str, str]]:
    reader, columns = (
        csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True),
        None,
    )
    for row in reader:
        cells = [cell.strip() for cell in row]
        cells = [c[1:] if c[:1] == "'" and c[1:].startswith(FORMULA) else c for c in cells]
        if columns:
            image, label = (cells[at] if at < len(cells) else "" for at in columns)
            if image:
                yield reader.line_num, image, label
        else:
            names = [cell.casefold() for cell in cells]
            found = [[names.index(name) for name in own if name in names] for own in _HEADERS]
            columns = (found[0][0], found[1][0]) if all(found) else None
