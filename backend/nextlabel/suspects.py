"""The verified labels that are most likely wrong, as of the last training run."""

from collections.abc import Sequence
from typing import Any

from nextlabel.project import Project
from nextlabel.store.labels import Label
from nextlabel_model.tasks.task import Objection, Task

MOST, WEAKEST = 1000, 0.02
_WHY = {
    "missing": "may lack a {}",
    "confused": "may have the wrong class for a {}",
    "shifted": "may have a {} beside its place",
    "unfounded": "has a {} that the model does not see",
}


def note_suspects(
    project: Project, task: Task, labels: Sequence[Label], found: Sequence[Objection | None]
) -> None:
    suspects: list[dict[str, Any]] = [
        {
            "task": label.task,
            "digest": label.digest,
            "suspicion": round(objection.strength, 3),
            "why": _why(objection.kind, task.classes[objection.channel - 1], label),
        }
        for label, objection in zip(labels, found, strict=True)
        if objection and objection.strength >= WEAKEST
    ]
    suspects.sort(key=lambda suspect: suspect["suspicion"], reverse=True)
    project.db.set_note("suspects", suspects[:MOST])


def _why(kind: str, name: str, label: Label) -> str:
    more = kind == "missing" and name in label.classes
    return ("may lack another {}, or part of one" if more else _WHY[kind]).format(f"“{name}”")


def list_suspects(project: Project) -> list[dict[str, Any]] | None:
    """None before the first run. A label that has been changed since is no longer listed."""
    if (noted := project.db.note("suspects")) is None:
        return None
    current = {(label.task, label.digest) for label in project.labels.verified()}
    return [
        suspect | {"link": project.link(suspect["task"])}
        for suspect in noted
        if (suspect["task"], suspect["digest"]) in current
    ]
