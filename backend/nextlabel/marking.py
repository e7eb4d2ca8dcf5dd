"""Adding the review control and the unusable flag to a project, and taking them out again."""

from collections.abc import Sequence

from nextlabel.errors import LabelStudioError
from nextlabel.labelstudio.config import with_mark
from nextlabel.labelstudio.marks import MARKS, REVIEW, Mark
from nextlabel.labelstudio.tabs import REWORK, TO_REVIEW, fill_tabs, remove_tabs
from nextlabel.project import Project


def add_marks(project: Project, marks: Sequence[Mark]) -> None:
    for mark in marks:
        config = project.refresh()["label_config"]
        if (marked := with_mark(config, mark.name)) != config:
            added = {*(project.db.note("marks") or ()), mark.name}
            project.db.set_note("marks", sorted(added))
            _save(project, marked)
            project.refresh()
            if mark == REVIEW:
                fill_tabs(project.studio, project.id, {TO_REVIEW: [], REWORK: []})


def remove_marks(project: Project) -> None:
    """One that an annotation uses stays: it is part of someone's work."""
    remove_tabs(project.studio, project.id)
    kept = []
    for name in project.db.note("marks") or ():
        try:
            _save(project, MARKS[name].removed_from(project.refresh()["label_config"]))
        except LabelStudioError as error:
            if error.status != 400:
                raise
            kept.append(name)
    project.db.set_note("marks", kept)


def _save(project: Project, config: str) -> None:
    project.studio.call("PATCH", f"/api/projects/{project.id}", json={"label_config": config})
