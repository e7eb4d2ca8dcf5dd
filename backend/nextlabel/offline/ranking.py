"""Choosing which images of a folder to label next."""

import logging
import math
from pathlib import Path
from typing import NamedTuple

from nextlabel.errors import NextlabelError
from nextlabel.models import features
from nextlabel.offline.folders import Place, find_images, offline_settings, skipping
from nextlabel.offline.model import load
from nextlabel.offline.options import chosen_amount, chosen_networks, chosen_strategy
from nextlabel.offline.reading import give_folds, kept_projection, read_features, read_labels
from nextlabel.pictures import sheet
from nextlabel.progress import bar, fraction, track
from nextlabel_model.acquisition.shortlist import History
from nextlabel_model.datasets.folder import Dataset
from nextlabel_model.datasets.images import open_frame
from nextlabel_model.datasets.text import csv_bytes
from nextlabel_model.files import write_whole
from nextlabel_model.folds import in_fair_order
from nextlabel_model.frames import Frame
from nextlabel_model.learners.finetuned import Finetuned
from nextlabel_model.learners.view import finest_patch
from nextlabel_model.loop import Loop
from nextlabel_model.tasks.masks import Masks

log = logging.getLogger(__name__)

MAX_TOP = 5000


class Ranked(NamedTuple):
    image: str
    rank: int
    reason: str
    uncertainty: float | None


def rank(
    images: Place,
    labelled: Place | None = None,
    *,
    top: int | str = 100,
    out: Place | None = None,
    strategy: str | None = None,
    learner: str = "scout",
    model: Place | None = None,
) -> list[Ranked]:
    """The `top` images to label next, given the pool of the dataset that is `labelled` so far.

    `top` is a count, or a share such as "10%". With `out`, the picks are written to that CSV file,
    and drawn on a sheet beside it. With a `model`, they are the images on which it is weakest.
    """
    settings, paths, amount = offline_settings(), find_images(images), chosen_amount(top)
    chosen = chosen_strategy(strategy or settings.strategy)
    networks = chosen_networks(learner, settings, settings)
    if min(amount.of(len(paths)), len(paths)) > MAX_TOP:
        raise NextlabelError(f"Ask for at most {MAX_TOP:,} images. Label those, and rank again.")
    table = _checked(Path(out)) if out else None
    data = Dataset.open(Path(labelled).expanduser()) if labelled else None
    examples = in_fair_order(read_labels(data, data.pool)) if data else []
    tested = read_labels(data, list(filter(data.layout.has, data.test))) if data else []
    known, names, pool = {e.frame.key for e in (*examples, *tested)}, list(paths), {}
    for id, name in enumerate(track(names, "Opening images")):
        with skipping(name):
            if (frame := open_frame(paths[name])).key not in known:
                pool[id] = frame

    guide = load(model).learner if model else None
    if model and not (isinstance(guide, Finetuned) and (not data or data.task == guide.task)):
        raise NextlabelError(
            f"{model} must be a fine-tuned model from `train`, of the same classes."
        )
    task = guide.task if guide else data.task if data else Masks(("object",))
    finest = finest_patch(task, examples[:10])
    cache, source = features(settings), str(Path(images).expanduser().resolve())
    projection = kept_projection(settings, source, list(pool.values()), finest)
    pool = read_features(pool, cache, projection)
    examples, _ = give_folds(examples, cache, projection, math.inf) if examples else ([], 0)

    loop = Loop(task, cache, projection, settings.seed, chosen, networks)
    loop.go_by(guide if isinstance(guide, Finetuned) else None)
    # The rare classes go last, since picks are kept away from the latest labels.
    if loop.learn(examples[::-1]):
        with fraction("Learning") as report:
            loop.convene(report)
    if (
        (strategy or networks)
        and not model
        and not task.can_learn(example.present for example in examples)
    ):
        log.warning("No model is asked, since no labels were given that it could learn from.")
    with bar("Choosing", len(pool)) as (progress, row):

        def more() -> bool:
            progress.advance(row)
            return True

        loop.score(pool, more)
        batch = loop.select(pool, settings.quota(amount.of(len(pool))), History())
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


def _draw_sheet(path: Path, loop: Loop, ranked: list[Ranked], frames: list[Frame]) -> None:
    task, scout, cells = loop.task, loop.scout, []
    for pick, frame in zip(ranked[: sheet.MOST], frames, strict=False):
        guess = scout and task.propose(scout.predict(frame), scout.thresholds)
        caption = f"{pick.rank}. {pick.reason}: {pick.image}"
        cells.append(sheet.cell(frame.pixels(), caption, guess, task.classes))
    title = f"The first {len(cells)} picks" + ", with the scout's guesses" * bool(scout)
    sheet.save_sheet(path, title, cells, task if scout else None)
