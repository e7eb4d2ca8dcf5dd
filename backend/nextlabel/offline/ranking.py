"""Choosing which images of a folder to label next."""

import hashlib
import math
from pathlib import Path
from typing import NamedTuple

from nextlabel.errors import NextlabelError
from nextlabel.models import features, read_projection, write_projection
from nextlabel.offline import sheet
from nextlabel.offline.folders import Place, bar, find_images, offline_settings, skipping, track
from nextlabel.offline.reading import fit_projection, give_folds, read_labels
from nextlabel_model.acquisition.batch import History, Rule
from nextlabel_model.datasets.folder import Dataset
from nextlabel_model.datasets.images import open_frame
from nextlabel_model.datasets.text import csv_bytes
from nextlabel_model.files import write_whole
from nextlabel_model.frames import Frame
from nextlabel_model.learners.features import PROJECTION_IMAGES, Features, Projection
from nextlabel_model.loop import Loop
from nextlabel_model.tasks import Located
from nextlabel_model.tasks.masks import Masks

MAX_TOP = 1000


class Ranked(NamedTuple):
    image: str
    rank: int
    reason: str
    uncertainty: float | None


def rank(
    images: Place, labelled: Place | None = None, *, top: int = 100, out: Place | None = None
) -> list[Ranked]:
    """The `top` images to label next, given the pool of the dataset that is `labelled` so far.

    With `out`, they are written to that CSV file, and drawn on a sheet beside it.
    """
    if not 1 <= top <= MAX_TOP:
        raise NextlabelError(f"Ask for 1 to {MAX_TOP:,} images. Label those, and rank again.")
    settings, paths = offline_settings(), find_images(images)
    table = _checked(Path(out)) if out else None
    data = Dataset.open(Path(labelled).expanduser()) if labelled else None
    examples = read_labels(data, data.pool) if data else []
    known, names, skipped = {e.frame.key for e in examples}, list(paths), dict[str, str]()
    pool = {}
    for id, name in enumerate(track(names, "Opening images")):
        with skipping(name, skipped):
            if (frame := open_frame(paths[name])).key not in known:
                pool[id] = frame

    cache = features(settings)
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = hashlib.sha256(bytes(Path(images).expanduser().resolve())).hexdigest()[:16]
    projection = _projection(settings.data_dir / "folders" / folder, cache, list(pool.values()))
    for id in track(list(pool), "Reading images"):
        frame = pool.pop(id)
        with skipping(names[id], skipped):
            cache.read(frame, projection)
            pool[id] = frame
    examples, _ = give_folds(examples, cache, projection, math.inf) if examples else ([], 0)

    loop = Loop(data.task if data else Masks(("object",)), cache, projection, settings.seed)
    with bar("Choosing", len(pool)) as (progress, row):

        def more() -> bool:
            progress.advance(row)
            return True

        loop.learn(examples)
        loop.score(pool, more)
        batch = loop.select(pool, Rule(top, settings.random_share, settings.kind_share), History())
    ranked = [
        Ranked(names[pick.id], place, pick.reason, pick.uncertainty and round(pick.uncertainty, 4))
        for place, pick in enumerate(batch, 1)
    ]
    if table:
        write_whole(table, csv_bytes(Ranked._fields, ranked))
        _draw_sheet(sheet_of(table), loop, ranked, [pool[pick.id] for pick in batch])
    return ranked


def sheet_of(table: Path) -> Path:
    return table.with_suffix(".sheet.jpg")


def _checked(table: Path) -> Path:
    table = table.expanduser()
    table.parent.mkdir(parents=True, exist_ok=True)
    if table.exists() and (table.is_dir() or not table.read_bytes().startswith(b"image,rank,")):
        raise NextlabelError(f"{table} exists, and is no ranking. Give another file name.")
    return table


def _projection(folder: Path, cache: Features, frames: list[Frame]) -> Projection:
    """Kept for each folder of images, so that its next ranking reads only the new ones."""
    if projection := read_projection(folder):
        return projection
    sample: list[Frame] = []
    for frame in sorted(frames, key=lambda frame: frame.key):
        with skipping(frame.key, {}):
            frame.pixels()
            sample.append(frame)
        if len(sample) == PROJECTION_IMAGES:
            write_projection(folder, projection := fit_projection(cache, sample))
            return projection
    if not sample:
        raise NextlabelError("No image is left to rank: each is labelled already, or unreadable.")
    return fit_projection(cache, sample)


def _draw_sheet(path: Path, loop: Loop, ranked: list[Ranked], frames: list[Frame]) -> None:
    task, scout, cells = loop.task, loop.scout, []
    for pick, frame in zip(ranked[: sheet.MOST], frames, strict=False):
        guess = scout and task.propose(scout.predict(frame), scout.thresholds)
        caption = f"{pick.rank}. {pick.reason}: {pick.image}"
        cells.append(sheet.thumbnail(frame.pixels(), caption, guess, task.classes))
    title = f"The first {len(cells)} picks" + ", with the scout's guesses" * bool(scout)
    sheet.save_sheet(
        path, title, cells, task.classes if scout and isinstance(task, Located) else ()
    )
