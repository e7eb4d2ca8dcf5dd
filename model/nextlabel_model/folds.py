"""Giving each verified image one of five folds, for good."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from nextlabel_model.acquisition.duplicates import Originals, Scenes, scene_of
from nextlabel_model.frames import Example, Floats

FOLDS = 5
VALIDATION = 0
# Validation comes last, so that the first examples of a rare class are learned from.
_ORDER = (1, 2, 3, 4, VALIDATION)
_CLEAN = ""
SHOTS = 8  # how far past twice the emptiest fold a scene may take its own


class Traits(NamedTuple):
    """What it takes to recognise an image's copies, and other shots of what it shows."""

    mean: Floats
    scene: Floats

    @classmethod
    def of(cls, grid: Floats) -> "Traits":
        return cls(grid.mean((0, 1)), scene_of(grid))


class Folds:
    """Balances folds by each image's rarest class, and keeps shots of one thing together."""

    def __init__(self, grid_of: Callable[[str], Floats | None]) -> None:
        """`grid_of` loads an image's features by its key, if they are kept."""
        self.given: dict[str, int] = {}
        self._grid_of, self._originals = grid_of, Originals(grid_of)
        self._scenes = {drawn: Scenes() for drawn in (False, True)}
        self._counts: Counter[tuple[str, int]] = Counter()

    def note(self, key: str, fold: int, classes: Collection[object], traits: Traits | None) -> None:
        """An image that has its fold."""
        self.given[key] = fold
        self._counts.update((name, fold) for name in _names(classes))
        if traits:
            self._originals.add(key, traits.mean)
            self._scenes[bool(classes)].add(key, traits.scene)

    def give(self, key: str, classes: Collection[object], *, reserved: bool = False) -> int:
        """Without its features, an image is sure to share a fold only with identical files."""
        if key not in self.given:
            rarest = min(_names(classes), key=lambda n: sum(self._counts[n, f] for f in _ORDER))
            counts = {fold: self._counts[rarest, fold] for fold in _ORDER}
            fold, traits = min(counts, key=counts.__getitem__), None
            if (grid := self._grid_of(key)) is not None:
                traits = Traits.of(grid)
                if original := self._originals.original_of(grid):
                    fold = self.given[original]
                elif shot := self._scenes[bool(classes)].same_as(traits.scene):
                    crowded = counts[self.given[shot]] >= 2 * counts[fold] + SHOTS
                    fold = fold if crowded else self.given[shot]
            self.note(key, VALIDATION if reserved else fold, classes, traits)
        return self.given[key]


def _names(classes: Collection[object]) -> list[str]:
    return sorted(set(map(str, classes))) or [_CLEAN]


def spread(examples: Sequence[Example], count: int) -> list[Example]:
    """A stable sample in which every class comes up early."""
    seen: Counter[frozenset[int]] = Counter()
    turns = []
    for example in sorted(examples, key=lambda e: e.frame.key):
        seen[example.present] += 1
        turns.append((seen[example.present], example))
    return [example for _, example in sorted(turns, key=lambda turn: turn[0])[:count]]


def in_fair_order(examples: Sequence[Example]) -> list[Example]:
    """An order of which every beginning holds every class that it can, and the true share of clean
    images: without those, validation would not see false alarms."""
    drawn = spread([example for example in examples if example.present], len(examples))
    return _dealt([drawn, [example for example in examples if not example.present]])


def in_proportion(examples: Sequence[Example]) -> list[Example]:
    """A stable order of which every beginning holds each class in its true share."""
    groups = defaultdict(list)
    for example in sorted(examples, key=lambda example: example.frame.key):
        groups[example.present].append(example)
    # Mixes of classes that come up once or twice would otherwise all come first.
    mixed = [example for group in groups.values() if len(group) < 3 for example in group]
    return _dealt([mixed, *(group for group in groups.values() if len(group) >= 3)])


def _dealt(groups: Sequence[Sequence[Example]]) -> list[Example]:
    turns = [(at / len(group), example) for group in groups for at, example in enumerate(group)]
    return [example for _, example in sorted(turns, key=lambda turn: turn[0])]
