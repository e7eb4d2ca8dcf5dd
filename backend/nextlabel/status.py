"""What is happening in a project, or what it waits for. Needs neither torch nor Label Studio."""

import time
from collections import defaultdict
from typing import Any

from redis import RedisError

from nextlabel.errors import NextlabelError
from nextlabel.jobs.board import QUEUE_OF, QUEUES, no_redis, open_board
from nextlabel.project import Project
from nextlabel.schedule import training_waits_for
from nextlabel.store.versions import Manifest

SHOWN = 10


def project_status(project: Project) -> dict[str, Any]:
    labels, queue, serving = (
        project.labels.verified(),
        project.picks.queue(),
        project.versions.serving(),
    )
    round, names = project.db.note("round"), project.versions.names()
    running, alerts = _jobs(project)
    fields = ("task", "reason", "uncertainty", "kind")
    status = {
        "project": project.id,
        "connected": bool(project.wiring),
        "tasks": project.tasks.counts(),
        "labels": project.labels.counts() | {"with_objects": sum(bool(x.classes) for x in labels)},
        "queue": {
            "ranked": len(queue),
            "seconds_since_round": round and time.time() - round["time"],
            "next": [{field: getattr(pick, field) for field in fields} for pick in queue[:SHOWN]],
            "answered": project.picks.answered(),
        },
        "serving": serving,
        "versions": [
            _summary(project.versions.manifest(name))
            for name in names
            if name == serving or name in names[-SHOWN:]
        ],
        "running": running,
        "waiting": {},
        "alerts": alerts + _alerts(project),
    }
    waiting: dict[str, str | None] = {}
    if not queue:
        tasks = project.tasks.counts()
        unread = tasks["total"] - tasks["unreadable"] > sum(project.labels.counts().values())
        waiting["queue"] = "the first images to be read" if unread else "unlabelled tasks"
    if not serving:
        waiting["proposals"] = "a label with an object drawn on it"
        if any(label.classes for label in labels):
            refused = project.db.note("scout_refused")
            waiting["proposals"] = f"a better scout ({refused})" if refused else "the next round"
    if "train" not in running:
        waiting["training"] = training_waits_for(project, labels) or "a free train worker"
    return status | {"waiting": waiting if project.wiring else {}}


def _summary(manifest: Manifest) -> dict[str, Any]:
    facts = {field: manifest[field] for field in ("name", "learner", "created", "parent")}
    return facts | {"labels": len(manifest["trained_on"])} | dict(manifest["verdict"])


def _jobs(project: Project) -> tuple[dict[str, str], list[str]]:
    try:
        workers = open_board(project.settings).workers()
    except (RedisError, NextlabelError):
        return {}, [str(no_redis())]
    running = {w.job: w.doing or "starting" for w in workers if w.job and w.project == project.key}
    return running, [
        f"No worker serves the {queue} queue. Start `nextlabel worker {queue}`."
        for queue in QUEUES
        if all(worker.queue != queue for worker in workers)
    ]


def _alerts(project: Project) -> list[str]:
    note, again = project.db.note, f"Run `nextlabel connect --project {project.id}`."
    alerts = [] if project.wiring else [f"The project is not connected. {again}"]
    failures = defaultdict(list)
    for job in QUEUE_OF:
        if failure := note(f"failure:{job}"):
            failures[failure["message"]].append(job)
    alerts += [f"Failed ({', '.join(jobs)}): {message}" for message, jobs in failures.items()]
    if project.wiring and (overridden := note("overridden")):
        alerts.append(
            f"The project's {' and '.join(overridden)} changed, so Label Studio ignores the "
            f"queue's order. {again}"
        )
    if project.wiring and (other := note("other_backend")):
        alerts.append(
            f"Label Studio asks only a project's first backend for proposals, and that is "
            f"{other!r}. Remove it under Settings > Model, and add it again if you need it."
        )
    if unserved := note("unserved"):
        alerts.append(f"These controls get no proposals: {', '.join(unserved)}.")
    problems = defaultdict(list)
    for task, problem in sorted({*project.tasks.problems(), *project.labels.problems()}):
        problems[problem].append(str(task))
    for problem, tasks in list(problems.items())[:SHOWN]:
        more = f" and {len(tasks) - SHOWN} more" if len(tasks) > SHOWN else ""
        alerts.append(f"Task {', '.join(tasks[:SHOWN])}{more}: {problem}")
    return alerts
