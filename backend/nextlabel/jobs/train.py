"""The train job: fit, validate, and promote or reject."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from nextlabel.errors import NextlabelError
from nextlabel.jobs.job import Job, NothingToDo
from nextlabel.jobs.promote import offer
from nextlabel.models import features, load_projection
from nextlabel.project import Project
from nextlabel.schedule import training_run, training_waits_for
from nextlabel.store.labels import Label
from nextlabel_model.folds import VALIDATION
from nextlabel_model.learners.finetuned import Finetuned, Recipe
from nextlabel_model.loop import Loop
from nextlabel_model.trial import Trial


def train(job: Job) -> None:
    labels = job.project.labels.verified()
    if training_waits_for(job.project, labels):
        raise NothingToDo
    with training_run(job.project):
        _train(job, labels)
    job.ask("rank")


def _train(job: Job, labels: Sequence[Label]) -> None:
    project, tuning = job.project, job.project.tuning
    control, cache = project.config().control, features(project.settings)
    examples = project.examples(labels, control)
    recipe = Recipe.for_device(cache.device)
    recipe = replace(
        recipe,
        steps=tuning.train_steps or recipe.steps,
        minutes=tuning.train_minutes or recipe.minutes,
    )
    parent, weights = _warm_start(project, labels, control.task.classes)

    def progress(done: float) -> None:
        job.progress(f"training on {len(labels)} labels, {done:.0%}")

    progress(0)
    model = Finetuned.fit(
        control.task, examples, recipe, cache.device, tuning.seed, weights, progress
    )
    if project.config().control.task != control.task:
        return  # the config's labels changed meanwhile, which makes another run due
    # Labelling has gone on meanwhile, and the verdict is due on today's validation fold.
    today = project.labels.verified()
    examples = project.examples(today, control)
    trial = Trial(examples, lambda: job.progress("validating"))
    trained_on = [label for label in labels if label.fold != VALIDATION]
    held_out = [label for label in today if label.fold == VALIDATION]
    offer(project, trial, model, trained_on, held_out, parent)

    # The validation fold decides which of the two learners pre-annotates.
    if trial.can_validate and (projection := load_projection(project)):
        serving = project.versions.serving()
        if serving and project.versions.manifest(serving)["learner"] == model.name:
            loop = Loop(control.task, cache, projection, tuning.seed)
            loop.learn(examples)
            if loop.scout:
                offer(project, trial, loop.scout, today)


def _warm_start(
    project: Project, labels: Sequence[Label], classes: Sequence[str]
) -> tuple[str | None, dict[str, Any] | None]:
    for manifest in project.versions.warm_start(labels, classes):
        with suppress(NextlabelError):  # damaged weights: try the one before
            return manifest["name"], project.versions.weights(manifest["name"])
    return None, None
