"""Tall scans as tasks, and their labels put together again."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from PIL import Image

from nextlabel.errors import NextlabelError
from nextlabel.listing import add_frames
from nextlabel.project import Project
from nextlabel.store.labels import Label
from nextlabel_model.frames import Bytes
from nextlabel_model.scans import Scan
from nextlabel_model.tasks.masks import IGNORE, Masks

Strip = tuple[dict[str, Any], Label]


def import_scan(
    project: Project, name: str, scan: Scan, rows: int | None, tick: Callable[[], None]
) -> int:
    """Returns how many strips it has. Imported again, it adds none."""
    frames = {}
    for strip in scan.strips(rows):
        own, seen, pixels = strip.own[0], strip.seen[0], scan.pixels[strip.seen]
        Image.fromarray(pixels).save(file := io.BytesIO(), "PNG", compress_level=3)
        facts = {"source": name, "scan": scan.key[:16], "top": seen.start}
        facts |= {"own_rows": [own.start, own.stop], "scan_rows": scan.size[0]}
        frames[scan.frame(strip).key[:32]] = facts, file.getvalue()
    add_frames(project, frames, tick)
    if not all(map(project.arrivals.task, frames)):
        raise NextlabelError(f"Label Studio has not taken all of {name} yet. They will follow.")
    return len(frames)


def labelled_strips(project: Project) -> dict[str, list[Strip]]:
    """By the start of their scan's digest."""
    scans, every = defaultdict(list), project.arrivals.facts_by_task()
    if isinstance(project.config().control.task, Masks):
        for label in project.labels.verified():
            if "scan" in (facts := every.get(label.task, {})):
                scans[facts["scan"]].append((facts, label))
    return scans


def own_rows(project: Project, strips: list[Strip]) -> Iterator[tuple[slice, Bytes]]:
    """Each strip's label without the rows that are its neighbours', and their place in the scan."""
    for facts, label in strips:
        [example], (start, stop) = (
            project.examples([label], project.config().control),
            facts["own_rows"],
        )
        yield slice(start, stop), example.truth()[start - facts["top"] : stop - facts["top"]]


def whole_mask(project: Project, strips: list[Strip]) -> Bytes:
    """`IGNORE` where no strip is labelled."""
    facts, label = strips[0]
    mask = np.full((facts["scan_rows"], label.width), IGNORE, np.uint8)
    for rows, truth in own_rows(project, strips):
        mask[rows] = truth
    return mask
