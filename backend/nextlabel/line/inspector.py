"""One camera's frames: a result for each, and a few for people to look at."""

import time
from collections.abc import Callable
from typing import Any

from nextlabel.line.shots import Arrival, Shot, as_file
from nextlabel_model.acquisition.sifting import Limits, Sifter
from nextlabel_model.learners.viewing import tone
from nextlabel_model.portable.exported import Exported
from nextlabel_model.tasks.findings import findings

UNRECOGNISABLE, UNUSUAL = 0.9, 0.5  # novelties
BLANK = 12  # the spread of `tone`: grey levels that deviate by 8
FOLLOWS_SECONDS = 0.5  # slower cameras are taken to show each part once


class Inspector:
    def __init__(
        self, camera: str, limits: Limits, send: Callable[[Arrival, bytes], None] | None
    ) -> None:
        self.model: Exported | None = None
        """Another thread may set it at any time."""
        self.sifter: Sifter[tuple[Shot, dict[str, Any]]] = Sifter(limits)
        self.frames, self._camera, self._send = 0, camera, send
        self._taken = 0.0
        self._clock: tuple[float, float] | None = None

    def inspect(self, shot: Shot) -> dict[str, Any]:
        model, interest = self.model, None
        result = {"camera": self._camera, "time": shot.time.isoformat("T", "milliseconds")}
        found: dict[str, Any] = {"version": None, "defective": None, "detections": None}
        if model:
            proposal, interest = model.inspect(shot.pixels)
            found = {
                "version": model.facts["version"],
                **findings(model.task, proposal),
                "uncertainty": round(interest.uncertainty, 3),
                "novelty": round(interest.novelty, 3),
            }
            blank = interest.novelty >= UNUSUAL and tone(shot.pixels)[1] < BLANK
            if (blank or interest.novelty >= UNRECOGNISABLE) and not found["defective"]:
                found["defective"] = None  # a dead lamp must not pass every part
        self.frames, self._clock = self.frames + 1, (shot.clock, time.monotonic())
        if self._send:
            follows = abs(shot.time.timestamp() - self._taken) < FOLLOWS_SECONDS
            self._taken = shot.time.timestamp()
            self.sifter.offer((shot, found), shot.pixels, interest, shot.clock, follows=follows)
            self._release(shot.clock, last=False)
        return result | shot.place | found

    def idle(self, *, last: bool = False) -> None:
        """Send what has become due since the latest frame."""
        if self._clock:
            self._release(self._clock[0] + time.monotonic() - self._clock[1], last=last)

    def _release(self, clock: float, *, last: bool) -> None:
        for (shot, found), why in self.sifter.due(clock, last=last):
            arrival = Arrival(
                camera=self._camera,
                time=shot.time,
                reason=why,
                source=str(shot.place["file"])[-1000:] if "file" in shot.place else None,
                version=found["version"],
                defective=found["defective"],
            )
            if self._send:
                self._send(arrival, as_file(shot.pixels, shot.file))
