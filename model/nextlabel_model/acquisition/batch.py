"""Building a batch: the random share, then a rule's picks under a cap per kind, with no copies."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from nextlabel_model.acquisition.looks import Looks
from nextlabel_model.acquisition.rules import RULES
from nextlabel_model.acquisition.shortlist import History, Reason, Shortlist

WORTHWHILE = 0.5  # of the best gain: a kind that offers less holds no other back


@dataclass(frozen=True)
class Pick:
    id: int
    reason: Reason
    uncertainty: float | None = None
    kind: int | None = None


@dataclass(frozen=True)
class Quota:
    size: int = 10
    random_share: float = 0.1
    kind_share: float = 0.3
    start: int = 0
    """How many more picks are the random starting set's."""


def select_batch(
    pool: Sequence[int],
    quota: Quota,
    history: History,
    choose: Callable[[Sequence[int]], Iterator[Pick]],
    rng: np.random.Generator,
) -> list[Pick]:
    """Up to `quota.size` picks from the pool, in the order to ask them.

    Random picks pass no filter, or they would be no fair sample. `choose` gives the others, given
    the random ones.
    """
    size = min(quota.size, len(pool))
    start = min(quota.start, size)
    later = random_slots(size - start, quota.random_share, history)
    slots = [*range(start), *(start + slot for slot in later)]
    random = _draw(pool, len(slots), history.waiting_random, rng)
    batch = list(islice(choose(random), size - len(random))) if len(random) < size else []
    for slot, id in zip(slots, random, strict=True):
        batch.insert(slot, Pick(id, "start" if slot < start else "random"))
    return batch


def random_slots(size: int, share: float, history: History) -> list[int]:
    """The places in a batch that keep the random share true of the picks *answered*.

    Annotators may see only the front of each batch, so fixed places would give them all random
    picks or none. A place is random when the share has fallen a whole pick behind.
    """
    slots: list[int] = []
    for slot in range(size):
        owed = share * (history.answered + slot + 1) - history.random - len(slots)
        if owed >= 1 - 1e-9:
            slots.append(slot)
    return slots


def by_rule(
    shortlist: Shortlist,
    rule: str,
    quota: Quota,
    taken: Sequence[int],
    admit: Callable[[int], bool],
) -> Iterator[Pick]:
    """The shortlist in the rule's order, without the `taken`. `admit` refuses copies."""
    ids = shortlist.ids
    kind = Looks.stack([doubt.doubted for doubt in shortlist.doubts]).kinds()
    ordering, left = RULES[rule](shortlist), ~np.isin(ids, taken)
    for index in np.flatnonzero(~left).tolist():
        ordering.add(index, picked=False)
    cap, per_kind = math.ceil(quota.size * quota.kind_share), np.zeros(len(ids), np.intp)
    gains, scored = ordering.gains(), shortlist.taught or rule == "coverage"
    while left.any():
        # Once every kind that is worth asking about has met the cap, each gets as many again.
        worthwhile = left & (gains >= WORTHWHILE * gains[left].max())
        turn = per_kind[kind] // cap
        index = int(np.where(worthwhile & (turn == turn[worthwhile].min()), gains, -1).argmax())
        left[index] = False
        if admit(ids[index]):
            uncertainty = shortlist.doubts[index].uncertainty if scored else None
            yield Pick(ids[index], ordering.reason(index), uncertainty, int(kind[index]))
            per_kind[kind[index]] += 1
            ordering.add(index, picked=True)
            gains = ordering.gains()


def _draw(
    pool: Sequence[int], count: int, waiting: Sequence[int], rng: np.random.Generator
) -> list[int]:
    in_pool = set(pool)
    carried = [id for id in waiting if id in in_pool]
    fresh = rng.choice(len(pool), min(count + len(carried), len(pool)), replace=False)
    return list(dict.fromkeys(carried + [pool[index] for index in fresh]))[:count]
