"""What a batch rule knows of each image."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from nextlabel_model.acquisition.looks import Looks
from nextlabel_model.frames import Floats

Reason = Literal["start", "random", "varied", "novel", "uncertain", "spare", "pinned", "similar"]
PINNED = ("pinned", "similar")
REASONS = {
    "pinned": "someone has pinned it",
    "similar": "it is among the most like a pinned or labelled defect",
    "start": "part of the random starting set",
    "random": "drawn uniformly",
    "varied": "unlike the other picks, with no model asked",
    "uncertain": "the model doubts it, and others like it",
    "novel": "it has a patch unlike anything seen",
    "spare": "drawn at random, so that the queue does not run dry",
}


@dataclass(frozen=True)
class History:
    """What earlier batches left behind."""

    answered: int = 0
    """Picks since the starting set, without pins."""
    random: int = 0
    novel: int = 0
    """How many of those had that reason."""
    waiting_random: Sequence[int] = ()

    @classmethod
    def of(cls, answered: Mapping[str, int], waiting_random: Sequence[int] = ()) -> "History":
        """From the number of answered picks by their reason."""
        picks = sum(count for why, count in answered.items() if why not in ("start", *PINNED))
        return cls(picks, answered.get("random", 0), answered.get("novel", 0), waiting_random)


class Doubt(NamedTuple):
    """What a committee makes of one image."""

    uncertainty: float
    """The strategy's score."""
    promise: float
    """What the shortlist is chosen by."""
    doubted: Looks
    odd: Looks
    """Its patch that is least like anything seen."""
    amounts: Floats
    """For each class, the share of the image that the committee gives it."""
    found: bool
    """Whether the committee sees anything in it to label."""
    usable: bool = True
    """False if it is like the frames that were flagged."""
    luck: float = 0
    """A random number, the same in every round."""


@dataclass(frozen=True)
class Shortlist:
    """The images that a batch is chosen from: the most doubtful first, then a fair sample."""

    ids: Sequence[int]
    doubts: Sequence[Doubt]
    wholes: Floats
    """(n, e) unit vectors: each image as a whole."""
    labelled_looks: Floats
    labelled_wholes: Floats
    taught: bool
    """Whether a committee gave the doubts."""
    common: float
    """From 0, where few images hold anything to label, to 1, where all do."""
    history: History


def how_common(found: Sequence[bool], drawn: Sequence[bool]) -> float:
    """From which images of a sample the committee sees an object in, and which labels hold one.

    Each alone would mislead: a young model sees objects everywhere, and good picks all hold one.
    """
    return float(
        np.clip(min((np.mean(found) - 0.5) / 0.3, (np.mean(drawn or [True]) - 0.7) / 0.2), 0, 1)
    )
