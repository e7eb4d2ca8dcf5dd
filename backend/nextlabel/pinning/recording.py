"""The frames of a video that lie near a moment."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone
from pathlib import Path

import av

from nextlabel.errors import NextlabelError
from nextlabel.line.video import decoded, opened_video, pixels_of, recorded_at, seconds_into
from nextlabel.pinning.archive import Unmatched, Window
from nextlabel.scrap.times import Moment, time_in_name
from nextlabel_model.frames import Bytes


def filmed_by(camera: str, recordings: Sequence["Recording"]) -> Sequence["Recording"]:
    """Those with that camera in their file's name or their folder's. If none has, all."""
    words = re.findall(r"[^\W\d_]+|\d+", camera)
    name = "[ _.-]*".join(f"0*{word.lstrip('0')}" if word.isdecimal() else word for word in words)
    if all(map(str.isdecimal, words)):  # a bare number may as well be a date or a shift
        name = f"cam(era)?[ _.-]*{name}"
    pattern = re.compile(rf"(?<![^\W_]){name}(?![^\W_])", re.IGNORECASE)
    named = [one for one in recordings if pattern.search(f"{one.path.parent.name}/{one.path.stem}")]
    return named if words and named else recordings


class Recording:
    def __init__(self, path: Path, start: datetime | None) -> None:
        """With no `start`, its name tells, or else the file itself."""
        with opened_video(path) as video:
            start = start or time_in_name(path.name) or recorded_at(video)
            self._seconds = (video.duration or 0) / av.time_base
        if start is None:
            raise NextlabelError(f"{path} does not say when it begins. Give that with --start.")
        self.path, self._start = path, start

    def near(self, moment: Moment, window: Window) -> list[tuple[datetime, Bytes]]:
        """The nearest first. They are spread over the window, since neighbours show the same."""
        time, start = window.comparable(moment, self._start)
        if start.tzinfo:  # within one zone, Python would count by the wall clock
            start = start.astimezone(timezone(start.utcoffset() or timedelta()))
        at = (time - start).total_seconds()
        reach, frames = window.seconds + moment.blur, dict[float, Bytes]()
        steps = sorted(range(-window.frames, window.frames + 1), key=abs)[: window.frames]
        with opened_video(self.path) as video:
            for step in steps:
                aim = at + step * reach / window.frames
                aim = max(min(aim, self._seconds - 0.01) if self._seconds else aim, 0)
                if abs(aim - at) > reach:
                    continue
                # Some formats land after the place that is asked for.
                video.seek(int(max(aim - 5, 0) * av.time_base) + (video.start_time or 0))
                best: tuple[float, av.VideoFrame] | None = None
                for number, frame in enumerate(decoded(video)):
                    seconds = seconds_into(video, frame, number)
                    if best is None or abs(seconds - aim) < abs(best[0] - aim):
                        best = seconds, frame
                    if seconds >= aim:
                        break
                if best and abs(best[0] - at) <= reach:
                    frames[best[0]] = pixels_of(best[1])
        if not frames:
            end = start + timedelta(seconds=self._seconds)
            raise Unmatched(f"{self.path.name} runs from {start:%F %T} to {end:%T%z}")
        return [(start + timedelta(seconds=seconds), pixels) for seconds, pixels in frames.items()]
