"""What the learners need to know about a kind of task."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nextlabel_model.acquisition.scores import Score
from nextlabel_model.frames import Floats, Size
from nextlabel_model.tasks.tallies import Tally, answers_at
from nextlabel_model.tiling import Tile

if TYPE_CHECKING:
    from torch import Tensor

MAX_CLASSES = 254


class Objection(NamedTuple):
    """A way in which a model that never saw a label contradicts it."""

    kind: Literal["missing", "confused", "shifted", "unfounded"]
    """The label lacks an object of that class, gives it another class, has it beside its place, or
    has one where none is seen."""
    channel: int
    strength: float
    """From 0 to 1."""


@dataclass(frozen=True)
class Task(ABC):
    """Networks map pixels to a grid of logits; the task gives those a meaning.

    Channel 0 is the background and channel i + 1 is `classes[i]`; a task may add more after them.
    A *truth* is a verified label, an *output* is a network's answer before thresholds, and a
    *proposal* is that answer after them.
    """

    classes: tuple[str, ...]

    name: ClassVar[str]
    metric: ClassVar[str]
    """The name of what `score` gives."""
    needs: ClassVar[str] = "a label with an object drawn on it"
    """What `can_learn` waits for."""
    usual_threshold: ClassVar[float] = 0.5
    """For a class of which little is known."""
    cells: ClassVar[int] = 1
    """The scout answers for `cells` x `cells` parts of each patch."""

    @classmethod
    def restore(cls, description: Mapping[str, Any]) -> Self:
        return cls(tuple(description["classes"]))

    def describe(self) -> dict[str, Any]:
        return {"task": self.name, "metric": self.metric, "classes": list(self.classes)}

    @property
    def channels(self) -> int:
        return len(self.classes) + 1

    def extends(self, earlier: Mapping[str, Any]) -> bool:
        """Whether this is the task of that description, perhaps with more classes."""
        return bool(earlier["task"] == self.name and set(earlier["classes"]) <= set(self.classes))

    def can_learn(self, labels: Iterable[frozenset[Any]]) -> bool:
        """Whether labels with these classes present are enough to teach anything."""
        return any(labels)

    def doubt(self, members: Floats, score: Score) -> Floats:
        """From (members, channels, height, width) probabilities to (height, width)."""
        return score(members)

    @property
    def test_metric(self) -> str:
        """The name of what `test_score` gives."""
        return self.metric

    def test_score(self, tally: Tally, thresholds: Sequence[float]) -> float:
        """The figure that the field reports, where that is not the one to choose models by."""
        return self.score(tally, thresholds)

    def answers(self, tally: Tally, thresholds: Sequence[float]) -> NDArray[np.int64]:
        """Those that would be proposed: see `answers_at`."""
        return answers_at(tally, thresholds)

    def defects(self, present: frozenset[int]) -> frozenset[int]:
        """Those of an image's classes that keep it from being a good frame."""
        return present

    def probabilities(self, logits: "Tensor") -> "Tensor":
        """Along axis 1."""
        return logits.softmax(1)

    @abstractmethod
    def present(self, truth: Any) -> frozenset[int]:
        """The channels of the classes in a label."""

    @abstractmethod
    def outlines(self, truth: Any) -> dict[int, bytes]:
        """For each class present, bytes that say where it is and not what it is called."""

    @abstractmethod
    def target(self, truth: Any, size: Size) -> Floats:
        """What a grid of logits of that size should say, channels first."""

    @abstractmethod
    def loss(self, logits: "Tensor", target: "Tensor") -> "Tensor":
        """The sum over the models of (models, channels, cells) logits and their targets."""

    @abstractmethod
    def output(self, probabilities: Floats, size: Size) -> Any:
        """Decode (channels, rows, columns) for an image of `size`."""

    @abstractmethod
    def propose(self, output: Any, thresholds: Sequence[float]) -> Any: ...

    @abstractmethod
    def accept(self, proposal: Any) -> Any:
        """The truth that a proposal would be."""

    @abstractmethod
    def certain(self, truth: Any) -> Any:
        """The proposal that would be that truth."""

    @abstractmethod
    def tally(self, output: Any, truth: Any) -> Tally: ...

    @abstractmethod
    def overlap(self, first: Any, second: Any) -> NDArray[np.float64]:
        """(classes, 2): how much two truths of an image share, and how much either holds."""

    @abstractmethod
    def objections(self, output: Any, truth: Any) -> Iterator[Objection]: ...

    @abstractmethod
    def score(self, tally: Tally, thresholds: Sequence[float]) -> float:
        """From summed tallies to a figure between 0 and 1; higher is better."""


class Extent(NamedTuple):
    """Of one object, in pixels."""

    channel: int
    thickness: float
    length: float


class Located(Task):
    """A task whose objects have places, so that networks can work on parts of an image."""

    stride: ClassVar[int]
    """The side of the square of pixels that one of the fine-tuned model's cells answers for."""
    thinnest: ClassVar[float]
    """Images are shrunk only as far as leaves objects this many pixels thick."""
    turns: ClassVar[bool]
    """Whether a truth stays exact when it is turned by any angle."""

    @abstractmethod
    def extents(self, truth: Any) -> list[Extent]: ...

    @abstractmethod
    def anchors(self, truth: Any, rng: np.random.Generator) -> dict[int, NDArray[Any]]:
        """For each class present, some (n, 2) points, as x and y, to centre crops on."""

    @abstractmethod
    def warp(self, truth: Any, matrix: NDArray[np.float64], size: Size) -> Any:
        """The truth of a window of `size`, onto which the (2, 3) matrix takes x, y and 1."""

    @abstractmethod
    def join(self, parts: Iterable[tuple[Tile, Any]], size: Size) -> Any:
        """One output from those of an image's tiles."""
