"""What it is in an image that the model doubts, as a few of its patches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextlabel_model.frames import Floats

SAME_KIND = 0.6  # cosine between two images' doubted looks


class Looks(NamedTuple):
    """Of one image, or with a first axis more, of several."""

    vectors: Floats
    """(k, d), of unit length."""
    weights: Floats
    """(k,): what a label for each would be worth."""

    @classmethod
    def of(cls, patches: Floats, worth: Floats, count: int) -> "Looks":
        """The worthiest of (n, d) patches. The k-th counts for 1 / k of its worth."""
        top = np.resize(np.argsort(-worth)[:count], count)
        weights = np.divide(worth[top], np.arange(1, count + 1), dtype=np.float32)
        return cls(unit(patches[top]), weights)

    @classmethod
    def stack(cls, images: Sequence["Looks"]) -> "Looks":
        return cls(*map(np.stack, zip(*images, strict=True)))

    def kinds(self) -> NDArray[np.intp]:
        """Cluster images, most doubtful first: each kind forms round its first member."""
        looks = unit(np.einsum("nk,nkd->nd", self.weights + np.float32(1e-12), self.vectors))
        kind = np.full(len(looks), -1, np.intp)
        for leader in range(len(looks)):
            if kind[leader] < 0:
                kind[leader] = kind.max() + 1
                kind[(kind < 0) & (looks @ looks[leader] >= SAME_KIND)] = kind[leader]
        return kind


def likeness(cosines: Floats, width: float) -> Floats:
    """1 for the same look, and about a third for one whose cosine is `width` less."""
    alike: Floats = np.exp((cosines - 1) / np.float32(width))
    return alike


def unit(vectors: Floats) -> Floats:
    length: Floats = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))
    return vectors / (length[..., None] + np.float32(1e-20))
