"""From a log's rows to tasks. Frames that the project lacks are added to it."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from nextlabel.errors import NextlabelError
from nextlabel.labelstudio.projects import list_tasks
from nextlabel.line.shots import as_file
from nextlabel.listing import NewFrame, add_frames, sync_tasks
from nextlabel.pinning.archive import Archive, Unmatched, Window
from nextlabel.pinning.recording import Recording, filmed_by
from nextlabel.project import Project
from nextlabel.scrap.log import Entry, Reading, read_log
from nextlabel.scrap.table import SUFFIXES
from nextlabel_model.datasets import images

MAX_PINS, MAX_NEW_BYTES = 5000, 2 << 30


@dataclass
class Match:
    entry: Entry
    tasks: list[int] = field(default_factory=list)
    fault: str = ""
    new: list[str] = field(default_factory=list)
    """The ids of frames that are still to become tasks."""


def read_entries(given: Sequence[str], reading: Reading) -> list[tuple[Entry, Path | None]]:
    """Each with its image file, if it is one."""
    entries: list[tuple[Entry, Path | None]] = []
    for word in given:
        path = Path(word).expanduser()
        if (ids := word.replace(",", " ").split()) and all(id.isdecimal() for id in ids):
            entries += [(Entry(f"task {id}", "", task=int(id[:18])), None) for id in ids]
        elif path.is_dir():
            entries += [(Entry(name, ""), path / name) for name in images.list_images(path)]
        elif path.suffix.lower() in images.SUFFIXES:
            entries.append((Entry(word, "", file=word), path if path.exists() else None))
        elif not path.exists():
            raise NextlabelError(f"There is no file {word}.")
        elif path.suffix.lower() in SUFFIXES:
            entries += [(entry, None) for entry in read_log(path, reading)]
        else:
            raise NextlabelError(f"{word} is no image and no log. Save a log as xlsx or CSV.")
    return entries


def match(
    project: Project,
    entries: Sequence[tuple[Entry, Path | None]],
    window: Window,
    recordings: Sequence[Recording],
    tick: Callable[[], None],
) -> list[Match]:
    """Nothing is changed until every row has been understood."""
    sync_tasks(project)
    tasks = list_tasks(project.studio, project.id)
    if all(entry.task for entry, _ in entries):  # their data takes long to list, and is not needed
        tasks = ({"id": id, "data": {}} for id in project.tasks.ids())
    archive = Archive(project.config().control.picture, tasks)
    matches, new, held = [], dict[str, NewFrame](), 0
    for entry, path in entries:
        tick()
        matches.append(found := Match(entry))
        try:
            found.tasks, frames = _find(project, archive, entry, path, window, recordings)
        except Unmatched as why:
            found.fault = str(why)
            continue
        own = {hashlib.sha256(file).hexdigest()[:32]: (data, file) for data, file in frames}
        found.new, held = list(own), held + sum(len(file) for _, file in frames)
        new.update(own)
        if held > MAX_NEW_BYTES:
            raise NextlabelError(f"The new frames are over {MAX_NEW_BYTES >> 30} GiB. Pin a part.")
    if len({task for found in matches for task in found.tasks}) + len(new) > MAX_PINS:
        raise NextlabelError(f"That is over {MAX_PINS:,} frames. Pin a part of them.")
    add_frames(
        project, {id: (data | {"reason": "pinned"}, file) for id, (data, file) in new.items()}, tick
    )
    for found in matches:
        found.tasks += filter(None, map(project.arrivals.task, found.new))
        if not found.tasks and not found.fault:
            found.fault = "Label Studio has not taken its frame yet; pin it again later"
    return matches


def _find(
    project: Project,
    archive: Archive,
    entry: Entry,
    path: Path | None,
    window: Window,
    recordings: Sequence[Recording],
) -> tuple[list[int], list[NewFrame]]:
    if path:
        frame = images.open_frame(path)
        if tasks := project.tasks.showing(frame.key):
            return tasks[:1], []
        with suppress(Unmatched):  # one that has not been read yet has no digest
            for task in archive.named(str(path)):
                url = project.tasks.url(task)
                if not project.tasks.image(task, url) and project.fetch_frame(url).key == frame.key:
                    return [task], []
        return [], [({"source": path.name}, as_file(frame.pixels(), path.read_bytes()))]
    if entry.task is not None:
        return archive.numbered(entry.task), []
    if entry.file:
        return archive.named(entry.file), []
    if not entry.moment:
        raise Unmatched("it has no file name and no time")
    if not recordings:
        return archive.near(entry.moment, entry.camera, window), []
    frames, faults = list[NewFrame](), []
    for recording in filmed_by(entry.camera, recordings):
        try:
            for time, pixels in recording.near(entry.moment, window):
                data = {"camera": recording.path.name, "time": time.isoformat("T", "milliseconds")}
                frames.append((data, as_file(pixels, None)))
        except Unmatched as why:
            faults.append(str(why))
    if not frames:
        raise Unmatched(faults[0] if len(faults) == 1 else "no recording covers that time")
    return [], frames
