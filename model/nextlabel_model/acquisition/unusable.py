"""Frames that were taken as badly as those that people have flagged.

Only sharpness, exposure and contrast are compared. By what the frames show, one flagged frame with
a crack on it would sink half of the other cracks.
"""

import numpy as np

from nextlabel_model.frames import Floats

FEWEST = 4  # usable frames, to know how those differ
NOISE = 0.05
STANDS_OUT, SINKS = 4, 3  # in deviations of the usable frames
NEAREST = 0.3  # of the way to a flagged frame


class Unusable:
    """Each flagged frame that stands out from the usable ones gives a direction to sink in."""

    def __init__(self, flagged: Floats, usable: Floats) -> None:
        """From the (frames, measures) of `capture`."""
        self._usual = np.median(usable, 0)
        spread = np.cov(usable.T)
        spread += np.eye(len(spread)) * (spread.diagonal().mean() / 2 + NOISE**2)
        away = (flagged - self._usual).T
        directions = np.linalg.solve(spread, away)
        directions /= (away * directions).sum(0).clip(1e-9)
        along = (usable - self._usual) @ directions
        # Nine in ten of them, since people do label the odd blurred frame.
        deviation = np.quantile(np.abs(along), 0.9, axis=0) / 1.5
        clear = STANDS_OUT * deviation < 1
        self._directions = directions[:, clear]
        self._bars = np.maximum(SINKS * deviation[clear], NEAREST)

    def sinks(self, capture: Floats) -> bool:
        return bool(((capture - self._usual) @ self._directions > self._bars).any())
