"""The validation frames that one version gets right and another wrong."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from cachetools import LRUCache, cached

from nextlabel.labelstudio.control import Control, signature
from nextlabel.labelstudio.projects import Json
from nextlabel.models import load_version
from nextlabel.pictures import sheet
from nextlabel.project import Project
from nextlabel.proposals import regions
from nextlabel.store.labels import Label
from nextlabel_model.comparison import Outcome, plant_figures
from nextlabel_model.folds import VALIDATION

SHEET_FRAMES = 24


@dataclass(frozen=True)
class Moved:
    label: Label
    before: Outcome
    after: Outcome

    @property
    def lead(self) -> float:
        return self.after.lead_over(self.before)

    def __str__(self) -> str:
        words = (
            one.fault or (f"overlap {one.overlap:.2f}" if one.defective else "passed")
            for one in (self.before, self.after)
        )
        return ", now ".join(words)


@dataclass(frozen=True)
class Comparison:
    frames: list[Moved]
    total: int
    """The frames of today's validation fold. With less time, fewer have been compared."""

    @property
    def fixed(self) -> list[Moved]:
        return sorted((one for one in self.frames if one.lead > 0), key=lambda one: -one.lead)

    @property
    def broken(self) -> list[Moved]:
        return sorted((one for one in self.frames if one.lead < 0), key=lambda one: one.lead)

    @property
    def figures(self) -> list[dict[str, float]]:
        """Of the first version, and of the second. The overlap is the mean on defective frames."""
        sides = [one.before for one in self.frames], [one.after for one in self.frames]
        overlaps = ([one.overlap for one in side if one.defective] or [0] for side in sides)
        return [
            {**plant_figures(side), "overlap": fmean(own)}
            for side, own in zip(sides, overlaps, strict=True)
        ]


def compare(
    project: Project, first: str, second: str, more: Callable[[int, int], bool]
) -> Comparison:
    """Goes on while `more(done, total)` holds. Called again, it soon is where it stopped."""
    labels = [label for label in project.labels.verified() if label.fold == VALIDATION]
    control, frames = project.config().control, list[Moved]()
    for label in labels:
        if not more(len(frames), len(labels)):
            break
        before, after = (_propose(project, control, name, label)[0] for name in (first, second))
        frames.append(Moved(label, before, after))
    return Comparison(frames, len(labels))


def proposed(project: Project, version: str, label: Label) -> Any:
    """As a truth, in today's classes."""
    control = project.config().control
    return control.read(_propose(project, control, version, label)[1], (label.height, label.width))


def draw_sheet(path: Path, project: Project, first: str, second: str, found: Comparison) -> None:
    control, cells = project.config().control, []
    half = SHEET_FRAMES // 2
    for moved in found.broken[:half] + found.fixed[:half]:
        [example] = project.examples([moved.label], control)
        pixels, how = example.frame.pixels(), "fixed" if moved.lead > 0 else "broken"
        truths = {f"task {moved.label.task}, {how}: its label": example.truth()}
        truths |= {name: proposed(project, name, moved.label) for name in (first, second)}
        for caption, truth in truths.items():
            cells.append(
                sheet.cell(pixels, caption, control.task.certain(truth), control.task.classes)
            )
    title = (
        f"Validation frames: the label, {first}, {second}" if cells else "None was fixed or broken"
    )
    sheet.save_sheet(path, title, cells, control.task)


def _key(project: Project, control: Control, version: str, label: Label) -> tuple[object, ...]:
    return project.directory, signature(control), version, label.digest


@cached(LRUCache(8192), _key, threading.Lock())
def _propose(
    project: Project, control: Control, version: str, label: Label
) -> tuple[Outcome, list[Json]]:
    """By way of Label Studio's regions, since the version may have known other classes."""
    learner, [example] = load_version(project, version), project.examples([label], control)
    result = regions(control, learner, learner.predict(example.frame, VALIDATION))
    drawn = control.read(result, example.frame.size)
    return Outcome.between(control.task, drawn, example.truth()), result
