"""The dashboard's pictures of single tasks."""

import threading
from typing import Literal

from cachetools import LRUCache, cached
from PIL import Image

from nextlabel.diff import proposed
from nextlabel.errors import NextlabelError
from nextlabel.history import known_version
from nextlabel.pictures.thumbnails import thumbnail, with_doubts
from nextlabel.project import Project
from nextlabel.store.labels import Label
from nextlabel.store.versions import labels_of

Show = Literal["doubts", "label", "proposal"]
SIDE = 480


def draw(project: Project, task: int, show: Show, version: str | None) -> Image.Image:
    """With a version, the label that it knew, or else its proposal."""
    if show == "doubts":
        small, cells = _plain(project, project.tasks.url(task)), project.picks.doubt_map(task)
        return small if cells is None else with_doubts(small, cells)
    control, name = project.config().control, version and known_version(project, version)
    label = _label(project, task, name if show == "label" else None)
    [example] = project.examples([label], control)
    truth = proposed(project, name, label) if name and show == "proposal" else example.truth()
    return thumbnail(
        example.frame.pixels(), control.task.certain(truth), control.task.classes, SIDE
    )[0]


@cached(LRUCache(64), lambda project, url: (project.directory, url), threading.Lock())
def _plain(project: Project, url: str) -> Image.Image:
    """The doubts on a pick change with every label, and its image must not be fetched each time."""
    return thumbnail(project.fetch_frame(url).pixels(), None, (), SIDE)[0]


def _label(project: Project, task: int, version: str | None) -> Label:
    labels = labels_of(project.versions.manifest(version)) if version else project.labels.verified()
    if not (found := next((label for label in labels if label.task == task), None)):
        raise NextlabelError(f"Task {task} has no such label.")
    return found
