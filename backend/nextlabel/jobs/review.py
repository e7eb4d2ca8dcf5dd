"""Keeping the reviewers' tabs up to date."""

import logging
from collections.abc import Callable

from nextlabel.errors import LabelStudioError
from nextlabel.labelstudio.control import Control
from nextlabel.labelstudio.marks import REVIEW
from nextlabel.labelstudio.projects import add_to_data
from nextlabel.labelstudio.tabs import DOUBT, MOST, REWORK, TO_REVIEW, fill_tabs
from nextlabel.project import Project
from nextlabel.store.labels import Label
from nextlabel.store.reviews import Weighed
from nextlabel_model.learners.learner import Learner
from nextlabel_model.suspects import doubt_in

log = logging.getLogger(__name__)

SLIGHT = 0.05  # a change in doubt that is not worth a write


def update_tabs(project: Project) -> None:
    if REVIEW.name in project.config().marks:
        tabs = {TO_REVIEW: _waiting(project), REWORK: project.labels.having("rework")}
        listed = {title: [label.annotation for label in labels] for title, labels in tabs.items()}
        fill_tabs(project.studio, project.id, listed)


def weigh_waiting(
    project: Project, control: Control, scout: Learner | None, more: Callable[[], bool]
) -> bool:
    """Once, and again at the tab's front when the labels double. Returns whether any are left."""
    if scout is None or REVIEW.name not in project.config().marks:
        return False
    doubts, verified = project.reviews.doubts(), project.labels.counts()["verified"]
    for place, label in enumerate(_waiting(project)):
        known = doubts.get(label.task)
        if known and known.digest == label.digest and (verified < 2 * known.labels or place > MOST):
            continue
        if not more():
            return True
        doubt = round(doubt_in(scout, *project.examples([label], control)), 3)
        if known and abs(doubt - known.doubt) < SLIGHT:
            doubt = known.doubt
        else:
            try:
                add_to_data(project.studio, project.id, label.task, {DOUBT: doubt})
            except LabelStudioError as error:
                if error.status not in (400, 404):
                    raise
                log.warning("Project %d, task %d: %s", project.id, label.task, error)
        project.reviews.set_doubt(label.task, Weighed(label.digest, doubt, verified))
    return False


def _waiting(project: Project) -> list[Label]:
    """The most doubtful first."""
    doubts = {task: weighed.doubt for task, weighed in project.reviews.doubts().items()}
    return sorted(project.labels.having("review"), key=lambda label: -doubts.get(label.task, 0))
