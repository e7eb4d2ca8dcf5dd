"""The phrases job: a version that draws from words alone."""

from nextlabel.jobs.job import Job
from nextlabel.models import features
from nextlabel.phrases import phrases_are_stale, phrases_of
from nextlabel.store.versions import Candidate
from nextlabel_model.comparison import plant_figures
from nextlabel_model.learners.phrases import Phrases
from nextlabel_model.learners.registry import describe
from nextlabel_model.promotion import Verdict


def serve_phrases(job: Job) -> None:
    project, current = job.project, job.project.versions.serving()
    if not phrases_are_stale(project):
        return
    if phrases := phrases_of(project):
        job.progress("loading the detector for phrases")
        learner = Phrases(project.config().control.task, phrases, features(project.settings))
        description = describe(learner) | {"figures": {"by_class": {}, **plant_figures([])}}
        verdict = Verdict(True, False, "no trained model serves", None, None, 0)
        project.versions.add(Candidate(description, {}, 0, None, (), ()), verdict, current)
    elif current:
        project.versions.retire(current)
    job.ask("rank")
