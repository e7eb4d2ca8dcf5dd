"""The labelled data that `simulate` replays: a dataset folder, or a Label Studio project."""

import hashlib
import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from nextlabel.errors import LabelError, NextlabelError
from nextlabel.labelstudio.client import configured_studio
from nextlabel.labelstudio.config import parse_config
from nextlabel.labelstudio.images import download_image
from nextlabel.labelstudio.marks import REVIEW, UNUSABLE, ticked
from nextlabel.labelstudio.projects import annotation_stamps, read_answers, read_project
from nextlabel.labelstudio.review import Checks
from nextlabel.models import features
from nextlabel.offline.reading import give_folds, kept_projection, read_features, read_labels
from nextlabel.progress import bar
from nextlabel.settings import Settings
from nextlabel_model.datasets.folder import Dataset
from nextlabel_model.datasets.images import open_frame
from nextlabel_model.errors import ImageError
from nextlabel_model.folds import VALIDATION, in_fair_order, spread
from nextlabel_model.frames import Example
from nextlabel_model.learners.view import finest_patch
from nextlabel_model.simulation.replay import Labelled
from nextlabel_model.tasks import Task

log = logging.getLogger(__name__)

FEWEST = 10
KEPT_PIXELS = 500_000_000


def from_folder(settings: Settings, data: Dataset) -> Labelled:
    pool = read_labels(data, data.pool)
    test = read_labels(data, [name for name in data.test if data.layout.has(name)])
    if len(test) < len(data.test):
        log.warning("%d test image(s) lack a label or a sound file.", len(data.test) - len(test))
    held = {example.frame.key for example in test}
    if copies := sum(example.frame.key in held for example in pool):
        log.warning("%d image(s) of the pool are copies of test images, and are left out.", copies)
        pool = [example for example in pool if example.frame.key not in held]
    return _with_features(settings, str(data.root.resolve()), data.task, pool, test)


def from_project(settings: Settings, id: int, scratch: Path) -> Labelled:
    """It only reads, so the project need not be connected. Its images go to `scratch`."""
    studio, examples = configured_studio(settings), []
    config = parse_config(read_project(studio, id)["label_config"])
    control, flag = config.control, config.marks.get(UNUSABLE.name)
    checks = Checks(config.marks.get(REVIEW.name), False, settings.tuning(id).agreement)
    tasks = sorted(annotation_stamps(studio, id, None))
    with bar("Fetching labels", len(tasks)) as (progress, row):
        for answer in read_answers(studio, id, tasks):
            progress.advance(row)
            try:
                if not answer.annotations or any(ticked(a, flag) for a in answer.annotations):
                    continue
                data = download_image(studio, id, control.picture.url(answer.data))
                (path := scratch / hashlib.sha256(data).hexdigest()).write_bytes(data)
                frame = open_frame(path)
                every = checks.candidates(answer)
                truths = {a["id"]: control.read(a["result"] or [], frame.size) for a in every}
                seen = {a["id"]: checks.see(a, "", None) for a in every}
                state, chosen = checks.settle(control.task, answer, truths, seen)
                if state == "verified":
                    truth = partial(control.read, chosen["result"] or [], frame.size)
                    present = control.task.present(truths[chosen["id"]])
                    examples.append(Example(frame, truth, f"task {answer.task}", present, -1))
            except (ImageError, LabelError) as error:
                log.warning("Skipped task %d: %s", answer.task, error)
    return _with_features(settings, f"{studio.url} {id}", control.task, examples, [])


def _with_features(
    settings: Settings, source: str, task: Task, pool: Sequence[Example], test: Sequence[Example]
) -> Labelled:
    """With no test images given, a fifth are held out, along with their near-duplicates."""
    if len(pool) < FEWEST:
        raise NextlabelError(f"Simulating needs at least {FEWEST} labels. There are {len(pool)}.")
    kept, finest = features(settings), finest_patch(task, spread(pool, 10))
    projection = kept_projection(settings, source, [example.frame for example in pool], finest)
    read = read_features({e.stamp: e.frame for e in (*pool, *test)}, kept, projection)
    pool, test = ([e for e in part if e.stamp in read] for part in (pool, test))
    if not test:
        divided, _ = give_folds(in_fair_order(pool), kept, projection, math.inf)
        held = {example.stamp for example in divided if example.fold == VALIDATION}
        pool, test = ([e for e in pool if (e.stamp in held) == side] for side in (False, True))
    if not task.can_learn(example.present for example in pool):
        raise NextlabelError(f"Simulating needs {task.needs}, and the pool's labels lack that.")
    if not any(example.present for example in test):
        raise NextlabelError(
            "No test image holds anything to find, so nothing could be scored. Label at least "
            'five images with objects, or list some under "test" in dataset.json.'
        )
    if sum(math.prod(example.frame.size) for example in test) < KEPT_PIXELS:
        test = [replace(e, truth=cache(e.truth)) for e in test]  # every round asks for them
    return Labelled(task, pool, test, kept, projection)
