"""What a labelling config declares, and what a served control must do."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from nextlabel.labelstudio.projects import Json, checked_results
from nextlabel_model.frames import Size
from nextlabel_model.tasks import Task

_UNASKED = "nextlabel-unasked"


@dataclass(frozen=True)
class Picture:
    """An Image tag."""

    name: str
    data_key: str

    def url(self, data: Json) -> str:
        """Empty if the task has none."""
        # Files uploaded before the project had a config are kept under this key.
        value: Any = data.get(self.data_key, data.get("$undefined$"))
        if value is None:
            value = data
            for part in self.data_key.split("."):
                value = value.get(part) if isinstance(value, dict) else None
        return value.strip().encode(errors="replace").decode() if isinstance(value, str) else ""


class Option(NamedTuple):
    """A Label or a Choice."""

    stored: str
    """As results spell it: its alias, if it has one."""
    shown: str


class Condition(NamedTuple):
    """A `visibleWhen` on choices."""

    selected: bool
    control: str
    """Empty for any."""
    values: tuple[str, ...]
    """Empty for any."""


@dataclass(frozen=True)
class Tag:
    """A control as the labelling config declares it."""

    kind: str
    """The tag's own name, in lower case, as results give it."""
    name: str
    options: tuple[Option, ...]
    """Sorted, so that reordering them in the config changes nothing."""
    multiple: bool = False
    smart: bool = False
    conditions: tuple[Condition, ...] = ()


class Control(Protocol):
    """Converts between Label Studio's result entries and one kind of task.

    It may stand for several tags.
    """

    @property
    def picture(self) -> Picture: ...

    @property
    def task(self) -> Task: ...

    @property
    def drawn_with(self) -> set[str]:
        """The names of the tags that get its proposals."""

    @property
    def topics(self) -> set[str]:
        """What it asks. About a topic that is new, an older annotation says nothing."""

    def class_of(self, label: str) -> str:
        """The task's name for the first label of that spelling."""

    def read(self, results: list[Json], size: Size) -> Any:
        """The task's truth for an image of that size. Raises `LabelError`."""

    def write(self, proposal: Any, classes: Sequence[str]) -> list[Json]:
        """Result entries for the proposal of a model that knows `classes`."""


def signature(control: Control) -> str:
    """Changes whenever labels must be read again, and proposals drawn again."""
    return hashlib.sha256(repr(control).encode()).hexdigest()[:16]


def mark_unasked(results: list[Json], topics: Iterable[str]) -> list[Json]:
    """For our own copy of an annotation that is older than those topics."""
    return [*checked_results(results), *({"type": _UNASKED, "topic": t} for t in sorted(topics))]


def unasked(results: list[Json]) -> set[str]:
    return {str(entry.get("topic")) for entry in results if entry.get("type") == _UNASKED}


def find_option(options: Sequence[Option], names: object) -> int | None:
    """The first that one of the names spells. Imported labels often differ in case."""
    for spell in (str, lambda name: str(name).strip().casefold()):
        for spellings in zip(*options, strict=True):
            spelled = list(map(spell, spellings))
            named = set(map(spell, names if isinstance(names, list) else [names]))
            if found := [index for index, name in enumerate(spelled) if name in named]:
                return found[0]
    return None
