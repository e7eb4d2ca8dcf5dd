"""Training on a dataset folder, within a time limit."""

import json
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from safetensors.numpy import save

from nextlabel.errors import NextlabelError
from nextlabel.models import features, training_recipe
from nextlabel.offline.folders import Place, offline_settings
from nextlabel.offline.model import Model
from nextlabel.offline.options import check_learner
from nextlabel.offline.reading import give_folds, read_labels
from nextlabel.offline.synthetic_training import train_synthetic_first
from nextlabel.pictures import sheet
from nextlabel.progress import fraction
from nextlabel.settings import MAX_MINUTES
from nextlabel.store.versions import FORMAT
from nextlabel_model.datasets.folder import Dataset, new_folder
from nextlabel_model.errors import TrainingError
from nextlabel_model.files import write_whole
from nextlabel_model.folds import VALIDATION, in_fair_order
from nextlabel_model.frames import Example
from nextlabel_model.learners.features import Features
from nextlabel_model.learners.finetuned import Finetuned, Recipe
from nextlabel_model.learners.learner import Learner
from nextlabel_model.learners.registry import describe, restore
from nextlabel_model.learners.scout import Scout, Scouting
from nextlabel_model.learners.view import finest_patch
from nextlabel_model.promotion import CONFIDENCE
from nextlabel_model.synthetic.source import Synthetic
from nextlabel_model.tasks import Located, Task
from nextlabel_model.trial import Trial

ENDLESS = 10**9  # steps: the clock ends the run
MAX_VALIDATION = 120
THOROUGH_SECONDS = 45  # with less in all, the scout gets a quick fit
SHEET_PAIRS = 12


def train(
    dataset: Place | None,
    out: Place | None = None,
    *,
    minutes: float | None = None,
    labels: int | None = None,
    seed: int | None = None,
    learner: str | None = None,
    synthetic: str | None = None,
    began: float | None = None,
) -> Model:
    """Train on a dataset's pool, or on `labels` random images of it, and save the model to `out`.

    Unless `learner` names one, both learners are trained and validation chooses. The `minutes`
    cover everything, counted from `began` on `time.monotonic`'s clock or else from the call. A
    `synthetic` source trains a fine-tuned model first, and needs no dataset.
    """
    began, settings = began or time.monotonic(), offline_settings()
    if learner is not None:
        check_learner(learner)
    if minutes is not None and not 0 < minutes <= MAX_MINUTES:
        raise NextlabelError(f"Give more than 0 minutes, and at most {MAX_MINUTES}.")
    data = Dataset.open(Path(dataset).expanduser()) if dataset else None
    source, seed = None, settings.seed if seed is None else seed
    if (named := synthetic or settings.synthetic) and learner != Scout.name:
        source = Synthetic.open(named, data.task if data else None, settings.synthetic_count)
    if not (teacher := source or data):
        raise NextlabelError("Give a dataset folder, or --synthetic for a fine-tuned model.")
    task, recipe = teacher.task, training_recipe(settings, settings)
    recipe = replace(recipe, steps=settings.train_steps or ENDLESS)
    names, folder = (
        data.sample(labels, seed) if data else [],
        None if out is None else new_folder(out),
    )
    examples = in_fair_order(read_labels(data, names)) if data else []
    examples = [replace(e, reserved=settings.reserves(e.stamp)) for e in examples]
    if not source and not task.can_learn(e.present for e in examples if not e.reserved):
        raise TrainingError(f"Training needs {task.needs}, and these {len(names)} labels lack it.")

    with tempfile.TemporaryDirectory(prefix="nextlabel-") as scratch:
        cache, figures = replace(features(settings), directory=Path(scratch)), dict[str, Any]()
        deadline = began + 60 * (minutes or recipe.minutes)
        best: Learner
        if source:
            best, used, trial, figures = train_synthetic_first(
                settings, source, examples, minutes, seed
            )
        else:
            best, used, trial = _contest(task, examples, recipe, cache, seed, learner, deadline)
        manifest: dict[str, Any] = {
            "format": FORMAT,
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            **describe(best),
            "listed_classes": data and data.layout.listed,
            "dataset": str(data.root.resolve()) if data else "",
            "seed": seed,
            "labels": len(examples),
            "validation": trial.report() | figures,
            "trained_on": [{"image": e.stamp, "fold": e.fold} for e in used if not e.reserved],
        }
        if folder:
            write_whole(folder / "weights.safetensors", save(best.weights()))
            write_whole(folder / "manifest.json", json.dumps(manifest, indent=1).encode())
            _draw_sheet(folder / "sheet.jpg", best, trial.validation)
    return Model(restore(manifest, best.weights(), replace(cache, directory=None)), manifest)


