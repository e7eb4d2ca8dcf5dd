"""The list job: follow the project's tasks, and settle how their images are to be read."""

from collections.abc import Iterator
from functools import partial

from nextlabel.jobs.job import Job
from nextlabel.jobs.read import fetch, go_on
from nextlabel.listing import sync_tasks
from nextlabel.models import features, read_projection, write_projection
from nextlabel_model.frames import Frame
from nextlabel_model.learners.features import PROJECTION_IMAGES, Projection


def list_pool(job: Job) -> None:
    project = job.project
    job.progress("listing tasks")
    project.refresh()
    changed = sync_tasks(project)
    counts = project.tasks.counts()
    if projection := _projection(job, counts["total"] - counts["unreadable"]):
        project.tasks.read_again(unless=projection.key)
    go_on(job, changed=changed)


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
        for id, url, frame in map(partial(fetch, project), tasks):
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
