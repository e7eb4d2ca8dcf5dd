"""Uncertainty-weighted coverage: the image that stands for most of what no label stands for.

An image can gain in three ways:

- Where objects are rare, by patches like those that the model doubts in other images.
- Where every image holds one, by being typical of many doubtful images as a whole. There the most
  doubtful patches are freaks and labelling errors, and chasing them loses to random order.
- Anywhere, by a patch unlike all that was seen: a model does not doubt what it has never met.
"""

import numpy as np

from nextlabel_model.acquisition.looks import Looks, likeness
from nextlabel_model.acquisition.shortlist import Reason, Shortlist
from nextlabel_model.frames import Floats

DOUBTED, TYPICAL = slice(384), slice(-2304, None)  # the part of a long shortlist to be stood for
PATCH_WIDTH, WHOLE_WIDTH = 0.25, 0.4  # in cosine: how far one look stands for others
CROWD = 0.5  # a power, so that many slight false alarms do not outvote one real find
REAL_DOUBT = 0.25  # the worth of a patch, below which the model has little left to ask
NOVEL = 0.45  # the novelty that is worth as much as the best other pick
WEARINESS = 0.7  # that rises by this times the share of picks that novelty has had
# With no model, odd images teach less than typical ones, but find a rare object sooner. So the bar
# starts high, and sinks with every answer that shows nothing, and slowly along a batch.
NOVEL_AT_FIRST, BY_ANSWER, BY_PICK, LOWEST = 0.52, 0.85, 0.985, 0.35


class Coverage:
    def __init__(self, shortlist: Shortlist) -> None:
        doubts, common = shortlist.doubts, shortlist.common
        self._covers: list[tuple[_Cover, float, Floats, float]] = []
        if common < 1:
            looks = Looks.stack([doubt.doubted for doubt in doubts])
            cover = _Cover(looks, DOUBTED, shortlist.labelled_looks, PATCH_WIDTH)
            say = (1 - common) * min(1, looks.weights.max() / REAL_DOUBT)
            self._covers.append((cover, CROWD, looks.weights.sum(1) ** (2 - CROWD), say))
        if common > 0:
            weights = [[doubt.uncertainty if shortlist.taught else 1] for doubt in doubts]
            looks = Looks(shortlist.wholes[:, None], np.array(weights, np.float32))
            cover = _Cover(looks, TYPICAL, shortlist.labelled_wholes, WHOLE_WIDTH)
            self._covers.append(
                (cover, 1, _richness(np.stack([d.amounts for d in doubts])), common)
            )
        self._odd = Looks.stack([doubt.odd for doubt in doubts])
        self._unmet = np.ones(len(doubts), np.float32)
        self._taught = shortlist.taught
        self._picks, self._novel_picks = shortlist.history.answered, shortlist.history.novel
        self._first_bar = NOVEL_AT_FIRST * BY_ANSWER**self._picks
        self._weigh()

    def gains(self) -> Floats:
        return np.maximum(self._known, self._novel)

    def reason(self, index: int) -> Reason:
        if not self._taught:
            return "varied"
        return "novel" if self._novel[index] > self._known[index] else "uncertain"

    def add(self, index: int, *, picked: bool) -> None:
        self._picks += 1
        self._first_bar *= BY_PICK
        self._novel_picks += picked and bool(self._novel[index] > self._known[index])
        for cover, *_ in self._covers:
            cover.add(index)
        vectors = self._odd.vectors[:, 0]
        self._unmet = np.minimum(self._unmet, 1 - likeness(vectors @ vectors[index], PATCH_WIDTH))
        self._weigh()

    def _weigh(self) -> None:
        self._known: Floats = np.zeros_like(self._unmet)
        for cover, crowd, own, say in self._covers:
            gains = cover.gains.clip(0) ** crowd * own
            self._known += gains * (say / max(gains.max(), 1e-12))
        bar = NOVEL if self._taught else max(self._first_bar, LOWEST)
        bar += WEARINESS * self._novel_picks / (self._picks + 10)
        self._novel: Floats = (self._odd.weights[:, 0] / bar) ** 4 * self._unmet.clip(0)


class _Cover:
    """Greedy facility location, in which an image brings all its looks at once."""

    def __init__(self, looks: Looks, among: slice, labelled: Floats, width: float) -> None:
        every = looks.vectors[among].reshape(-1, looks.vectors.shape[2])
        cosines = np.full((len(looks.vectors), len(every)), -1, np.float32)
        for vectors in looks.vectors.swapaxes(0, 1):
            np.maximum(cosines, vectors @ every.T, out=cosines)
        self._likeness, self._weights = likeness(cosines, width), looks.weights[among].ravel()
        self._covered = likeness((every @ labelled.T).max(1, initial=-1), width)
        self.gains: Floats = (self._likeness - self._covered).clip(0) @ self._weights

    def add(self, index: int) -> None:
        won = np.flatnonzero(self._likeness[index] > self._covered)
        before, after = self._covered[won], self._likeness[index, won]
        self.gains -= (self._likeness[:, won].clip(before, after) - before) @ self._weights[won]
        self._covered[won] = after


def _richness(amounts: Floats) -> Floats:
    """From (images, classes): how many classes each image holds a good amount of."""
    usual = (amounts**2).sum(0) / (amounts.sum(0) + 1e-9)
    richness: Floats = (amounts / (amounts + usual + 1e-9)).sum(1) + 1e-3
    return richness
