"""Finding a project's tasks by their number, their file's name or their time."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from nextlabel.errors import NextlabelError
from nextlabel.labelstudio.control import Picture
from nextlabel.labelstudio.files import file_path
from nextlabel.labelstudio.projects import Json
from nextlabel.scrap import times
from nextlabel.scrap.times import Moment
from nextlabel.store.arrivals import KEY

TIME_KEYS = ("time", "timestamp", "datetime", "captured_at", "taken_at")
_Times = dict[tuple[str, bool], list[tuple[datetime, int]]]
"""Tasks in order of time, by camera and by whether the time has a zone."""


class Unmatched(Exception):
    """Why a row names no frame."""


class Window(NamedTuple):
    seconds: float
    frames: int
    zone: tzinfo | None

    def comparable(self, moment: Moment, other: datetime) -> tuple[datetime, datetime]:
        """Both with a zone, or both without."""
        ours, theirs = (t.replace(tzinfo=t.tzinfo or self.zone) for t in (moment.time, other))
        if bool(ours.tzinfo) != bool(theirs.tzinfo):
            lacking = "frames'" if ours.tzinfo else "log's"
            raise NextlabelError(
                f"The {lacking} times name no zone, and the others do. Say which it is with "
                "--time-zone, such as Europe/Berlin, or set NEXTLABEL_TIME_ZONE."
            )
        return ours, theirs


class Archive:
    def __init__(self, picture: Picture, tasks: Iterable[Json]) -> None:
        self._ids: set[int] = set()
        self._paths: dict[str, list[tuple[tuple[str, ...], int]]] = defaultdict(list)
        self._times: _Times = defaultdict(list)
        self._in_names: _Times = defaultdict(list)
        """Of tasks whose data has a time too. For a copied file, that says when it was copied."""
        for task in tasks:
            id, data = task["id"], task["data"]
            path = PurePosixPath(
                str((KEY in data and data.get("source")) or file_path(picture.url(data)))
            )
            self._ids.add(id)
            for name in {path.name.casefold(), path.stem.casefold()}:
                self._paths[name].append((tuple(map(str.casefold, path.parent.parts)), id))
            camera = str(data.get("camera", "")).casefold()
            found = filter(None, (_time(data), times.time_in_name(str(path))))
            for index, time in zip((self._times, self._in_names), found, strict=False):
                index[camera, bool(time.tzinfo)].append((time, id))
        for listed in (*self._times.values(), *self._in_names.values()):
            listed.sort()

    def numbered(self, id: int) -> list[int]:
        if id not in self._ids:
            raise Unmatched(f"the project has no task {id}")
        return [id]

    def named(self, written: str) -> list[int]:
        """Where several files have that name, their folders decide."""
        *folders, name = written.replace("\\", "/").casefold().split("/")
        # Label Studio puts an underscore for each space in the name of an upload.
        found = self._paths.get(name) or self._paths.get(name.replace(" ", "_"))
        if not found:
            raise Unmatched(f"no task has a file {written}")
        for depth in range(1, len(folders) + 1):
            if len({path for path, _ in found}) > 1:
                found = [
                    one for one in found if one[0][-depth:] == tuple(folders[-depth:])
                ] or found
        if len({path for path, _ in found}) > 1:
            raise Unmatched(f"{len(found)} tasks have a file {written}; give its folder too")
        return [id for _, id in found]

    def near(self, moment: Moment, camera: str, window: Window) -> list[int]:
        if not self._times:
            raise NextlabelError(
                "No task has a time: neither a field `time` in its data, nor a file name such as "
                "20270131_101500.jpg. Give the video with --recording."
            )
        try:
            return self._nearest(self._times, moment, camera, window)
        except Unmatched:
            with suppress(Unmatched, NextlabelError):
                if self._in_names:
                    return self._nearest(self._in_names, moment, camera, window)
            raise

    @staticmethod
    def _nearest(index: _Times, moment: Moment, camera: str, window: Window) -> list[int]:
        cameras = {name for name, _ in index}
        if camera and camera.casefold() not in cameras and cameras != {""} and "" not in cameras:
            raise Unmatched(f"no task comes from the camera {camera}")
        wanted = {camera.casefold(), ""} if camera else cameras
        apart = []
        for (name, zoned), listed in index.items():
            # Frames of other days need not be told which zone they are in.
            days = (
                (moment.time.date() - listed[-1][0].date()),
                (listed[0][0].date() - moment.time.date()),
            )
            if name in wanted and max(days).days > 2:
                apart.append((max(days), 0))
            elif name in wanted:
                time, _ = window.comparable(moment, listed[0][0])
                if time.tzinfo and not zoned:
                    time = time.astimezone(window.zone).replace(tzinfo=None)
                at = bisect_left(listed, (time,))
                around = listed[max(at - window.frames, 0) : at + window.frames]
                apart += [(abs(taken - time), id) for taken, id in around]
        reach = timedelta(seconds=window.seconds + moment.blur)
        if not (near := [id for gap, id in sorted(apart)[: window.frames] if id and gap <= reach]):
            gap = timedelta(seconds=round(min(apart)[0].total_seconds()))
            raise Unmatched(f"the nearest frame is {gap} away")
        return near


def _time(data: dict[str, Any]) -> datetime | None:
    for key, value in data.items():
        if key.casefold() in TIME_KEYS:
            with suppress(ValueError):
                written = times.read_time(str(value)[:200])
                if len(set(written.dates.values())) == 1 or times.has_dots(str(value)):
                    return times.moment(written, max(written.dates)).time
    return None
