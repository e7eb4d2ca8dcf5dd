"""A project's versions for people: what each scored, what differs between two, and rollback."""

from contextlib import suppress
from typing import Any

from redis import RedisError

from nextlabel.errors import NextlabelError
from nextlabel.jobs.board import open_board
from nextlabel.project import Project
from nextlabel.store.labels import Label
from nextlabel.store.versions import Pointer, labels_of


def describe_versions(project: Project, newest: int | None = None) -> list[dict[str, Any]]:
    """Oldest first. The one that serves is always among them."""
    pointer = project.versions.pointer()
    names = project.versions.recent(newest, pointer.serving)
    return [_describe(project, name, pointer) for name in names]


def _describe(project: Project, name: str, pointer: Pointer) -> dict[str, Any]:
    summary = project.versions.summary(name)
    figures, state = summary["figures"], "replaced"
    if name == pointer.serving:
        state = "held" if pointer.held else "serving"
    elif not summary["verdict"]["promoted"]:
        state = "rejected"
    elif name in (pointer.next, *pointer.withdrawn):
        state = "serves on release" if name == pointer.next else "rolled back"
    rate = 1000 * figures["false_alarms"] / figures["good"] if figures["good"] else None
    return {
        **{field: summary[field] for field in ("name", "learner", "created", "parent", "metric")},
        **summary["verdict"],
        "synthetic": summary["settings"].get("synthetic"),
        "synthetic_score": None,
        **figures,
        "false_alarms_per_1000": rate,
        "labels": summary["trained_on"],
        "held_out": summary["held_out"],
        "state": state,
        "pruned": not project.versions.has_weights(name),
    }


def known_version(project: Project, typed: str) -> str:
    name, names = "v" + typed.strip().lower().removeprefix("v"), project.versions.names()
    if name not in names:
        there = f"It has {names[0]} to {names[-1]}." if names else "It has none yet."
        raise NextlabelError(f"Project {project.id} has no version {typed!r}. {there}")
    return name


def cannot_run(project: Project, *names: str) -> str | None:
    """Why one of those versions can propose nothing today."""
    for name in names:
        if not project.versions.has_weights(name):
            return (
                f"The weights of {name} have been pruned. Choose a newer version, and raise "
                "NEXTLABEL_KEEP_VERSIONS to keep more."
            )
        if (kind := project.versions.summary(name)["task"]) != project.db.note("task")["task"]:
            return f"{name} proposes {kind}, which the labelling config now lacks."
    return None


def changed_frames(project: Project, first: str, second: str) -> dict[str, list[Label]]:
    """The labels that the second version trained on or validated with, against the first's."""
    old, new = (
        {label.task: label for label in labels_of(manifest)}
        for manifest in map(project.versions.manifest, (first, second))
    )
    tasks = {
        "added": new.keys() - old.keys(),
        "changed": {task for task in new.keys() & old if new[task].digest != old[task].digest},
        "removed": old.keys() - new.keys(),
    }
    every = old | new
    return {how: [every[task] for task in sorted(own)] for how, own in tasks.items()}


def roll_back(project: Project, typed: str | None) -> str:
    """Serve that version, or the one that served before this one, until `release`."""

    def choose(pointer: Pointer) -> str:
        name = known_version(project, typed) if typed else _previous(project, pointer)
        if obstacle := cannot_run(project, name):
            raise NextlabelError(obstacle)
        if not (verdict := project.versions.summary(name)["verdict"])["promoted"]:
            raise NextlabelError(f"{name} was rejected: {verdict['reason']}. Choose another.")
        return name

    name = project.versions.hold(choose)
    redraw(project)
    return name


def release(project: Project) -> str | None:
    """Let training promote again. Returns the version that serves now."""
    if not project.versions.pointer().held:
        raise NextlabelError(f"Project {project.id} is not held at a version: nothing to release.")
    project.versions.release()
    redraw(project)
    return project.versions.serving()


def _previous(project: Project, pointer: Pointer) -> str:
    name = pointer.serving
    while name := name and project.versions.summary(name)["verdict"]["compared_with"]:
        if name not in pointer.withdrawn:
            return str(name)
    raise NextlabelError("No version served before this one. `nextlabel versions` lists them all.")


def redraw(project: Project) -> None:
    """Label All Tasks follows the pointer by itself. The table's rows need a round."""
    with suppress(RedisError, NextlabelError):  # with no backend running, its first round will
        open_board(project.settings).ask("rank", project.key)