def _contest(
    task: Task,
    examples: list[Example],
    recipe: Recipe,
    cache: Features,
    seed: int,
    only: str | None,
    deadline: float,
) -> tuple[Learner, list[Example], Trial]:
    """The better learner, what it trained on, and the trial that chose it."""
    began, scouts = time.monotonic(), only != Finetuned.name
    frames, finest = (example.frame for example in examples), finest_patch(task, examples[:10])
    projection = cache.fit_projection(frames, finest) if scouts else None
    # Classes are the scout's strength, and for them its features are nearly all that it costs.
    # With objects it must be shown better, as in the service: it flatters itself on near-copies.
    share, burden = (0.2, 1 - CONFIDENCE) if isinstance(task, Located) else (0.8, 0.8)
    share = 0.8 if only else share
    examples, read = give_folds(examples, cache, projection, began + share * (deadline - began))
    judged = examples[: read or None]
    trial, whole = _trial(judged), _trial(examples)
    scout, a_prediction = None, (time.monotonic() - began) / read if read else 0.05

    if projection:
        with fraction("Fitting the scout") as progress:
            scouting = Scouting(
                task, cache, projection, thorough=deadline - began > THOROUGH_SECONDS
            )
            scout = scouting.fit(judged, seed, progress)
            trial.calibrate(scout)
    # What follows training must fit in the time too.
    again = len(whole.validation) > len(trial.validation)
    predictions = trial.predictions + again * whole.predictions + SHEET_PAIRS
    left = deadline - time.monotonic() - predictions * a_prediction * 0.5 - 2
    if scout and (only or left < 2):
        return scout, judged, trial
    with fraction("Fine-tuning") as progress:
        timed = replace(recipe, minutes=max(left, 1) / 60)
        tuned = Finetuned.fit(task, examples, timed, cache, seed, None, progress)
        trial.calibrate(tuned)
    if scout and not trial.prefers(tuned, scout, burden):
        return scout, judged, trial
    if again:  # it needs no features, so more of the fold can set its thresholds
        whole.calibrate(tuned)
    return tuned, [example for example in examples if example.fold != VALIDATION], trial


def _trial(examples: list[Example]) -> Trial:
    """A long validation fold is cut short, and the other folds with it, to keep its proportions."""
    places = [at for at, example in enumerate(examples) if example.fold == VALIDATION]
    return Trial(examples[: places[MAX_VALIDATION] if len(places) > MAX_VALIDATION else None])


def _draw_sheet(path: Path, learner: Learner, validation: Sequence[Example]) -> None:
    task, cells = learner.task, []
    for example in validation[:SHEET_PAIRS]:
        pixels, output = example.frame.pixels(), learner.predict(example.frame, VALIDATION)
        pair = {
            "label": task.certain(example.truth()),
            "proposal": task.propose(output, learner.thresholds),
        }
        for what, drawn in pair.items():
            cells.append(sheet.cell(pixels, f"{what}: {example.stamp}", drawn, task.classes))
    title = "Validation images: each label, then the proposal of weights that never saw it"
    sheet.save_sheet(
        path,
        title if cells else "No image was held out: give more labels or more minutes",
        cells,
        task,
    )
