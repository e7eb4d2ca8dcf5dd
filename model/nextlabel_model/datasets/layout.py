"""How one kind of label is kept in a dataset folder."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from nextlabel_model.frames import Size
from nextlabel_model.tasks import Task


class Layout(ABC):
    kind: ClassVar[str]
    """Its `task` in `dataset.json`."""
    file: ClassVar[str]

    def __init__(self, root: Path, listed: Sequence[str] | None) -> None:
        """`listed` is the `classes` of `dataset.json`, if that names them."""
        self.path, self.listed = root / self.file, listed

    def facts(self, task: Task) -> dict[str, Any]:
        """What else `dataset.json` must say, for what `write` wrote to be read."""
        return {}

    @property
    @abstractmethod
    def task(self) -> Task: ...

    @abstractmethod
    def has(self, name: str) -> bool:
        """Whether that image is labelled."""

    @abstractmethod
    def truth(self, name: str, size: Size) -> Any: ...

    @abstractmethod
    def write(
        self, task: Task, thresholds: Sequence[float], outputs: Iterable[tuple[str, Any]]
    ) -> None:
        """Write a model's output for each named image."""
