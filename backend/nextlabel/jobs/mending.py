"""Going on after files of the data directory were lost or cut short."""

import logging
import time

from nextlabel.jobs.job import Job
from nextlabel.models import features
from nextlabel.project import Project
from nextlabel_model.learners.features import Projection

log = logging.getLogger(__name__)

SAMPLED = 8


def retire_if_damaged(project: Project) -> None:
    """The scout then takes over in this round, until training has made up for the loss."""
    pointer = project.versions.pointer()
    if not (name := pointer.serving) or pointer.held or not project.versions.is_damaged(name):
        return
    log.error("Project %d: the weights of %s are damaged, so it serves no more.", project.id, name)
    project.db.set_note("damaged", {"version": name, "time": time.time()})
    if project.versions.summary(name)["learner"] == "finetuned":
        project.db.set_note("training_requested", True)
    project.versions.retire(name)


def read_again_if_cleared(job: Job, projection: Projection) -> None:
    """A round mends the odd lost file itself. A whole cache would hold it up for hours."""
    keys = job.project.tasks.some_read(projection.key, SAMPLED)
    cache = features(job.project.settings)
    if 2 * sum(cache.holds(key, projection) for key in keys) < len(keys):
        job.project.tasks.read_again()
        job.ask("read")
