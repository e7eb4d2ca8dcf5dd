"""How unlike anything seen a patch is. A model cannot doubt a defect that it has never met."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from nextlabel_model.acquisition.looks import Looks
from nextlabel_model.frames import Floats

IMAGES, PATCHES = 24, 1536
ODDEST = 8  # patches of each image that stay candidates; the search for them is made once


class Familiar:
    """A sample of a pool's ordinary patches, and the odd ones of the labelled images."""

    def __init__(self, images: Mapping[str, Floats], rng: np.random.Generator) -> None:
        """From the (n, d) patches of some images, by key."""
        owners = np.repeat(list(images), [len(patches) for patches in images.values()])
        drawn = rng.permutation(len(owners))[:PATCHES]
        patches, owners = np.concatenate(list(images.values()))[drawn], owners[drawn]
        # Without the oddest few: one defect in the sample would make its whole kind look familiar.
        apart = np.zeros(len(drawn), np.float32)
        for key in images:
            apart[owners == key] = distances(patches[owners == key], patches[owners != key])
        kept = np.argsort(apart)[: len(drawn) - len(drawn) // 10]
        self._patches, self._met = patches[kept], patches[:0]
        self._others = {key: owners[kept] != key for key in images}
        self._odd: dict[str, tuple[NDArray[np.intp], Floats]] = {}
        self._usual = np.median([self.oddest(*image)[1][0] for image in images.items()])

    def meet(self, odd: Sequence[Floats]) -> None:
        """The oddest patches of all the labelled images, which are novel no longer."""
        self._met = np.concatenate([self._patches[:0], *odd])

    def oddest(self, key: str, patches: Floats) -> tuple[Floats, Floats]:
        """Some of an image's patches, and how far each lies from the ordinary ones."""
        if key not in self._odd:
            apart = distances(patches, self._patches[self._others.get(key, slice(None))])
            places = np.argsort(-apart)[:ODDEST].copy()
            self._odd[key] = places, apart[places]
        places, apart = self._odd[key]
        return patches[places], apart

    def most_novel(self, key: str, patches: Floats) -> Looks:
        """One look, with a novelty between 0 and 1. An ordinary image's has 1/4."""
        odd, apart = self.oddest(key, patches)
        squared = np.minimum(apart, distances(odd, self._met)) ** 2
        return Looks.of(odd, squared / (squared + 3 * self._usual**2 + np.float32(1e-9)), 1)


def distances(patches: Floats, others: Floats) -> Floats:
    """Each of (n, d) patches' mean squared difference from the nearest of (m, d), at most 100."""
    closeness = patches @ others.T
    closeness -= np.einsum("md,md->m", others, others) / 2
    squared: Floats = (patches**2).sum(1) - 2 * closeness.max(1, initial=-1e9)
    squared /= patches.shape[1]
    return squared.clip(0, 100)
