"""Synthetic data and eight labels, on crackforest and on a stand-in for real scanned logs.

    .venv/bin/python benchmarks/synthetic_first.py DATASETS --only logs|cracks [--seeds N...]

Every arm but `8 alone` starts from one synthetic checkpoint, and all have the same steps.
"""

import argparse
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from keeping import RESULTS, kept, settings_in
from safetensors.numpy import load_file, save
from stand_in import Scan, scan

from nextlabel.models import features
from nextlabel.offline.reading import give_folds, kept_projection, read_features
from nextlabel_model.acquisition.batch import Quota
from nextlabel_model.acquisition.shortlist import History
from nextlabel_model.curves.digitise import digitise
from nextlabel_model.datasets.folder import Dataset
from nextlabel_model.errors import DatasetError
from nextlabel_model.files import write_whole
from nextlabel_model.frames import Example, Frame
from nextlabel_model.learners.finetuned import Finetuned, Recipe, WarmStart
from nextlabel_model.learners.registry import describe, restore
from nextlabel_model.loop import Loop
from nextlabel_model.synthetic.source import Synthetic
from nextlabel_model.synthetic.well_logs import CLASSES
from nextlabel_model.synthetic_first import pretrain, score_on
from nextlabel_model.tasks.masks import Masks
from nextlabel_model.trial import Trial

STEPS, POOL, TESTED, DIGITISED, LABELS = 120, 64, 32, 6, 8
SETTINGS = settings_in("synthetic/data")
SOURCES = {
    "logs": ("well-logs", Masks(CLASSES), 20_000),
    "cracks": (
        f"{Path(__file__).parents[1]}/docs/examples/cracks.py:draw",
        Masks(("crack",)),
        4000,
    ),
}


@cache
def checkpoint(name: str) -> Finetuned:
    path, source = RESULTS / f"synthetic/{name}.safetensors", Synthetic.open(*SOURCES[name])

    def train() -> dict[str, Any]:
        model = pretrain(source, Recipe(), features(SETTINGS), 0, 60)
        write_whole(path, save(model.weights()))
        return describe(model) | {"synthetic score": score_on(model, source.held_out(200))}

    model = restore(kept(f"synthetic/{name}", train), load_file(path), features(SETTINGS))
    assert isinstance(model, Finetuned)
    return model


def as_example(made: Scan, name: str) -> Example:
    frame = Frame(name, (len(made.mask), made.mask.shape[1]), lambda: made.pixels)
    return Example(frame, lambda: made.mask, name, Masks(CLASSES).present(made.mask), -1)


@cache
def real(name: str, datasets: Path, seed: int | None) -> list[Example]:
    """A seed's pool, or the test images."""
    if name == "logs":
        archive, count = (999, TESTED) if seed is None else (seed, POOL)
        return [as_example(scan(archive, at), f"scan-{archive}-{at}") for at in range(count)]
    data = Dataset.open(datasets / "crackforest")
    return list(map(data.example, data.test if seed is None else data.sample(POOL, seed)))


def picked(base: Finetuned, pool: Sequence[Example], name: str, seed: int) -> list[Example]:
    """One batch, as the service ranks it before any label."""
    cache, frames = features(SETTINGS), {at: example.frame for at, example in enumerate(pool)}
    projection = kept_projection(SETTINGS, name, list(frames.values()))
    loop = Loop(base.task, cache, projection, seed)
    loop.go_by(base)
    loop.score(read_features(frames, cache, projection))
    return [pool[pick.id] for pick in loop.select(frames, Quota(LABELS), History())]


def curves(model: Finetuned) -> dict[str, Any]:
    """R² of each curve where it is not null; of the logarithms, on a logarithmic track."""
    fits, shares = list[float](), list[float]()
    for made in (scan(998, at, 1600) for at in range(DIGITISED)):
        grey = np.asarray(cv2.cvtColor(made.pixels, cv2.COLOR_RGB2GRAY), np.uint8)
        try:
            found = digitise(grey, model.predict(as_example(made, "").frame), made.layout, CLASSES)
        except DatasetError:
            fits, shares = fits + [0.0] * 4, shares + [0.0] * 4
            continue
        for curve in made.layout.curve:
            true = np.interp(found.depths, made.depths, made.values[curve.name])
            pair = np.stack([found.values[curve.name], true])
            ours, true = (np.log(pair) if curve.log else pair)[:, np.isfinite(pair[0])]
            fits.append(float(1 - np.mean((ours - true) ** 2) / true.var()))
            shares.append(len(ours) / len(found.depths))
    return {"r2": fits, "not null": shares}


def arm(name: str, datasets: Path, how: str, seed: int) -> dict[str, Any]:
    model = base = checkpoint(name)
    if how != "synthetic alone":
        pool = real(name, datasets, seed)
        labels = picked(base, pool, name, seed) if "picked" in how else pool[: int(how.split()[0])]
        labels, _ = give_folds(labels, features(SETTINGS), None, 0)
        start, source = WarmStart(base.weights(), base.task.classes), Synthetic.open(*SOURCES[name])
        fit = partial(
            Finetuned.fit,
            base.task,
            labels,
            Recipe(steps=STEPS, minutes=60),
            features(SETTINGS),
            seed,
        )
        model = fit() if "alone" in how else fit(start, synthetic=source)
        Trial(labels).calibrate(model)
    found = {"score": score_on(model, real(name, datasets, None))}
    return found | (
        curves(model) if name == "logs" and how in ("synthetic alone", "8 picked") else {}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=str(__doc__).splitlines()[0])
    parser.add_argument("datasets", type=Path)
    parser.add_argument("--only", nargs="+", default=list(SOURCES))
    parser.add_argument("--seeds", type=int, nargs="*", default=range(200, 205))
    parser.add_argument(
        "--arms", nargs="+", default=["8 picked", "8 random", "8 alone", "16 random"]
    )
    given = parser.parse_args()
    for name in given.only:
        arms = [how for how in given.arms if name == "logs" or how != "16 random"]
        for how, seeds in {"synthetic alone": [0], **dict.fromkeys(arms, given.seeds)}.items():
            measure = partial(arm, name, given.datasets, how)
            runs = [
                kept(f"synthetic/{name}-{how}-{seed}", partial(measure, seed)) for seed in seeds
            ]
            scores = np.array([run["score"] for run in runs])
            print(f"{name}, {how}: {scores.mean():.3f}", scores.round(3), flush=True)
            if fits := [fit for run in runs for fit in run.get("r2", ())]:
                filled = np.mean([run["not null"] for run in runs])
                low, middle = np.quantile(fits, [0.1, 0.5])
                print(f"  R²: median {middle:.4f}, lowest tenth {low:.3f}; {filled:.1%} not null")


if __name__ == "__main__":
    main()
