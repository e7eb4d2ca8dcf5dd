"""The train job: fit, validate, and promote or reject."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from nextlabel.errors import NextlabelError
from nextlabel.jobs.job import Job, NothingToDo
from nextlabel.jobs.promote import offer
from nextlabel.jobs.synthetic import by_cross_validation, open_source, train_first
from nextlabel.models import features, read_projection, training_recipe
from nextlabel.project import Project
from nextlabel.schedule import (
    first_version_of,
    lacks_first_version,
    training_run,
    training_waits_for,
)
from nextlabel.store.labels import WAITING, Label
from nextlabel.store.lineage import warm_starts
from nextlabel.suspects import note_suspects
from nextlabel_model.folds import VALIDATION
from nextlabel_model.forecast import forecast
from nextlabel_model.learners.finetuned import Finetuned, Recipe, WarmStart
from nextlabel_model.learners.scout import Scouting
from nextlabel_model.suspects import suspicions
from nextlabel_model.synthetic.source import Synthetic
from nextlabel_model.synthetic_first import synthetic_score
from nextlabel_model.tasks import Task
from nextlabel_model.trial import Trial


def train(job: Job) -> None:
    labels = job.project.labels.verified()
    if training_waits_for(job.project, labels):
        raise NothingToDo
    with training_run(job.project):
        source = open_source(job.project)
        if source and lacks_first_version(job.project):
            train_first(job, source)
        else:
            _train(job, labels, source)
    job.ask("rank")


def _train(job: Job, labels: Sequence[Label], source: Synthetic | None) -> None:
    project, tuning = job.project, job.project.tuning
    control, cache = project.config().control, features(project.settings)
    examples = project.examples(labels, control)
    recipe = training_recipe(project.settings, tuning)
    parent, start = _warm_start(project, labels, control.task, recipe)
    judge, first = None, first_version_of(project)
    if source and first and not Trial(examples).can_validate:
        judge = by_cross_validation(job, source, first, labels, examples)
        parent, start = first, WarmStart(project.versions.weights(first), control.task.classes)

    def progress(done: float) -> None:
        job.progress(f"training on {len(labels)} labels, {done:.0%}", done)

    progress(0)
    model = Finetuned.fit(
        control.task, examples, recipe, cache, tuning.seed, start, progress, source
    )
    if project.config().control.task != control.task:
        return  # the config's labels changed meanwhile, which makes another run due
    trained_on = [label for label in labels if label.fold != VALIDATION]
    unchecked = {label.task for label in project.labels.having(*WAITING, "unusable")}
    if any(label.task in unchecked for label in trained_on):  # rejected or flagged meanwhile
        project.db.set_note("training_requested", True)
        return
    # Labelling has gone on meanwhile, and the verdict is due on today's validation fold.
    today = project.labels.verified()
    examples = project.examples(today, control)
    trial = Trial(examples, lambda: job.progress("validating"))
    held_out = [label for label in today if label.fold == VALIDATION]
    figures = {"synthetic_score": synthetic_score(model, source)} if source else {}
    offer(project, trial, model, trained_on, held_out, parent, judge=judge, figures=figures)

    teachable = control.task.can_learn(e.present for e in examples if not e.reserved)
    if not teachable or not (projection := read_projection(project.directory)):
        return
    scouting = Scouting(control.task, cache, projection, thorough=trial.can_validate)
    if tuning.budget:
        tick = partial(job.progress, "measuring the learning curve")
        curve = forecast(control.task, examples, scouting, tuning.seed, tick)
        project.db.set_note("forecast", curve)
    job.progress("fitting the scout")
    scout, serving = scouting.fit(examples, tuning.seed), project.versions.serving()
    # The validation fold decides which of the two learners pre-annotates.
    if (
        trial.can_validate
        and not project.db.note("backlog")
        and serving
        and project.versions.summary(serving)["learner"] == model.name
    ):
        offer(project, trial, scout, today)
    found = suspicions(scout, examples, partial(job.progress, "looking for wrong labels"))
    note_suspects(project, control.task, today, found)


def _warm_start(
    project: Project, labels: Sequence[Label], task: Task, recipe: Recipe
) -> tuple[str | None, WarmStart | None]:
    for manifest, classes in warm_starts(project.versions, labels):
        if manifest["task"] == task.name and recipe.continues(manifest["settings"]):
            with suppress(NextlabelError):  # damaged weights: try the one before
                name = manifest["name"]
                return name, WarmStart(project.versions.weights(name), classes)
    return None, None
