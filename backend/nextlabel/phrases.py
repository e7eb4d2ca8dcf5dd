"""What to look for, in words, before there is a model."""

from collections.abc import Mapping

from nextlabel.errors import NextlabelError
from nextlabel.project import Project
from nextlabel.store.versions import made_for
from nextlabel_model.tasks.boxes import Boxes

LONGEST = 200


def phrases_of(project: Project) -> dict[str, str]:
    """By label. The dashboard's beat the settings', and those the labelling config's."""
    config = project.config()
    names = {name.casefold(): name for name in config.control.task.classes}
    found = {}
    for source in (config.phrases, project.tuning.phrases, project.db.note("phrases") or {}):
        for label, phrase in source.items():
            if label.casefold() in names:
                found[names[label.casefold()]] = " ".join(phrase.split())[:LONGEST]
    return {name: found[name] for name in sorted(found) if found[name]}


def phrases_fault(project: Project) -> str | None:
    """Why phrases that were given draw nothing."""
    task = project.config().control.task
    if phrases_of(project) and not isinstance(task, Boxes):
        return f"Phrases give boxes, and this project's labels are {task.name}. They are not used."
    own = project.settings.project.get(project.id)
    known = {name.casefold() for name in task.classes}
    if unknown := [
        label for label in (own.phrases if own else ()) if label.casefold() not in known
    ]:
        return f"The setting `phrases` names {unknown[0]!r}, which is none of the project's labels."
    return None


def type_phrases(project: Project, typed: Mapping[str, str]) -> None:
    if not takes_phrases(project):
        raise NextlabelError("Phrases are for a project of boxes that has no trained model yet.")
    classes = project.config().control.task.classes
    project.db.set_note(
        "phrases", {name: typed[name][:LONGEST] for name in classes if name in typed}
    )


def takes_phrases(project: Project) -> bool:
    boxes = (project.db.note("task") or {}).get("task") == Boxes.name
    return boxes and not project.has_trained_model() and not project.versions.pointer().held


def phrases_are_stale(project: Project) -> bool:
    """Whether what serves is not what the phrases now ask for."""
    if not takes_phrases(project):
        return False
    if not (name := project.versions.serving()):
        return bool(phrases_of(project))
    serving = project.versions.summary(name)
    same_labels = made_for(serving, project.db.note("task"))
    return not same_labels or serving["settings"]["phrases"] != phrases_of(project)
