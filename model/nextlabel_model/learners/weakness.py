"""How weak a network is on an image, for ranking before any real label can teach the scout."""

from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from nextlabel_model.acquisition.scores import doubted_share, margin
from nextlabel_model.frames import Floats, Frame, Size
from nextlabel_model.learners.finetuned import Finetuned
from nextlabel_model.learners.viewing import tone
from nextlabel_model.tasks import Located

CACHE_BYTES = 256 << 20
BLANK = 6  # the spread of an empty page, which teaches nothing however it puzzles a network


class Weak(NamedTuple):
    cells: Floats
    """(rows, columns): the mean doubt in each."""
    shares: Floats
    """(classes, rows, columns)"""
    uncertainty: float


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
            [found] = self._network.opinions(pixels := frame.pixels(), size, 1, planes)
            found *= tone(pixels)[1] > BLANK
            share = doubted_share(found[0], found[1:]) if located else float(found[0].mean())
            self._known[frame.key] = Weak(found[0], found[1:], share)
        return self._known[frame.key]
