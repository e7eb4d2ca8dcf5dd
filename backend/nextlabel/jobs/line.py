"""The jobs for cameras: making tasks of their frames, and exporting the model for them."""

from functools import partial

from nextlabel.jobs.job import Job, NothingToDo
from nextlabel.jobs.publish import would_abort_a_sync
from nextlabel.listing import import_arrivals


def arrive(job: Job) -> None:
    project = job.project
    if not project.arrivals.count_waiting() or would_abort_a_sync(job):
        raise NothingToDo
    if tasks := import_arrivals(project, partial(job.progress, "importing a camera's frames")):
        project.proposals.want(tasks)
        for following in ("list", "propose", "arrive"):
            job.ask(following)


def export(job: Job) -> None:
    # Imported here, since ONNX's libraries cost every worker a second and few projects need them.
    from nextlabel.exporting import prepare_for_runners

    prepare_for_runners(job.project, partial(job.progress, "exporting the model for cameras"))
