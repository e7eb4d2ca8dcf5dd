"""The serving version's proposal for a task."""

import hashlib
import logging
import time
from collections.abc import Sequence
from statistics import fmean

from nextlabel.labelstudio.control import Control, signature
from nextlabel.labelstudio.projects import Json
from nextlabel.models import load_version
from nextlabel.project import Project
from nextlabel.store.proposals import Proposal
from nextlabel_model.errors import ImageError
from nextlabel_model.learners.learner import Learner

log = logging.getLogger(__name__)

ANSWER_SECONDS = 20  # Label Studio waits 100


def source(control: Control, url: str) -> str:
    return hashlib.sha256(f"{signature(control)} {url}".encode()).hexdigest()[:16]


def regions(control: Control, learner: Learner, output: object) -> list[Json]:
    """What annotators see of an output."""
    return control.write(learner.task.propose(output, learner.thresholds), learner.task.classes)


def propose(
    project: Project, control: Control, version: str, task: int, url: str
) -> Proposal | None:
    """None if the image cannot be had, which `status` reports, or the config has new shapes."""
    if known := project.proposals.find(task, source(control, url), version):
        return known
    learner, image = load_version(project, version), project.tasks.image(task, url)
    if learner.task.name != control.task.name:
        return None
    try:
        output = learner.predict(project.frame(image) if image else project.fetch_frame(url))
    except ImageError as error:
        log.warning("Project %d, task %d: %s", project.id, task, error)
        project.tasks.mark_failed(task, url, str(error))
        return None
    result = regions(control, learner, output)
    proposal = Proposal(version, result, fmean(e["score"] for e in result) if result else None)
    project.proposals.add(task, source(control, url), proposal)
    return proposal


def answer_predict(
    project: Project, control: Control, tasks: Sequence[tuple[int, Json]]
) -> tuple[list[Json | list[Json]], bool]:
    """The `results` of a /predict reply, and whether some tasks were left for a job.

    For an empty list Label Studio stores nothing, and so asks again next time.
    """
    results: list[Json | list[Json]] = [[] for _ in tasks]
    if (version := project.versions.serving()) is None:
        return results, False
    deadline = time.monotonic() + ANSWER_SECONDS
    for place, (task, data) in enumerate(tasks):
        if place and time.monotonic() > deadline:
            project.proposals.want(id for id, _ in tasks[place:])
            return results, True
        if proposal := propose(project, control, version, task, control.picture.url(data)):
            project.proposals.mark_served([(task, version)])
            results[place] = {
                "result": proposal.result,
                "score": proposal.confidence,
                "model_version": project.version_label(version),
            }
    return results, False
