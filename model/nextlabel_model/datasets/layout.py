"""How one kind of label is kept in a dataset folder."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

from nextlabel_model.datasets.images import list_images
from nextlabel_model.errors import DatasetError
from nextlabel_model.frames import Size
from nextlabel_model.tasks import Task


class Layout(ABC):
    kind: ClassVar[str]
    """Its `task` in `dataset.json`."""
    file: ClassVar[str]

    def __init__(self, root: Path, listed: Sequence[str] | None) -> None:
        """`listed` is the `classes` of `dataset.json`, if that names them."""
        self.path, self.listed = root / self.file, listed

    @cached_property
    def images(self) -> list[str]:
        return list_images(self.path.parent / "images")

    def image_named(self, written: str) -> str:
        """The file that a label names: in any case, and with or without folders or a suffix."""
        parts = PurePosixPath(written.strip().replace("\\", "/")).parts
        for start in range(len(parts)):
            name = "/".join(parts[start:])
            found = self._spellings.get(name.casefold(), [])
            if start and start == len(parts) - 1:
                # A label for cam2/a.jpg is not one for cam1/a.jpg.
                found = [image for image in found if "/" not in image]
            if name in found or len(found) == 1:
                return name if name in found else found[0]
        raise DatasetError(
            f"{self.path} labels {written!r}, and no one file in images/ has that name. Add the "
            "file, or remove its label. If several have that name, give its folder too."
        )

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in self.images:
            path = PurePosixPath(name.casefold())
            for spelling in {str(path), str(path.with_suffix("")), path.name, path.stem}:
                spellings.setdefault(spelling, []).append(name)
        return spellings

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

    @abstractmethod
    def write_truths(self, task: Task, truths: Iterable[tuple[str, Size, Any]]) -> None:
        """Write a label for each named image of that size."""
