"""What the learners need to know about a kind of task."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from nextlabel_model.frames import Bytes, Floats, Size

if TYPE_CHECKING:
    from torch import Tensor


class Task(Protocol):
    """Networks map pixels to `channels` dense logits; the task gives those a meaning.

    A *truth* is a verified label, an *output* is a network's answer before thresholds, and a
    *proposal* is that answer after them.
    """

    @property
    def name(self) -> str: ...

    @property
    def metric(self) -> str:
        """The name of what `score` gives."""

    @property
    def classes(self) -> tuple[str, ...]: ...

    @property
    def channels(self) -> int: ...

    def present(self, truth: Any) -> frozenset[int]:
        """The classes in a label."""

    def fingerprint(self, truth: Any) -> bytes:
        """Equal for equal labels, whichever other classes the task has."""

    def anchors(self, truth: Any, rng: np.random.Generator) -> dict[int, NDArray[np.intp]]:
        """For each class present, some (n, 2) points, as y and x, to centre crops on."""

    def crop(self, truth: Any, rows: slice, columns: slice) -> Any: ...

    def target(self, truth: Any, size: Size) -> Floats:
        """What (channels, *size) logits should say. Channel 0 is the background."""

    def loss(self, logits: "Tensor", target: "Tensor") -> "Tensor":
        """For (batch, channels, height, width) logits and targets."""

    def probabilities(self, logits: "Tensor") -> "Tensor": ...

    def doubt(self, probabilities: Floats) -> Floats:
        """From (channels, height, width) to (height, width), between 0 and 1."""

    def output(self, probabilities: Floats, size: Size) -> Bytes:
        """Condense (channels, height, width) to a few byte planes of `size`."""

    def calibrate(self, pairs: Iterable[tuple[Bytes, Any]]) -> list[float]:
        """The thresholds that score best on these outputs and truths."""

    def propose(self, output: Bytes, thresholds: list[float]) -> Any: ...

    def tally(self, proposal: Any, truth: Any) -> NDArray[np.int64]:
        """Counts for one image, which add up over images."""

    def score(self, tally: NDArray[np.int64]) -> float:
        """From summed tallies to a figure between 0 and 1; higher is better."""
