"""Giving each verified image one of five folds, for good."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from nextlabel_model.acquisition.duplicates import near_duplicates
from nextlabel_model.frames import Example, Floats

FOLDS = 5
VALIDATION = 0
# Validation comes last, so that the first examples of a rare class are learned from.
_ORDER = (1, 2, 3, 4, VALIDATION)
_CLEAN = ""


class Folds:
    """Balances folds by each image's rarest class, and keeps near-duplicates together."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, int]] = Counter()
        self._members: list[tuple[int, Callable[[], Floats | None]]] = []
        self._means: list[Floats] = []

    def count(self, fold: int, classes: Iterable[str]) -> None:
        """Note an image that has its fold."""
        self._counts.update((name, fold) for name in set(classes) or {_CLEAN})

    def add(
        self, fold: int, classes: Iterable[str], mean: Floats, grid: Callable[[], Floats | None]
    ) -> None:
        """Also for its near-duplicates to join. `grid` loads its features, if they are kept."""
        self.count(fold, classes)
        self._members.append((fold, grid))
        self._means.append(mean)

    def choose(self, classes: Iterable[str], grid: Floats | None) -> int:
        if self._means and grid is not None:
            distance = ((np.array(self._means) - grid.mean((0, 1))) ** 2).sum(1)
            for index in map(int, np.argsort(distance)[:8]):
                fold, load = self._members[index]
                if (other := load()) is not None and near_duplicates(grid, other):
                    return fold
        rarest = min(
            sorted(classes) or [_CLEAN], key=lambda name: sum(self._counts[name, f] for f in _ORDER)
        )
        return min(_ORDER, key=lambda fold: self._counts[rarest, fold])


def spread(examples: Sequence[Example], count: int) -> list[Example]:
    """A stable sample in which every class comes up early."""
    seen: Counter[frozenset[int]] = Counter()
    turns = []
    for example in sorted(examples, key=lambda e: e.frame.key):
        seen[example.present] += 1
        turns.append((seen[example.present], example))
    return [example for _, example in sorted(turns, key=lambda turn: turn[0])[:count]]
