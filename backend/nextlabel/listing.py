"""Keeping our list of a project's tasks, and Label Studio's, in step."""

import time
from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any

from nextlabel.errors import LabelStudioError
from nextlabel.labelstudio.projects import PAGE, count_tasks, list_tasks
from nextlabel.labelstudio.uploads import IMPORT_SECONDS, import_tasks, upload
from nextlabel.line.shots import browser_suffix
from nextlabel.project import Project
from nextlabel.store.arrivals import KEY

RELIST_SECONDS = 1800  # no event tells of an edit to a task's data
IMPORTED_AT_ONCE = 20
NewFrame = tuple[dict[str, Any], bytes]
"""Its task's data, and its file."""


def add_frames(project: Project, frames: Mapping[str, NewFrame], tick: Callable[[], None]) -> None:
    """By their ids. One that is a task already is not added again."""
    sync_tasks(project)
    alive = project.tasks.ids() | {None}
    for id, (data, file) in frames.items():
        if project.arrivals.task(id) not in alive:  # its task has been deleted
            project.arrivals.forget(id)
        project.arrivals.add(id, data, file)
    while not all(map(project.arrivals.task, frames)) and import_arrivals(project, tick):
        pass


def import_arrivals(project: Project, tick: Callable[[], None] = lambda: None) -> list[int]:
    """Make tasks of a few of the frames that wait, each exactly once. Returns those tasks.

    A frame is done when its id shows in a task's data. One whose import got no answer is sent again
    only once that import must have ended.
    """
    with project.lock("importing"):
        sync_tasks(project)
        stale = time.time() - 2 * IMPORT_SECONDS
        due = [one for one in project.arrivals.waiting() if (one.tried or 0) < stale]
        key, data = project.config().control.picture.data_key, []
        for id, facts, address, _ in due[:IMPORTED_AT_ONCE]:
            tick()
            data.append(facts | {KEY: id, key: address or _upload(project, id)})
        if not (ids := [own[KEY] for own in data]):
            return []
        project.arrivals.mark_tried(ids)
        import_tasks(project.studio, project.id, data)
        sync_tasks(project)
        return list(filter(None, map(project.arrivals.task, ids)))


def _upload(project: Project, id: str) -> str:
    image = project.arrivals.image(id)
    try:
        address = upload(project.studio, project.id, f"{id}{browser_suffix(image)}", image)
    except LabelStudioError as error:
        if error.status in (400, 413):  # it must not hold up the others
            project.arrivals.mark_tried([id])
        raise
    project.arrivals.mark_uploaded(id, address)
    return address


def sync_tasks(project: Project) -> bool:
    """Returns whether tasks came or went. Listing them all is slow, so it is done only at need."""
    with project.lock("tasks"):
        picture, known = project.config().control.picture, project.tasks.ids()

        def copy(after: int) -> set[int]:
            ids, tasks = set(), list_tasks(project.studio, project.id, after)
            while page := list(islice(tasks, PAGE)):
                project.tasks.add((task["id"], picture.url(task["data"])) for task in page)
                project.arrivals.link(page)
                ids |= {task["id"] for task in page}
            return ids

        listed = project.db.note("listed")
        if listed and listed["key"] == picture.data_key and time.time() < listed["until"]:
            new = copy(max(known, default=0))
            if len(known | new) == count_tasks(project.studio, project.id):
                return bool(new)
        found = copy(0)
        project.tasks.remove(known - found)
        project.db.set_note(
            "listed", {"key": picture.data_key, "until": time.time() + RELIST_SECONDS}
        )
        return found != known
