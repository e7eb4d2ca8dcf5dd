"""What a project's owner must hear about."""

import time

from redis import RedisError

from nextlabel.budget import budget_status
from nextlabel.errors import NextlabelError
from nextlabel.jobs.board import QUEUES, no_redis, open_board
from nextlabel.project import Project

STALLED_MINUTES = 10
ALERTS = {
    "idle": "nobody works the queue",
    "backlog": "labels wait for review",
    "drift": "the line has changed",
    "rounds": "the queue is not reordered",
    "training": "training fails",
    "worker": "a worker is down",
    "damaged": "a file is damaged",
}


def raised_alerts(project: Project) -> dict[str, str]:
    """Those of `ALERTS` that hold now, each with what to do. Damage is raised as an error."""
    alerts = {"worker": _worker(project)}
    if project.wiring:
        alerts |= {
            "idle": _idle(project),
            "backlog": _backlog(project),
            "drift": _drift(project),
            "rounds": _rounds(project),
            "training": _training(project),
        }
    return {name: text for name, text in alerts.items() if text}


def _worker(project: Project) -> str | None:
    try:
        served = {worker.queue for worker in open_board(project.settings).workers()}
    except (RedisError, NextlabelError):
        return str(no_redis(project.settings))
    return " ".join(
        f"No worker serves the {queue} queue. Start `nextlabel worker {queue}`."
        for queue in QUEUES
        if queue not in served
    )


def _idle(project: Project) -> str | None:
    round, budget = project.db.note("round"), budget_status(project)
    # While rounds fail, we do not hear of answers.
    until = round["time"] if round and project.db.note("failure:rank") else time.time()
    hours = (until - round["idle_since"]) / 3600 if round else 0
    if hours < project.tuning.idle_hours or (budget and not budget["left"]):
        return None
    if not project.picks.queue():
        return None
    return f"Tasks wait, and nobody has answered one for {hours:.0f} hours. Press Label All Tasks."


def _backlog(project: Project) -> str | None:
    """It holds until half are done, or each review and each new label would flip it."""
    counts = project.labels.counts()
    waiting = counts["review"] + counts["agreement"]
    if waiting < project.tuning.review_backlog / (2 if project.notices.time("backlog") else 1):
        return None
    return f"{waiting:,} labels wait for a second person, and train nothing until then."


def _drift(project: Project) -> str | None:
    if not (drift := project.db.note("drift")):
        return None
    return (
        f"The line may have changed: {drift['cause']}. Label the front of the queue; retraining "
        "has been brought forward."
    )


def _rounds(project: Project) -> str | None:
    round, failure = project.db.note("round"), project.db.note("failure:rank")
    if not round or not failure or time.time() < round["time"] + 60 * STALLED_MINUTES:
        return None
    return f"Rounds have failed for over {STALLED_MINUTES} minutes: {failure['message']}"


def _training(project: Project) -> str | None:
    if failure := project.db.note("failure:train"):
        return f"Failed (train): {failure['message']}"
    if (project.db.note("training_unfinished") or {"runs": 0})["runs"] > 2:
        return "Training has twice ended halfway. Its worker may be short of memory."
    return None
