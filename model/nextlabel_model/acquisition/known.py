"""What a model's labelled frames look like, so that a camera's frames can be told from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nextlabel_model.acquisition.looks import unit
from nextlabel_model.acquisition.novelty import distances
from nextlabel_model.frames import Floats

WIDTH, PATCHES = 64, 1024
FULLY_NOVEL = 1  # the logarithm of how many times further than any labelled frame it then lies


@dataclass(frozen=True, eq=False)
class Known:
    mean: Floats
    matrix: Floats
    """To `WIDTH` dimensions, at random: principal ones would drop just what is new."""
    patches: Floats
    bars: Floats
    """How far a labelled frame may lie from the others: by its oddest patch, and by its mean."""

    @classmethod
    def fit(cls, frames: Sequence[Floats]) -> "Known":
        """From the (n, d) patches of two frames or more."""
        rng, share = np.random.default_rng(0), PATCHES // len(frames)
        every = np.concatenate([rng.permutation(own)[:PATCHES] for own in frames])
        mean, spread = every.mean(0), every.std(0)
        matrix = rng.standard_normal((len(mean), WIDTH), np.float32) / np.float32(len(mean) ** 0.5)
        matrix /= (spread + spread.mean() + np.float32(1e-6))[:, None]
        frames = [(own - mean) @ matrix for own in frames]
        drawn = [rng.permutation(own)[: share // 2] for own in frames]
        for at, own in enumerate(frames):  # each also brings what the others lack
            odd = np.argsort(-distances(own, np.concatenate(drawn)))[: share // 2]
            drawn[at] = np.concatenate([drawn[at], own[odd]])
        apart = [
            _measures(distances(own, np.concatenate(drawn[:at] + drawn[at + 1 :])))
            for at, own in enumerate(frames)
        ]
        bars = np.quantile(apart, 0.9, axis=0).astype(np.float32) + np.float32(1e-6)
        return cls(mean, matrix, np.concatenate(drawn), bars)

    def novelty(self, patches: Floats) -> tuple[float, Floats]:
        """From 0, for a frame like the labelled ones, towards 1; and its oddest patch."""
        apart = distances((patches - self.mean) @ self.matrix, self.patches)
        beyond = np.log((_measures(apart) / self.bars).max().clip(1)) / FULLY_NOVEL
        return float(np.tanh(beyond)), patches[apart.argmax()]

    def look(self, patch: Floats) -> Floats:
        return unit((patch - self.mean) @ self.matrix)


def _measures(apart: Floats) -> Floats:
    return np.array([apart.max(), apart.mean()])
