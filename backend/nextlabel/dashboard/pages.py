"""What each page shows, beside the project's status."""

import time
from typing import Any

from nextlabel.dashboard import charts
from nextlabel.diff import compare
from nextlabel.history import cannot_run, changed_frames, describe_versions, known_version
from nextlabel.phrases import phrases_of, takes_phrases
from nextlabel.pictures.thumbnails import colour
from nextlabel.project import Project
from nextlabel.store.labels import WAITING
from nextlabel.suspects import list_suspects
from nextlabel_model.tasks import TASKS, Located

Facts = dict[str, Any]
PICKS, SUSPECTS, VERSIONS = 24, 24, 200
COMPARE_SECONDS = 3  # the page asks again for the rest


def overview(project: Project, status: Facts) -> Facts:
    versions = describe_versions(project, VERSIONS)
    return {
        "serving": next((v for v in versions if v["name"] == status["serving"]), None),
        "waiting": sum(status["labels"][state] for state in WAITING),
        "curve": charts.learning_curve(versions),
        "picks": project.picks.queue()[:6],
        "phrases": takes_phrases(project)
        and dict.fromkeys(project.db.note("task")["classes"], "") | phrases_of(project),
        "requested": bool(project.db.note("training_requested")),
    }


def queue(project: Project, status: Facts) -> Facts:
    return {"picks": project.picks.queue()[:PICKS]}


def versions(project: Project, status: Facts) -> Facts:
    return {"versions": describe_versions(project, VERSIONS)[::-1]}


def diff(project: Project, first: str, second: str) -> Facts:
    first, second = known_version(project, first), known_version(project, second)
    obstacle, deadline = cannot_run(project, first, second), time.monotonic() + COMPARE_SECONDS
    found = (
        None
        if obstacle
        else compare(project, first, second, lambda *_: time.monotonic() < deadline)
    )
    return {
        "first": first,
        "second": second,
        "changed": changed_frames(project, first, second),
        "obstacle": obstacle,
        "found": found,
        "legend": _legend(project),
    }


def labels(project: Project, status: Facts) -> Facts:
    rates, suspects = status["corrections"], list_suspects(project)
    return {
        "course": rates and charts.correction_course(rates["over_time"], rates["random"]),
        "suspects": suspects and suspects[:SUSPECTS],
        "classes": {label.task: label.classes for label in project.labels.verified()},
        "reviewed": project.db.note("reviewed"),
        "legend": _legend(project),
    }


def _legend(project: Project) -> dict[str, str]:
    described = project.db.note("task")
    task = described and TASKS[described["task"]](described)
    classes = task.classes if isinstance(task, Located) else ()
    return {name: "#" + bytes(colour(at)).hex() for at, name in enumerate(classes, 1)}
