"""What is happening in a project, or what it waits for. Needs neither torch nor Label Studio."""

import shutil
import time
from collections import defaultdict
from collections.abc import Container
from typing import Any

from redis import RedisError

from nextlabel.budget import budget_status
from nextlabel.correction_rate import correction_rates
from nextlabel.errors import DamagedProject, NextlabelError
from nextlabel.history import describe_versions
from nextlabel.jobs.alerts import raised_alerts
from nextlabel.jobs.board import QUEUE_OF, Activity, open_board
from nextlabel.project import Project, known_keys
from nextlabel.schedule import labels_lack, lacks_first_version, training_waits_for
from nextlabel.settings import Settings
from nextlabel.store.labels import Label
from nextlabel.store.notices import UNDELIVERED
from nextlabel.store.versions import RECENT

SHOWN, CAMERA_SECONDS, DAMAGE_SECONDS = 10, 7 * 86400, 86400
LEAST_FREE = 200 << 20


def project_status(project: Project) -> dict[str, Any]:
    labels, queue = project.labels.verified(), project.picks.queue()
    pointer, counts = project.versions.pointer(), project.labels.counts()
    serving, round, running = pointer.serving, project.db.note("round"), _running(project)
    raised = raised_alerts(project)
    waiting = {
        "queue": None if queue else _queue_waits_for(project),
        "proposals": None if serving else _proposals_wait_for(project, labels),
        "frames": (arrived := project.arrivals.count_waiting())
        and f"Label Studio to take {arrived:,} from cameras",
        "training": "train" not in running
        and (training_waits_for(project, labels) or "a free train worker"),
    }
    fields = ("task", "reason", "uncertainty", "kind", "note")
    return {
        "project": project.id,
        "title": project.title,
        "owner": project.tuning.owner,
        "connected": bool(project.wiring),
        "tasks": project.tasks.counts(),
        "labels": counts | {"with_objects": sum(bool(x.classes) for x in labels)},
        "budget": budget_status(project),
        "queue": {
            "ranked": len(queue),
            "seconds_since_round": round and time.time() - round["time"],
            "next": [{field: getattr(pick, field) for field in fields} for pick in queue[:SHOWN]],
            "answered": project.picks.answered(),
        },
        "cameras": [
            camera | {"seconds_since_heard": time.time() - camera["heard"]}
            for camera in (project.db.note("cameras") or {}).values()
            if time.time() < camera["heard"] + CAMERA_SECONDS
        ],
        "serving": serving,
        "held": pointer.held,
        "versions": describe_versions(project, RECENT),
        "corrections": correction_rates(project),
        "running": {job: worker.doing or "starting" for job, worker in running.items()},
        "progress": {job: worker.done for job, worker in running.items()},
        "waiting": {what: why for what, why in waiting.items() if why} if project.wiring else {},
        "raised": sorted(raised),
        "alerts": [*raised.values(), *_alerts(project, raised)],
    }


def every_status(settings: Settings) -> tuple[list[dict[str, Any]], dict[int, str]]:
    """By id: that of each whole project, and what is wrong with each damaged one."""
    statuses, damaged = [], {}
    for id, key in sorted(known_keys(settings).items()):
        try:
            statuses.append(project_status(Project(settings, key)))
        except DamagedProject as error:
            damaged[id] = str(error)
    return statuses, damaged


def _queue_waits_for(project: Project) -> str:
    tasks = project.tasks.counts()
    if "in_progress" in (project.db.note("storages") or ()):
        return "Label Studio's storage sync to end, or a first label"
    if lacks_first_version(project):
        return "the first model, from synthetic data"
    if not project.db.note("listed"):
        return "the tasks to be listed"
    if tasks["total"] - tasks["unreadable"] <= sum(project.labels.counts().values()):
        return "unlabelled tasks" + " whose images can be read" * bool(tasks["unreadable"])
    return "the next round" if tasks["read"] else "the first images to be read"


def _proposals_wait_for(project: Project, labels: list[Label]) -> str:
    if lacks_first_version(project):
        return "the first model, from synthetic data"
    if lacking := labels_lack(project, labels):
        return lacking
    refused = project.db.note("scout_refused")
    return f"a better scout ({refused})" if refused else "the next round"


def _running(project: Project) -> dict[str, Activity]:
    try:
        workers = open_board(project.settings).workers()
    except (RedisError, NextlabelError):
        return {}
    return {w.job: w for w in workers if w.job and w.project == project.key}


def _alerts(project: Project, raised: Container[str]) -> list[str]:
    note, command = project.db.note, f"nextlabel connect --project {project.id}"
    again = f"Run `{command}`."
    alerts = [] if project.wiring else [f"The project is not connected. {again}"]
    failures = defaultdict(list)
    for job in QUEUE_OF:
        told = job == "train" or (job == "rank" and "rounds" in raised)
        if not told and (failure := note(f"failure:{job}")):
            failures[failure["message"]].append(job)
    alerts += [f"Failed ({', '.join(jobs)}): {message}" for message, jobs in failures.items()]
    if project.wiring and (overridden := note("overridden")):
        alerts.append(
            f"The project's {' and '.join(overridden)} changed, so Label Studio ignores the "
            f"queue's order. {again}"
        )
    if project.wiring and (url := note("unreachable_at")):
        alerts.append(
            f"Label Studio's calls to {url} fail, so Label All Tasks shows no proposals. If the "
            f"backend's password has changed, run `{command}`; add --backend-url for a new address."
        )
    if project.wiring and "failed" in (note("storages") or ()):
        alerts.append(
            "A storage's last sync failed, so images may be missing. Press Sync again under "
            "Settings > Cloud Storage."
        )
    if project.wiring and (other := note("other_backend")):
        alerts.append(
            f"Label Studio asks only a project's first backend for proposals, and that is "
            f"{other!r}. Remove it under Settings > Model, and add it again if you need it."
        )
    if (damaged := note("damaged")) and time.time() < damaged["time"] + DAMAGE_SECONDS:
        alerts.append(
            f"The weights of {damaged['version']} were damaged, so another version took over. "
            "Check the disk."
        )
    if (free := shutil.disk_usage(project.directory).free) < LEAST_FREE:
        alerts.append(f"The data directory's disk has {free >> 20} MiB left. Free some room.")
    if fault := note("phrases_fault"):
        alerts.append(fault)
    if project.notices.time(UNDELIVERED):
        alerts.append(
            "An alert could not be sent, and is tried again every minute. Check `notify`."
        )
    if unserved := note("unserved"):
        alerts.append(f"These controls get no proposals: {'; '.join(unserved)}.")
    problems = defaultdict(list)
    for task, problem in sorted({*project.tasks.problems(), *project.labels.problems()}):
        problems[problem].append(str(task))
    for problem, tasks in list(problems.items())[:SHOWN]:
        more = f" and {len(tasks) - SHOWN} more" if len(tasks) > SHOWN else ""
        alerts.append(f"Task {', '.join(tasks[:SHOWN])}{more}: {problem}")
    return alerts
