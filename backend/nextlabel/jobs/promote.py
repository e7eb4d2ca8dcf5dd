"""Putting a trained model to the test, and storing the outcome."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from nextlabel.errors import NextlabelError
from nextlabel.models import load_version
from nextlabel.project import Project
from nextlabel.store.labels import Label
from nextlabel.store.versions import Candidate, Manifest, labels_known_to
from nextlabel_model.learners.finetuned import Finetuned
from nextlabel_model.learners.learner import Learner
from nextlabel_model.learners.phrases import Phrases
from nextlabel_model.learners.registry import describe
from nextlabel_model.learners.scout import Scout
from nextlabel_model.promotion import Verdict
from nextlabel_model.trial import Trial

log = logging.getLogger(__name__)

Judge = Callable[[Learner | None, Manifest | None], Verdict]
"""In place of the validation fold, given the version that serves."""


def offer(
    project: Project,
    trial: Trial,
    learner: Learner,
    trained_on: Sequence[Label],
    held_out: Sequence[Label] = (),
    parent: str | None = None,
    *,
    judge: Judge | None = None,
    figures: Mapping[str, Any] | None = None,
) -> None:
    """Calibrate, and promote or reject. A scout refit becomes a version only if it is to serve."""
    is_scout = isinstance(learner, Scout)
    if trained_on:
        trial.calibrate(learner)
    reserved = project.labels.reserved()
    candidate = Candidate(
        describe(learner) | {"figures": trial.figures(learner) | dict(figures or {})},
        learner.weights(),
        project.tuning.seed,
        parent,
        [label for label in trained_on if label.image not in reserved],
        [*held_out, *(label for label in trained_on if label.image in reserved)],
    )
    name = None
    while name is None:  # another job may promote while this one measures
        pointer = project.versions.pointer()
        if parent in pointer.withdrawn:  # by a rollback while it trained
            project.db.set_note("training_requested", True)
            return
        current = pointer.serving
        serving = _loadable(project, current)
        if isinstance(serving, Finetuned) and serving.task != learner.task:
            # After a label is added, a successor must still be no worse on the others.
            comparable = learner.task.extends(serving.task.describe())
            serving = serving.widened(learner.task) if comparable else None
        manifest = project.versions.manifest(current) if current and serving else None
        known = labels_known_to(manifest)
        if judge:
            verdict = judge(serving, manifest)
        elif isinstance(serving, Phrases) and serving.task == learner.task:
            verdict = trial.succeeds(learner, serving)
        else:
            verdict = trial.judge(learner, serving, set(known.values()))
        if is_scout:
            # Or the scout, refitted all the time, would oust every fine-tuned model on a tie.
            outranked = isinstance(serving, Finetuned) and serving.task == learner.task
            if not verdict.promoted or (
                serving and outranked and not trial.beats(learner, serving)
            ):
                project.db.set_note("scout_refused", None if serving else verdict.reason)
                return
        name = project.versions.add(candidate, verdict, current)
    project.versions.prune(project.tuning.keep_versions)
    outcome = "promoted" if verdict.promoted else "rejected"
    log.info("Project %d: %s (%s) %s: %s.", project.id, name, learner.name, outcome, verdict.reason)


def _loadable(project: Project, name: str | None) -> Learner | None:
    """A damaged version must not block its replacement."""
    try:
        return load_version(project, name) if name else None
    except NextlabelError as error:
        log.warning("Project %d: %s", project.id, error)
        return None
