"""Frames that were taken as badly as those that people have flagged.

Only sharpness, exposure and contrast are compared. By what the frames show, one flagged frame with
a crack on it would sink half of the other cracks.
"""

import numpy as np

from nextlabel_model.capture import BROAD
from nextlabel_model.frames import Floats

FEWEST = 4  # usable frames, to know how those differ
NOISE = 0.05
STANDS_OUT, SINKS = 4, 3  # in deviations of the usable frames
NEAREST = 0.4  # of the way to a flagged frame


class Unusable:
    """Each flagged frame that stands out from the usable ones gives a direction to sink in."""

    def __init__(self, flagged: Floats, usable: Floats) -> None:
        """From the (frames, measures) of `capture`."""
        self._usual = np.median(usable, 0)
        flagged, usable = flagged - self._usual, usable - self._usual
        directions, deviation = _towards(flagged, usable)
        _, broadly = _towards(flagged[:, :BROAD], usable[:, :BROAD])
        clear = STANDS_OUT * np.maximum(deviation, broadly) < 1
        self._directions = directions[:, clear]
        self._bars = np.maximum(SINKS * deviation[clear], NEAREST)

    def sinks(self, capture: Floats) -> bool:
        return bool(((capture - self._usual) @ self._directions > self._bars).any())


def _towards(flagged: Floats, usable: Floats) -> tuple[Floats, Floats]:
    """A direction for each flagged frame, in which it lies at 1, and the usable ones' deviation."""
    spread = np.cov(usable.T)
    spread += np.eye(len(spread)) * (spread.diagonal().mean() / 2 + NOISE**2)
    directions = np.linalg.solve(spread, flagged.T)
    directions /= (flagged.T * directions).sum(0).clip(1e-9)
    # Nine in ten of them, since people do label the odd blurred frame.
    return directions, np.quantile(np.abs(usable @ directions), 0.9, axis=0) / 1.5
