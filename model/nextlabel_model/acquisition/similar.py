"""Finding the images that hold a defect like some known ones, with no training."""

from collections.abc import Sequence

import numpy as np

from nextlabel_model.acquisition.looks import unit
from nextlabel_model.acquisition.novelty import distances
from nextlabel_model.frames import Floats

IMAGES, PATCHES = 64, 4096
SUSPECTED, KEPT, MOST = 16, 4, 1024
POOLED = 3


class Resemblance:
    """An image resembles the defects by a patch that is nearer to one than to any background."""

    def __init__(
        self, ordinary: Sequence[Floats], marked: Sequence[Floats], unmarked: Sequence[Floats]
    ) -> None:
        """All are (n, d) patches: of some of the pool's images, of defects whose place is known,
        and of whole images that hold one somewhere."""
        self._ordinary = _without_the_odd(ordinary)
        suspected = [self._oddest(patches, SUSPECTED) for patches in unmarked]
        found = [self._oddest(patches, 2 * KEPT) for patches in marked]
        for at, own in enumerate(suspected):
            # A stain is odd too, but the defect is the oddity that the other images share.
            others = [*found[: len(marked)], *suspected[:at], *suspected[at + 1 :]][:32]
            lead = sum((self._lead(own, other) for other in others), np.zeros(len(own)))
            found.append(own[np.argsort(-lead, kind="stable")[:KEPT]])
        self._defects = np.concatenate(found)[:MOST]

    def of(self, patches: Floats) -> float:
        """Above 0 where its likest patches are nearer to a defect."""
        near = patches[np.argsort(-(unit(patches) @ unit(self._defects).T).max(1))[:SUSPECTED]]
        return float(np.sort(self._lead(near, self._defects))[-POOLED:].mean())

    def _lead(self, patches: Floats, defects: Floats) -> Floats:
        ordinary, defect = (distances(patches, own) + 0.05 for own in (self._ordinary, defects))
        lead: Floats = np.log(ordinary / defect)
        return lead

    def _oddest(self, patches: Floats, count: int) -> Floats:
        return patches[np.argsort(-distances(patches, self._ordinary))[:count]]


def _without_the_odd(images: Sequence[Floats]) -> Floats:
    """The pool's sample may hold the defect too."""
    rng, share = np.random.default_rng(0), max(PATCHES // len(images), 1)
    drawn = [rng.permutation(patches)[:share] for patches in images]
    halves = [np.concatenate([drawn[0][:0], *drawn[first::2]]) for first in (0, 1)]
    apart = np.concatenate([distances(*halves), distances(*halves[::-1])])
    return np.concatenate(halves)[np.argsort(apart)[: len(apart) - len(apart) // 30]]
