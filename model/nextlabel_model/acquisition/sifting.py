"""Which of a camera's frames to ask about, as they pass.

No bar is set for doubt. The best few frames are held, and one goes whenever the hourly limit has
room, so the limit is spent on the best that there were.
"""

from collections import deque
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, TypeVar

import cv2
import numpy as np

from nextlabel_model.acquisition.looks import SAME_KIND
from nextlabel_model.frames import Bytes, Floats
from nextlabel_model.resampling import resize, scaled

HOUR = 3600
WORTHLESS = 0.05
HELD, BURST = 12, 10
GAP, LONGEST_RUN, RUN_SECONDS = 3, 12, 3  # one part shows in a run of frames
BLOCK, STILL, REMEMBERED = 8, 6, 16  # a copy: no block of pixels differs by so many grey levels

Item = TypeVar("Item")
Why = Literal["uncertain", "novel", "random"]


class Interest(NamedTuple):
    uncertainty: float
    novelty: float
    look: Floats | None
    """A unit vector: what in the frame caused the greater of those."""

    @property
    def worth(self) -> float:
        return max(self.uncertainty, self.novelty)


@dataclass(frozen=True)
class Limits:
    per_hour: int = 60
    per_kind: int = 20
    """An hour, too."""
    random_share: float = 0.1


@dataclass(eq=False)
class _Held(Generic[Item]):
    item: Item
    blocks: Floats
    interest: Interest
    run: int
    time: float


class Sifter(Generic[Item]):
    def __init__(self, limits: Limits, seed: int | None = None) -> None:
        self.limits, self._rng = limits, np.random.default_rng(seed)
        self._held: list[_Held[Item]] = []
        self._drawn: _Held[Item] | None = None
        self._sent: deque[tuple[float, Floats | None]] = deque()
        self._lately: deque[tuple[int, Floats | None, Floats]] = deque(maxlen=REMEMBERED)
        self._credit, self._random_credit = float(BURST), 0.0
        self._time: float | None = None
        self._frame = self._since_draw = 0
        self._run, self._last = -LONGEST_RUN, -LONGEST_RUN
        """The numbers of the first and the latest frame of the latest run."""
        self._modelled = False

    def offer(
        self,
        item: Item,
        pixels: Bytes,
        interest: Interest | None,
        time: float,
        *,
        follows: bool = True,
    ) -> None:
        """With no model there is no interest, and all that is sent is drawn at random.

        A frame that `follows` the last closely may show the same part.
        """
        self._last = self._last if follows else -LONGEST_RUN
        self._frame, self._since_draw = self._frame + 1, self._since_draw + 1
        self._modelled = interest is not None
        drawn = self._rng.random() < 1 / self._since_draw
        if not drawn and (interest is None or interest.worth < WORTHLESS):
            return
        blocks = _blocks(pixels)
        if drawn:
            self._drawn = _Held(item, blocks, Interest(0, 0, None), -1, time)
        if interest is None or interest.worth < WORTHLESS:
            return
        if self._frame > self._last + GAP or self._frame >= self._run + LONGEST_RUN:
            self._run = self._frame
        self._last, held = self._frame, _Held(item, blocks, interest, self._run, time)
        if self._was_sent(held) or self._kind_is_full(held):
            return
        same = [one for one in self._held if _same_part(one, held)]
        held.time = min(one.time for one in (held, *same))
        best = max([*same, held], key=_worth)
        others = (one for one in self._held if one not in same)
        self._held = sorted([*others, best], key=_worth, reverse=True)[:HELD]

    def due(self, time: float, *, last: bool = False) -> list[tuple[Item, Why]]:
        """What to send now. When it is the `last` call, only the hour's limit holds frames back."""
        self._earn(time)
        chosen: list[tuple[Item, Why]] = []

        def send(held: _Held[Item], why: Why) -> bool:
            if self._was_sent(held) or len(self._sent) >= self.limits.per_hour:
                return False
            self._sent.append((time, held.interest.look))
            self._lately.append((held.run, held.interest.look, held.blocks))
            chosen.append((held.item, why))
            return True

        if self._drawn and self._random_credit >= 1:
            self._random_credit -= 1
            send(self._drawn, "random")
            self._drawn, self._since_draw = None, 0
        for held in list(self._held):
            ended = held.run != self._run or self._frame >= self._last + GAP
            ready = self._credit >= 1 and (ended or time >= held.time + RUN_SECONDS)
            if (last or ready) and len(self._sent) < self.limits.per_hour:
                self._held.remove(held)
                novel = held.interest.novelty > held.interest.uncertainty
                if not self._kind_is_full(held):
                    self._credit -= send(held, "novel" if novel else "uncertain")
        return chosen

    def _earn(self, time: float) -> None:
        share = self.limits.random_share if self._modelled else 1
        if self._time is None:
            self._random_credit = float(share > 0)
        earned = max(time - (time if self._time is None else self._time), 0)
        earned *= self.limits.per_hour / HOUR
        self._time, most = time, min(BURST, 1 + self.limits.per_hour // 6)
        self._credit = min(self._credit + (1 - share) * earned, most)
        self._random_credit = min(self._random_credit + share * earned, 2)
        while self._sent and self._sent[0][0] <= time - HOUR:
            self._sent.popleft()

    def _was_sent(self, held: _Held[Item]) -> bool:
        return any(
            (run == held.run >= 0 and _alike(look, held.interest.look))
            or _is_copy(held.blocks, blocks)
            for run, look, blocks in self._lately
        )

    def _kind_is_full(self, held: _Held[Item]) -> bool:
        looks, look = [look for _, look in self._sent if look is not None], held.interest.look
        if look is None or len(looks) < self.limits.per_kind:
            return False
        return bool((np.stack(looks) @ look >= SAME_KIND).sum() >= self.limits.per_kind)


def _worth(held: _Held[Item]) -> float:
    return held.interest.worth


def _same_part(first: _Held[Item], second: _Held[Item]) -> bool:
    following = first.run == second.run and _alike(first.interest.look, second.interest.look)
    return following or _is_copy(first.blocks, second.blocks)


def _alike(first: Floats | None, second: Floats | None) -> bool:
    """Loosely, since a part's look changes as it moves across the network's grid."""
    return first is None or second is None or bool(first @ second > 0)


def _blocks(pixels: Bytes) -> Floats:
    grey = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
    blocks = resize(grey, scaled((len(grey), grey.shape[1]), 1 / BLOCK)).astype(np.float32)
    lit: Floats = blocks * (128 / (blocks.mean() + 32))  # lamps flicker
    return lit


def _is_copy(first: Floats, second: Floats) -> bool:
    return first.shape == second.shape and cv2.norm(first, second, cv2.NORM_INF) < STILL
