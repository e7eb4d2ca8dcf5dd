"""Building a batch: the random share, then coverage under a cap per kind, with no copies."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from nextlabel_model.acquisition.coverage import Coverage, kinds
from nextlabel_model.frames import Floats

Reason = Literal["random", "varied", "uncertain", "spare"]


@dataclass(frozen=True)
class Pick:
    id: int
    reason: Reason
    uncertainty: float | None = None
    kind: int | None = None


@dataclass(frozen=True)
class Rule:
    size: int = 10
    random_share: float = 0.1
    kind_share: float = 0.3


@dataclass(frozen=True)
class History:
    """What earlier batches left behind."""

    answered: int = 0
    answered_random: int = 0
    waiting_random: Sequence[int] = field(default_factory=tuple)


@dataclass(frozen=True)
class Shortlist:
    """The most doubtful images of the pool, most doubtful first."""

    ids: Sequence[int]
    uncertainty: Floats
    looks: Floats
    labelled_looks: Floats
    reason: Reason


def select_batch(
    pool: Sequence[int],
    shortlist: Shortlist,
    rule: Rule,
    history: History,
    duplicates: Callable[[int, int], bool],
    rng: np.random.Generator,
) -> list[Pick]:
    """Up to `rule.size` picks from the pool, in the order to ask them.

    Random picks pass no filter, or they would be no fair sample. The other picks are
    near-duplicates of nothing in the batch.
    """
    size = min(rule.size, len(pool))
    slots = random_slots(size, rule.random_share, history)
    random = _draw(pool, len(slots), history.waiting_random, rng)
    cap = math.ceil(rule.size * rule.kind_share)
    chosen = _cover(shortlist, random, cap, duplicates)
    batch = [pick for _, pick in zip(range(size - len(random)), chosen, strict=False)]
    for slot, id in zip(slots, random, strict=True):
        batch.insert(slot, Pick(id, "random"))
    return batch


def random_slots(size: int, share: float, history: History) -> list[int]:
    """The places in a batch that keep the random share true of the picks *answered*.

    Annotators may see only the front of each batch, so fixed places would give them all random
    picks or none. A place is random when the share has fallen a whole pick behind.
    """
    slots: list[int] = []
    for slot in range(size):
        owed = share * (history.answered + slot + 1) - history.answered_random - len(slots)
        if owed >= 1 - 1e-9:
            slots.append(slot)
    return slots


def _draw(
    pool: Sequence[int], count: int, waiting: Sequence[int], rng: np.random.Generator
) -> list[int]:
    in_pool = set(pool)
    carried = [id for id in waiting if id in in_pool]
    fresh = rng.choice(len(pool), min(count + len(carried), len(pool)), replace=False)
    return list(dict.fromkeys(carried + [pool[index] for index in fresh]))[:count]


def _cover(
    shortlist: Shortlist, taken: Sequence[int], cap: int, duplicates: Callable[[int, int], bool]
) -> Iterator[Pick]:
    ids, kind, taken = shortlist.ids, kinds(shortlist.looks), list(taken)
    coverage = Coverage(shortlist.looks, shortlist.uncertainty, shortlist.labelled_looks)
    left = {index for index, id in enumerate(ids) if id not in taken}
    for index in set(range(len(ids))) - left:
        coverage.add(index)
    per_kind: Counter[int] = Counter()
    while left:
        # Once every kind that is left has met the cap, each gets as many again.
        turn = min(per_kind[kind[index]] // cap for index in left)
        index = next(
            i for i in coverage.best_first() if i in left and per_kind[kind[i]] // cap == turn
        )
        left.remove(index)
        if not any(duplicates(ids[index], other) for other in taken):
            taken.append(ids[index])
            per_kind[kind[index]] += 1
            coverage.add(index)
            yield Pick(
                ids[index], shortlist.reason, float(shortlist.uncertainty[index]), int(kind[index])
            )
