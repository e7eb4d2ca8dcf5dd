"""The unanswered tasks that look most like the pinned and the labelled defects."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from nextlabel.errors import NextlabelError
from nextlabel.models import features, read_projection
from nextlabel.project import Project
from nextlabel.store.tasks import KnownImage
from nextlabel_model.acquisition.duplicates import Originals
from nextlabel_model.acquisition.similar import IMAGES, Resemblance
from nextlabel_model.errors import ImageError
from nextlabel_model.frames import Floats
from nextlabel_model.tasks import Located

EXAMPLES = 64


def similar_tasks(
    project: Project,
    named: Sequence[int],
    count: int,
    track: Callable[[Sequence[KnownImage]], Iterable[KnownImage]],
) -> list[int]:
    """Like the `named` tasks; with none, like the earlier pins and the latest labelled defects."""
    if not (projection := read_projection(project.directory)):
        raise NextlabelError("No image has been read yet. Try --similar again in a minute.")
    cache, control = features(project.settings), project.config().control
    labels, task, pins = project.labels.verified(), control.task, project.pins.waiting()
    examples = dict(zip((x.task for x in labels), project.examples(labels, control), strict=True))
    defects = [id for id, example in examples.items() if task.defects(example.present)]
    named = named or [pin.task for pin in pins if pin.reason == "pinned"] + defects[::-1]
    originals = Originals(partial(cache.cached_grid, projection=projection))
    marked, unmarked = [], []
    for id in named[:EXAMPLES]:
        with suppress(ImageError):
            frame = (
                examples[id].frame if id in examples else project.fetch_frame(project.tasks.url(id))
            )
            grid = cache.read(frame, projection).grid
            originals.add(frame.key, grid.mean((0, 1)))
            if id in defects and isinstance(task, Located):
                target = task.target(examples[id].truth(), (len(grid), grid.shape[1]))
                marked.append(grid[target[1 : len(task.classes) + 1].sum(0) > 0.2])
            else:
                unmarked.append(_patches(grid))
    if not marked and not unmarked:
        raise NextlabelError("--similar needs a defect to go by. Pin or label one first.")

    taken = {*named, *(pin.task for pin in pins)}
    pool = [image for image in project.tasks.pool(projection.key) if image.task not in taken]
    pool.sort(key=lambda image: image.key)  # a fair order

    def grid_of(image: KnownImage) -> Floats | None:
        return cache.cached_grid(image.key, projection)

    ordinary = [_patches(own) for own in map(grid_of, pool[:IMAGES]) if own is not None]
    if not ordinary:
        return []
    like = Resemblance(ordinary, marked, unmarked)
    scores = [
        -np.inf if (own := grid_of(i)) is None else like.of(_patches(own)) for i in track(pool)
    ]
    found: list[int] = []
    for at in np.argsort(scores)[::-1].tolist():
        if len(found) == count or (own := grid_of(pool[at])) is None:
            break
        if not originals.original_of(own):
            originals.add(pool[at].key, own.mean((0, 1)))
            found.append(pool[at].task)
    return found


def _patches(grid: Floats) -> Floats:
    return grid.reshape(-1, grid.shape[2])
