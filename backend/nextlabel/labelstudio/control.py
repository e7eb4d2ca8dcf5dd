"""What a served control must do."""

from dataclasses import dataclass
from typing import Any, Protocol

from nextlabel.labelstudio.projects import Json
from nextlabel_model.frames import Size
from nextlabel_model.tasks import Task


@dataclass(frozen=True)
class Tag:
    """A control as the labelling config declares it."""

    name: str
    image: str
    """The name of its Image tag."""
    data_key: str
    labels: tuple[str, ...]
    """As results spell them. Sorted, so that reordering them in the config changes nothing."""

    def image_url(self, data: Json) -> str:
        """Empty if the task has none."""
        # Files uploaded before the project had a config are kept under this key.
        value: Any = data.get(self.data_key, data.get("$undefined$"))
        if value is None:
            value = data
            for part in self.data_key.split("."):
                value = value.get(part) if isinstance(value, dict) else None
        return value.strip() if isinstance(value, str) else ""


class Control(Protocol):
    """Converts between Label Studio's result entries and one kind of task."""

    @property
    def tag(self) -> Tag: ...

    @property
    def task(self) -> Task: ...

    def read(self, results: list[Json], size: Size) -> Any:
        """The task's truth for an image of that size. Raises `LabelError`."""

    def write(self, proposal: Any, classes: tuple[str, ...]) -> list[Json]:
        """Result entries for the proposal of a model that knows `classes`."""
