"""The propose job: what a /predict for many tasks had no time for."""

import time

from nextlabel.jobs.job import Job
from nextlabel.jobs.publish import append_proposals
from nextlabel.listing import sync_tasks
from nextlabel.proposals import propose

SHARD_SECONDS, ROWS_PER_IMPORT = 8, 200


def propose_wanted(job: Job) -> None:
    project, version = job.project, job.project.versions.serving()
    if version is None:
        return
    control, wanted = project.config().control, project.proposals.wanted()
    deadline = time.time() + SHARD_SECONDS
    sync_tasks(project)
    done: list[int] = []
    rows = []
    for task in wanted[:ROWS_PER_IMPORT]:
        job.progress(f"drawing proposals, {len(wanted) - len(done)} to go")
        if proposal := propose(project, control, version, task, project.tasks.url(task)):
            rows.append((task, proposal.confidence, proposal))
        done.append(task)
        if time.time() > deadline:
            break
    append_proposals(project, project.version_label(version), rows)
    project.proposals.unwant(done)
    if len(done) < len(wanted):
        job.ask("propose")
