"""The part of the train job that only a project with synthetic data has."""

from collections.abc import Sequence
from dataclasses import replace

from nextlabel.jobs.job import Job
from nextlabel.jobs.promote import Judge, offer
from nextlabel.models import features, load_version, training_recipe
from nextlabel.project import Project
from nextlabel.store.labels import Label
from nextlabel.store.versions import Manifest
from nextlabel_model.folds import VALIDATION
from nextlabel_model.frames import Example
from nextlabel_model.learners.finetuned import Finetuned, WarmStart
from nextlabel_model.learners.learner import Learner
from nextlabel_model.promotion import Verdict
from nextlabel_model.synthetic.source import Synthetic
from nextlabel_model.synthetic_first import CrossValidation, judge_first, pretrain, synthetic_score
from nextlabel_model.trial import Trial


def open_source(project: Project) -> Synthetic | None:
    named, task = project.db.note("synthetic"), project.config().control.task
    return Synthetic.open(named["source"], task, named["count"]) if named else None


def train_first(job: Job, source: Synthetic) -> None:
    project, tuning = job.project, job.project.tuning

    def progress(done: float) -> None:
        job.progress(f"training on {source.training:,} synthetic images, {done:.0%}", done)

    progress(0)
    recipe, cache = training_recipe(project.settings, tuning), features(project.settings)
    model = pretrain(source, recipe, cache, tuning.seed, tuning.synthetic_minutes, progress)
    if (control := project.config().control).task != source.task:
        return
    labels, score = project.labels.verified(), synthetic_score(model, source)
    trial = Trial(project.examples(labels, control), lambda: job.progress("validating"))
    held_out = [label for label in labels if label.fold == VALIDATION]

    def judge(serving: Learner | None, manifest: Manifest | None) -> Verdict:
        if serving and trial.can_validate:
            return trial.judge(model, serving)
        if manifest and manifest["trained_on"] and manifest["learner"] == model.name:
            why = "too few real labels could show it to match a version that has learned from them"
            return Verdict(False, False, why, None, None, 0)
        return judge_first(score)

    figures = {"synthetic_score": score, "made_from": project.db.note("synthetic")}
    offer(project, trial, model, [], held_out, judge=judge, figures=figures)


def by_cross_validation(
    job: Job, source: Synthetic, first: str, labels: Sequence[Label], examples: Sequence[Example]
) -> Judge:
    project, recipe = job.project, training_recipe(job.project.settings, job.project.tuning)
    start = load_version(project, first)
    assert isinstance(start, Finetuned)
    half = replace(recipe, steps=max(recipe.steps // 2, 1), minutes=recipe.minutes / 2)

    def fit(own: Sequence[Example], at: int) -> Finetuned:
        def progress(done: float) -> None:
            job.progress(
                f"cross-validating on {len(labels)} labels, {(at + done) / 2:.0%}", (at + done) / 2
            )

        warm, cache = WarmStart(start.weights(), source.task.classes), features(project.settings)
        return Finetuned.fit(
            source.task, own, half, cache, project.tuning.seed, warm, progress, source
        )

    crossed = CrossValidation(examples, start, fit)

    def judge(serving: Learner | None, manifest: Manifest | None) -> Verdict:
        seen = {label["digest"] for label in manifest["trained_on"]} if manifest else set()
        return crossed.judge(serving if serving and serving.task == source.task else None, seen)

    return judge
