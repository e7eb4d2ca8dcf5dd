"""The read job: follow the list of tasks, and compute features for a few seconds' worth."""

import logging
import time
from collections.abc import Iterator

from nextlabel.jobs.job import Job
from nextlabel.listing import sync_tasks
from nextlabel.models import features, read_projection, write_projection
from nextlabel.project import Project
from nextlabel_model.errors import ImageError
from nextlabel_model.frames import Frame
from nextlabel_model.learners.features import PROJECTION_IMAGES, Projection

log = logging.getLogger(__name__)

SHARD_SECONDS = 4


def read(job: Job) -> None:
    project = job.project
    job.progress("listing tasks")
    project.refresh()
    changed = sync_tasks(project)
    before = project.tasks.counts()
    projection = _projection(job, before["total"] - before["unreadable"])
    deadline = time.monotonic() + SHARD_SECONDS
    for done, (id, url) in enumerate(
        project.tasks.unread(projection.key, 512) if projection else ()
    ):
        read, total = before["read"] + done, before["total"]
        job.progress(f"reading images, {read} of {total}", read / total)
        if projection and (frame := _fetch(project, id, url)):
            features(project.settings).read(frame, projection)
            project.tasks.mark_read(id, url, frame.key, frame.size, projection.key)
        if time.monotonic() > deadline:
            break
    after = project.tasks.counts()
    if more := bool(project.tasks.unread(projection.key if projection else "", 1)):
        job.ask("read")
    # Each round adds rows to Label Studio, so a long first read starts one only now and then.
    ranked = (project.db.note("round") or {"read": 0})["read"]
    if changed or (after["read"] != ranked and (not more or after["read"] > 1.5 * ranked)):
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
        for id, url in project.tasks.unread("", 4 * PROJECTION_IMAGES):
            job.progress("reading the first images")
            if frame := _fetch(project, id, url):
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


def _fetch(project: Project, id: int, url: str) -> Frame | None:
    try:
        return project.fetch_frame(url)
    except ImageError as error:
        log.warning("Project %d, task %d: %s", project.id, id, error)
        project.tasks.mark_failed(id, url, str(error))
        return None
