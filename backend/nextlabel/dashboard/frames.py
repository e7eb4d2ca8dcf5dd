"""The dashboard's pictures of single tasks."""

from typing import Literal

from PIL import Image

from nextlabel.diff import proposed
from nextlabel.errors import NextlabelError
from nextlabel.history import known_version
from nextlabel.pictures.thumbnails import thumbnail, with_doubts
from nextlabel.project import Project
from nextlabel.store.labels import Label

Show = Literal["doubts", "label", "proposal"]
SIDE = 480


def draw(project: Project, task: int, show: Show, version: str | None) -> Image.Image:
    """With a version, the label that it knew, or else its proposal."""
    if show == "doubts":
        small, _ = thumbnail(project.fetch_frame(project.tasks.url(task)).pixels(), None, (), SIDE)
        cells = project.picks.doubt_map(task)
        return small if cells is None else with_doubts(small, cells)
    control, name = project.config().control, version and known_version(project, version)
    label = _label(project, task, name if show == "label" else None)
    [example] = project.examples([label], control)
    truth = proposed(project, name, label) if name and show == "proposal" else example.truth()
    return thumbnail(
        example.frame.pixels(), control.task.certain(truth), control.task.classes, SIDE
    )[0]


def _label(project: Project, task: int, version: str | None) -> Label:
    if version:
        manifest = project.versions.manifest(version)
        labels = [Label(**label) for label in manifest["trained_on"] + manifest["held_out"]]
    else:
        labels = project.labels.verified()
    if not (found := next((label for label in labels if label.task == task), None)):
        raise NextlabelError(f"Task {task} has no such label.")
    return found
