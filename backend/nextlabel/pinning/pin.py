"""Pinning matched rows, and saying what came of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from nextlabel.labelstudio.projects import add_to_data
from nextlabel.pinning.matching import Match
from nextlabel.pinning.misses import called_clean
from nextlabel.project import Project
from nextlabel.store.pins import Pin

NOTE = "pin_note"
"""In the task's data, where annotators can see it."""


@dataclass
class Outcome:
    pinned: dict[int, str] = field(default_factory=dict)
    """Each task's note."""
    unmatched: list[str] = field(default_factory=list)
    answered: list[str] = field(default_factory=list)
    misses: list[str] = field(default_factory=list)


def pin(project: Project, matches: Sequence[Match], note: str, tick: Callable[[], None]) -> Outcome:
    outcome, answered = Outcome(), project.labels.stamps()
    drawn = {label.task: ", ".join(label.classes) or "clean" for label in project.labels.verified()}
    notes: dict[int, dict[str, None]] = {}
    for found in matches:
        if found.fault:
            outcome.unmatched.append(f"{found.entry.where}: {found.fault}")
        for task in found.tasks:
            if task in answered:
                label = f", as {drawn[task]}" if task in drawn else ""
                outcome.answered.append(f"{found.entry.where}: {project.link(task)}{label}")
            else:
                notes.setdefault(task, {})[found.entry.note or note] = None
    outcome.pinned = {task: "; ".join(filter(None, own)) for task, own in notes.items()}
    project.pins.add(Pin(task, "pinned", text) for task, text in outcome.pinned.items())
    for found in matches:
        tick()
        for task in found.tasks:
            if notes.pop(task, None) and outcome.pinned[task]:
                add_to_data(project.studio, project.id, task, {NOTE: outcome.pinned[task]})
        versions = [called_clean(project, task) for task in found.tasks]
        if versions and all(versions):
            said = f" ({found.entry.note})" if found.entry.note else ""
            link = project.link(found.tasks[0])
            outcome.misses.append(f"{found.entry.where}{said}: {versions[0]} found nothing  {link}")
    return outcome
