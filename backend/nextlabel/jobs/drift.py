"""Raising and clearing a project's drift alert."""

import time

import numpy as np

from nextlabel.models import features
from nextlabel.project import Project
from nextlabel.store.versions import labels_of
from nextlabel_model import drift
from nextlabel_model.learners.features import Projection

ADAPTED = 10  # labels made since the alert, from which a promoted version clears it


def watch_for_drift(project: Project, projection: Projection) -> None:
    pointer, alert = project.versions.pointer(), project.db.note("drift")
    if not pointer.serving:
        return
    if cause := _frames_shifted(project, projection) or (
        not alert and _corrections_surprise(project)
    ):
        project.db.set_note("drift", {"after": project.labels.last_annotation(), "cause": cause})
    elif alert:
        learned = labels_of(project.versions.manifest(pointer.next or pointer.serving))
        if sum(label.annotation > alert["after"] for label in learned) >= ADAPTED:
            project.db.set_note("drift", None)
            project.db.set_note("drift_cleared", time.time())


def _corrections_surprise(project: Project) -> str | None:
    latest, cleared = project.corrections.latest(drift.KEPT), project.db.note("drift_cleared") or 0
    corrections = [drift.Correction(c.change, c.uncertainty, c.drawn) for c in latest]
    if drift.evidence(corrections, sum(c.time < cleared for c in latest)) < 1:
        return None
    return "annotators correct proposals more than the picks' uncertainty predicts"


def _frames_shifted(project: Project, projection: Projection) -> str | None:
    """The tasks that there are when the first version serves are the line as it was."""
    if (checked := project.db.note("frames_checked")) is None:
        project.db.set_note("frames_checked", project.tasks.last())
        return None
    if (until := project.tasks.read_until()) < checked + drift.WINDOW:
        return None
    known, later = project.tasks.around(checked, drift.KNOWN)
    new = [image for image in later if image.task <= until]
    if not (new := new[: len(new) - len(new) % drift.WINDOW]):
        return None
    project.db.set_note("frames_checked", new[-1].task)
    cache = features(project.settings)
    grids = ((cache.cached_grid(image.key, projection) for image in part) for part in (known, new))
    before, after = ([grid.mean((0, 1)) for grid in own if grid is not None] for own in grids)
    if len(before) < drift.FEWEST_KNOWN or len(after) < drift.WINDOW:
        return None
    if drift.shift(np.stack(before + after), len(before)) < 1:
        return None
    return f"frames among tasks {new[0].task} to {new[-1].task} look unlike all earlier ones"
