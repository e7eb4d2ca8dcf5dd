"""What the rest of nextlabel asks of a trained model."""

from typing import Any, Protocol

from numpy.typing import NDArray

from nextlabel_model.frames import Frame
from nextlabel_model.tasks import Task


class Predictor(Protocol):
    name: str
    task: Task
    thresholds: list[float]
    has_heads: bool
    """Whether it has, for every fold, weights that never trained on it."""

    def predict(self, frame: Frame, unseen: int | None = None) -> Any:
        """The task's output at the frame's own size.

        With `unseen`, by weights that never trained on that fold, if the learner has such.
        """


class Learner(Predictor, Protocol):
    def settings(self) -> dict[str, Any]: ...

    def weights(self) -> dict[str, NDArray[Any]]: ...
