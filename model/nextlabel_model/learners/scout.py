"""The scout: five heads on frozen features. Head k never trains on fold k.

The heads are too small to gain from a GPU, so they always run on the CPU.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from numpy.typing import NDArray

from nextlabel_model.folds import FOLDS
from nextlabel_model.frames import Example, Floats, Frame
from nextlabel_model.learners.features import BACKBONE, Features, Projection, Reading
from nextlabel_model.learners.image_heads import ImageHeads
from nextlabel_model.learners.patch_heads import QUICK, THOROUGH, PatchHeads
from nextlabel_model.learners.patches import Patches
from nextlabel_model.tasks import Located, Task


class Scout:
    name = "scout"
    has_heads = True

    def __init__(
        self,
        task: Task,
        features: Features,
        projection: Projection,
        heads: PatchHeads | ImageHeads,
    ) -> None:
        self.task, self.thresholds = task, [task.usual_threshold] * len(task.classes)
        self._features, self._projection, self._heads = features, projection, heads

    @classmethod
    def restore(
        cls,
        task: Task,
        settings: Mapping[str, Any],
        weights: Mapping[str, NDArray[Any]],
        features: Features,
    ) -> "Scout":
        kind = PatchHeads if isinstance(task, Located) else ImageHeads
        heads = kind(task, [torch.tensor(weights[name]) for name in kind.names])
        return cls(task, features, Projection.restore(weights), heads)

    def settings(self) -> dict[str, Any]:
        return {"backbone": BACKBONE, "heads": FOLDS}

    def weights(self) -> dict[str, NDArray[Any]]:
        parts = zip(self._heads.names, self._heads.parts, strict=True)
        return {name: part.detach().numpy() for name, part in parts} | self._projection.weights()

    def predict(self, frame: Frame, unseen: int | None = None) -> Any:
        reading = self._features.read(frame, self._projection)
        return self.task.output(self.probabilities(reading, unseen), frame.size)

    @torch.no_grad()
    def probabilities(self, reading: Reading, head: int | None = None) -> Floats:
        """(channels, rows, columns), from one head or the mean of all."""
        members = self.task.probabilities(self._heads.logits(reading))
        return (members.mean(0) if head is None else members[head]).numpy()


class Scouting:
    """Fits scouts, and remembers what it drew from each example from one fit to the next.

    A quick fit takes about a second, for a round. A thorough one takes several times as long.
    """

    def __init__(
        self, task: Task, features: Features, projection: Projection, *, thorough: bool = False
    ) -> None:
        self._task, self._features, self._projection = task, features, projection
        self._effort, read = (
            THOROUGH if thorough else QUICK,
            partial(features.read, projection=projection),
        )
        self._patches = Patches(task, read, self._effort.rows)

    def fit(
        self,
        examples: Sequence[Example],
        seed: int,
        progress: Callable[[float], None] = lambda done: None,
    ) -> Scout:
        table = self._patches.table(examples)
        heads = (
            PatchHeads.fit(self._task, table, seed, self._effort, progress)
            if isinstance(self._task, Located)
            else ImageHeads.fit(self._task, table)
        )
        return Scout(self._task, self._features, self._projection, heads)
