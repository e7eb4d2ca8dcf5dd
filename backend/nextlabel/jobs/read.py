"""The list job follows the project's tasks. Read jobs compute features, a shard at a time."""

import logging
import time
from collections.abc import Iterator
from functools import partial

from nextlabel.jobs.job import Job, NothingToDo
from nextlabel.listing import sync_tasks
from nextlabel.models import features, read_projection, write_projection
from nextlabel.project import Project
from nextlabel_model.errors import ImageError
from nextlabel_model.frames import Frame
from nextlabel_model.learners.features import PROJECTION_IMAGES, Projection
from nextlabel_model.prefetch import ahead

log = logging.getLogger(__name__)

SHARD_SECONDS, FETCHED_AHEAD = 3, 3


def list_pool(job: Job) -> None:
    project = job.project
    job.progress("listing tasks")
    project.refresh()
    changed = sync_tasks(project)
    counts = project.tasks.counts()
    if projection := _projection(job, counts["total"] - counts["unreadable"]):
        project.tasks.read_again(unless=projection.key)
    _go_on(job, changed=changed)


def read(job: Job) -> None:
    """Claims images for a few seconds. What a stopped worker had claimed comes free by itself."""
    project, deadline = job.project, time.monotonic() + SHARD_SECONDS
    if not (projection := read_projection(project.directory)):
        job.ask("list")
        raise NothingToDo

    def claimed() -> Iterator[tuple[int, str]]:
        while time.monotonic() < deadline and (tasks := project.tasks.claim(FETCHED_AHEAD)):
            yield from tasks

    total, known, _ = project.tasks.counts().values()
    for done, (id, url, frame) in enumerate(
        ahead(partial(_fetch, project), claimed(), FETCHED_AHEAD)
    ):
        job.progress(f"reading images, {known + done} of {total}", (known + done) / (total or 1))
        if frame:
            features(project.settings).read(frame, projection)
            project.tasks.mark_read(id, url, frame.key, frame.size, projection.key)
        if not done and project.tasks.any_to_claim():
            job.ask("read")  # for an idle worker, which then calls the next
    _go_on(job)


def _go_on(job: Job, *, changed: bool = False) -> None:
    project = job.project
    if more := project.tasks.any_to_claim():
        job.ask("read")
    # Each round adds rows to Label Studio, so a long first read starts one only now and then.
    read, ranked = project.tasks.counts()["read"], (project.db.note("round") or {"read": 0})["read"]
    if changed or (read != ranked and (not more or read > 1.5 * ranked)):
        job.ask("rank")


def _projection(job: Job, usable: int) -> Projection | None:
    """Fitted on the first images; again if those were too few and their number has doubled.

    And again when the objects turn out to be thin lines.
    """
    project, projection = job.project, read_projection(job.project.directory)
    sampled = project.db.note("projection_images") or 0
    finest = project.db.note("finest_patch") or 0
    settled = sampled >= PROJECTION_IMAGES or usable < 2 * sampled
    if projection and settled and projection.finest == finest:
        return projection
    sample = []

    def frames() -> Iterator[Frame]:
        tasks = project.tasks.sample(4 * PROJECTION_IMAGES)
        for id, url, frame in map(partial(_fetch, project), tasks):
            job.progress("reading the first images")
            if frame:
                sample.append((id, url, frame.key, frame.size))
                yield frame

    if not (fitted := features(project.settings).fit_projection(frames(), finest)):
        return projection
    write_projection(project.directory, fitted)
    project.db.set_note("projection_images", len(sample))
    for image in sample:
        project.tasks.mark_read(*image, fitted.key)
    job.ask("rank")
    return fitted


def _fetch(project: Project, task: tuple[int, str]) -> tuple[int, str, Frame | None]:
    id, url = task
    try:
        return id, url, project.fetch_frame(url)
    except ImageError as error:
        log.warning("Project %d, task %d: %s", project.id, id, error)
        project.tasks.mark_failed(id, url, str(error))
        return id, url, None
