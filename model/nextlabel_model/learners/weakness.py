"""How weak a network is on an image, for ranking before any real label can teach the scout."""

from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from nextlabel_model.acquisition.scores import margin
from nextlabel_model.frames import Floats, Frame, Size
from nextlabel_model.learners.finetuned import Finetuned
from nextlabel_model.tasks import Located

CACHE_BYTES = 256 << 20
LITTLE = 2e-4  # of an image: doubt about less than that is no weakness


class Weak(NamedTuple):
    cells: Floats
    """(rows, columns): the mean doubt in each."""
    shares: Floats
    """(classes, rows, columns)"""
    uncertainty: float
    """The part of what it draws, or might, that it is in doubt about. Along a thin line the most
    doubtful pixels are alike in every image, so those would say nothing."""


class Weakness:
    def __init__(self, network: Finetuned) -> None:
        self._network = network
        self._known: LRUCache[str, Weak] = LRUCache(
            CACHE_BYTES, lambda w: 2 * w.shares.nbytes + 500
        )

    def __call__(self, frame: Frame, grid: Size) -> Weak:
        if frame.key not in self._known:
            task = self._network.task

            def planes(probabilities: Floats) -> Floats:
                doubt = task.doubt(probabilities[None], margin)
                return np.concatenate([doubt[None], probabilities[1 : len(task.classes) + 1]])

            located = isinstance(task, Located)
            size = (2 * grid[0], 2 * grid[1]) if located else (1, 1)
            [found] = self._network.opinions(frame.pixels(), size, 1, planes)
            doubt, drawn = float(found[0].mean()), float(found[1:].sum(0).mean())
            share = doubt / (drawn + doubt / 2 + LITTLE) if located else doubt
            self._known[frame.key] = Weak(found[0], found[1:], min(share, 1))
        return self._known[frame.key]
