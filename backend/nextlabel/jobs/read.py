"""The read job: the features of a shard of the pool. Any number run at once."""

import logging
import time
from collections.abc import Iterator
from functools import partial

from nextlabel.jobs.job import Job, NothingToDo
from nextlabel.models import features, read_projection
from nextlabel.project import Project
from nextlabel_model.errors import ImageError
from nextlabel_model.frames import Frame
from nextlabel_model.prefetch import ahead

log = logging.getLogger(__name__)

SHARD_SECONDS, FETCHED_AHEAD = 3, 3


def read(job: Job) -> None:
    """Claims images for a few seconds. What a stopped worker had claimed comes free by itself."""
    project, deadline = job.project, time.monotonic() + SHARD_SECONDS
    if not (projection := read_projection(project.directory)):
        job.ask("list")
        raise NothingToDo

    def claimed() -> Iterator[tuple[int, str]]:
        while time.monotonic() < deadline and (tasks := project.tasks.claim(FETCHED_AHEAD)):
            yield from tasks

    counts = project.tasks.counts()
    known, total = counts["read"], counts["total"]
    for done, (id, url, frame) in enumerate(
        ahead(partial(fetch, project), claimed(), FETCHED_AHEAD)
    ):
        job.progress(f"reading images, {known + done} of {total}", (known + done) / (total or 1))
        if frame:
            features(project.settings).read(frame, projection)
            project.tasks.mark_read(id, url, frame.key, frame.size, projection.key)
        if not done and project.tasks.any_to_claim():
            job.ask("read")  # for an idle worker, which then calls the next
    go_on(job)


def go_on(job: Job, *, changed: bool = False) -> None:
    project = job.project
    if more := project.tasks.any_to_claim():
        job.ask("read")
    # Each round adds rows to Label Studio, so a long first read starts one only now and then.
    read, ranked = project.tasks.counts()["read"], (project.db.note("round") or {"read": 0})["read"]
    if changed or (read != ranked and (not more or read > 1.5 * ranked)):
        job.ask("rank")


def fetch(project: Project, task: tuple[int, str]) -> tuple[int, str, Frame | None]:
    id, url = task
    try:
        return id, url, project.fetch_frame(url)
    except ImageError as error:
        log.warning("Project %d, task %d: %s", project.id, id, error)
        project.tasks.mark_failed(id, url, str(error), if_unread=True)  # another may have it
        return id, url, None
