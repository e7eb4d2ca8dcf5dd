"""The scout: five heads on frozen features. Head k never trains on fold k.

The heads are too small to gain from a GPU, so they always run on the CPU.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from nextlabel_model.folds import FOLDS
from nextlabel_model.frames import Example, Floats, Frame
from nextlabel_model.learners.features import BACKBONE, Features, Projection, Reading, Seen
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
        self.view = projection.finest

    @classmethod
    def restore(
        cls,
        task: Task,
        settings: Mapping[str, Any],
        weights: Mapping[str, NDArray[Any]],
        features: Features,
    ) -> "Scout":
        located = isinstance(task, Located)
        parts = [torch.tensor(weights[n]) for n in (PatchHeads if located else ImageHeads).names]
        heads = PatchHeads(task, parts, _dtype(features)) if located else ImageHeads(task, parts)
        return cls(task, features, Projection.restore(weights), heads)

    def dropped(self, passes: int, seed: int) -> "Scout":
        """One whose heads are so many dropout passes of the first."""
        heads = self._heads.dropped(passes, torch.Generator().manual_seed(seed))
        return Scout(self.task, self._features, self._projection, heads)

    def settings(self) -> dict[str, Any]:
        return {"backbone": BACKBONE, "heads": FOLDS}

    def weights(self) -> dict[str, NDArray[Any]]:
        parts = zip(self._heads.names, self._heads.parts, strict=True)
        return {name: part.numpy() for name, part in parts} | self._projection.weights()

    def predict(self, frame: Frame, unseen: int | None = None) -> Any:
        members = self._members(self._features.read(frame, self._projection).tensors())
        chosen = members.mean(0) if unseen is None else members[unseen]
        return self.task.output(self._laid_out(chosen).numpy(), frame.size)

    def opinions(self, reading: Reading, *, apart: bool) -> Floats:
        """(heads, channels, rows, columns) probabilities. Unless `apart`, their mean alone."""
        members = self._members(reading.tensors())
        return self._laid_out(members if apart else members.mean(0, keepdim=True)).numpy()

    def patches(self, frame: Frame) -> Floats:
        return self._features.read(frame, self._projection).grid

    def graph(self) -> torch.nn.Module:
        return _Graph(self)

    def _members(self, seen: Seen) -> torch.Tensor:
        return self.task.probabilities(self._heads.logits(seen))

    def _laid_out(self, by_patch: torch.Tensor) -> torch.Tensor:
        """From (..., cells * cells, rows, columns) to (..., rows * cells, columns * cells)."""
        return torch.pixel_shuffle(by_patch, self.task.cells)[..., 0, :, :]


class _Graph(torch.nn.Module):
    def __init__(self, scout: Scout) -> None:
        super().__init__()
        self._scout, self.backbone = scout, scout._features.backbone()

    def forward(self, image: torch.Tensor, tone: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        grid, summary, detail = self.backbone(image)
        seen = Seen(*self._scout._projection.apply(grid, summary), detail)
        return self._scout._laid_out(self._scout._members(seen).mean(0)), seen.grid


class Scouting:
    """Fits scouts, and remembers what it drew from each example from one fit to the next.

    A quick fit takes under a second, for a round. A thorough one takes ten times as long.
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
        *,
        allowed: NDArray[np.bool_] | None = None,
    ) -> Scout:
        """`allowed` is (heads, examples), for a committee that is not divided by the folds."""
        if allowed is None:
            examples = [example for example in examples if not example.reserved]
            allowed = np.arange(FOLDS)[:, None] != [example.fold for example in examples]
        table = self._patches.table(examples, allowed)
        heads = (
            PatchHeads.fit(self._task, table, seed, self._effort, _dtype(self._features), progress)
            if isinstance(self._task, Located)
            else ImageHeads.fit(self._task, table, seed)
        )
        return Scout(self._task, self._features, self._projection, heads)


def _dtype(features: Features) -> torch.dtype:
    return features.device.dtype if features.device.place.type == "cpu" else torch.float32
