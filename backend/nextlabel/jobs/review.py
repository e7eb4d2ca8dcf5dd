"""Keeping the reviewers' tabs up to date."""

from collections.abc import Callable

from nextlabel.labelstudio.control import Control
from nextlabel.labelstudio.marks import REVIEW
from nextlabel.labelstudio.projects import add_to_data
from nextlabel.labelstudio.tabs import DOUBT, REWORK, TO_REVIEW, fill_tabs
from nextlabel.project import Project
from nextlabel.store.reviews import Weighed
from nextlabel_model.learners import Learner
from nextlabel_model.suspects import doubt_in


def update_tabs(
    project: Project, control: Control, scout: Learner | None, more: Callable[[], bool]
) -> bool:
    """Returns whether labels are left to weigh."""
    if REVIEW.name not in project.config().marks:
        return False
    waiting, doubts = project.labels.having("review"), project.reviews.doubts()
    waiting.sort(key=lambda label: -doubts[label.task].doubt if label.task in doubts else 0)
    tabs = {TO_REVIEW: waiting, REWORK: project.labels.having("rework")}
    listed = {title: [label.annotation for label in labels] for title, labels in tabs.items()}
    fill_tabs(project.studio, project.id, listed)
    if scout is None:
        return False
    verified = project.labels.counts()["verified"]
    for label in waiting:
        known = doubts.get(label.task)
        if known and known.digest == label.digest and verified < 2 * known.labels:
            continue
        if not more():
            return True
        doubt = round(doubt_in(scout, *project.examples([label], control)), 3)
        add_to_data(project.studio, project.id, label.task, {DOUBT: doubt})
        project.reviews.set_doubt(label.task, Weighed(label.digest, doubt, verified))
    return False
