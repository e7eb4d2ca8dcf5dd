"""Adding the review control and the unusable flag to a project, and taking them out again."""

from collections.abc import Collection

from nextlabel.errors import LabelStudioError
from nextlabel.labelstudio.config import with_mark
from nextlabel.labelstudio.marks import MARKS, REVIEW, Mark
from nextlabel.labelstudio.tabs import REWORK, TO_REVIEW, fill_tabs, remove_tabs
from nextlabel.project import Project


def add_mark(project: Project, mark: Mark) -> None:
    config = project.refresh()["label_config"]
    if (marked := with_mark(config, mark.name)) != config:
        added = {*(project.db.note("marks") or ()), mark.name}
        project.db.set_note("marks", sorted(added))
        _save(project, marked)
        project.refresh()
        if mark == REVIEW:
            fill_tabs(project.studio, project.id, {TO_REVIEW: [], REWORK: []})


def set_review(project: Project, *, on: bool) -> None:
    if on:
        add_mark(project, REVIEW)
    else:
        remove_marks(project, [REVIEW.name])
        project.refresh()
    project.db.set_note("review_waived", not on and REVIEW.name in project.config().marks)


def remove_marks(project: Project, names: Collection[str] = tuple(MARKS)) -> None:
    """One that an annotation uses stays: it is part of someone's work."""
    remove_tabs(project.studio, project.id)
    added = project.db.note("marks") or ()
    kept = [name for name in added if name not in names]
    for name in filter(names.__contains__, added):
        try:
            _save(project, MARKS[name].removed_from(project.refresh()["label_config"]))
        except LabelStudioError as error:
            if error.status != 400:
                raise
            kept.append(name)
    project.db.set_note("marks", kept)


def _save(project: Project, config: str) -> None:
    project.studio.call("PATCH", f"/api/projects/{project.id}", json={"label_config": config})
