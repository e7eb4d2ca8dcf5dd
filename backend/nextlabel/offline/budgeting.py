"""`nextlabel budget`: pilot runs on the user's data, and the split that they recommend."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from nextlabel.errors import NextlabelError
from nextlabel.offline.reading import read_labels
from nextlabel.pictures.style import COLOURS, GREY, styled
from nextlabel.settings import Tuning
from nextlabel_model.datasets.folder import Dataset
from nextlabel_model.folds import VALIDATION
from nextlabel_model.frames import Example
from nextlabel_model.learners.features import Features
from nextlabel_model.learners.finetuned import Finetuned, Recipe, WarmStart
from nextlabel_model.promotion import MIN_FIT
from nextlabel_model.synthetic.source import Synthetic
from nextlabel_model.synthetic_first import pretrain, score_on
from nextlabel_model.yield_curve import SLIGHT, Prices, Split, YieldCurve, Z

FEWEST, JUDGED = 6, 60
LONGEST = 8  # times the steps, for a run on synthetic data


def pilot_labels(data: Dataset, most: int, tuning: Tuning) -> tuple[list[Example], list[Example]]:
    """Those to train on, in a random order, and those to score on: its test images, or a third."""
    names = data.sample(None, tuning.seed)
    pool = [name for name in names if not tuning.reserves(name)]
    test = [*filter(tuning.reserves, names), *filter(data.layout.has, data.test)]
    if len(pool) + len(test) < FEWEST:
        raise NextlabelError(f"The pilots need at least {FEWEST} real labels. Label a few more.")
    if not test:
        test, pool = pool[(cut := len(pool) - min(len(pool) // 3, JUDGED)) :], pool[:cut]
    judged = read_labels(data, test[:JUDGED])
    if not any(example.present for example in judged):
        raise NextlabelError("No test image holds an object, so no pilot could be scored.")
    return [replace(e, fold=VALIDATION + 1) for e in read_labels(data, pool[:most])], judged


def run_pilot(
    split: Split,
    source: Synthetic,
    labels: tuple[Sequence[Example], Sequence[Example]],
    recipe: Recipe,
    features: Features,
    seed: int,
) -> float:
    task, real = source.task, labels[0][: split.real]
    bought = replace(source, count=split.synthetic) if split.synthetic else None
    if not task.can_learn(e.present for e in (*real, *(bought.sample() if bought else ()))):
        return 0
    # In two runs, as the service trains. In one, synthetic crops would only take real ones' steps.
    first, most = None, LONGEST * recipe.steps
    if bought:
        first = pretrain(bought, recipe, features, seed, recipe.minutes, most_steps=most)
    if first and not real:
        return score_on(first, labels[1]) or 0
    start = WarmStart(first.weights(), task.classes) if first else None
    model = Finetuned.fit(task, real, recipe, features, seed, start, synthetic=bought)
    return score_on(model, labels[1]) or 0


def checked_prices(budget: float, real: float, synthetic: float, source: Synthetic) -> Prices:
    if not all(0 < amount < math.inf for amount in (budget, real, synthetic)):
        raise NextlabelError(
            "The budget and both prices must be above 0: even a free image takes time to draw."
        )
    if budget < max(2 * real, 2 * synthetic) or budget / real > 1e9:
        raise NextlabelError("The budget must buy from two to a billion labels of either kind.")
    return Prices(budget, real, synthetic, source.count)


def fitted(prices: Prices, scores: Mapping[Split, float]) -> YieldCurve:
    if (best := max(scores.values())) < MIN_FIT:
        raise NextlabelError(
            f"No pilot learned anything: the best scored {best:.3f}. Raise --steps."
        )
    return YieldCurve(prices, scores)


def advice(curve: YieldCurve, metric: str) -> list[str]:
    prices, at = curve.prices, curve.best
    (synthetic, real), mean, reach = curve.splits[at], curve.mean[at], Z * curve.spread[at]
    near = [
        split.real
        for split, own in zip(curve.splits, curve.mean, strict=True)
        if own >= mean - SLIGHT
    ]
    lines = [
        f"Buy {real:,} real and {synthetic:,} synthetic labels: "
        f"{real * prices.real / prices.budget:.0%} of the budget goes to people.",
        f"A pilot there should score {metric} {mean:.3f}, give or take {reach:.3f}.",
    ]
    if min(near) < max(near):
        lines.append(f"From {min(near):,} to {max(near):,} real labels come within {SLIGHT} of it.")
    if curve.end:
        lines.append(f"The best point is at an end: spend it all on {curve.end} labels.")
    if synthetic == prices.most_synthetic:
        lines.append("The source has no more synthetic images, so a part of the budget is left.")
    enough = curve.enough_synthetic()
    if enough is None:
        lines.append("More synthetic data still helps at the most that was tried.")
    elif enough:
        lines.append(f"Beyond about {enough:,} synthetic labels, more bring under {SLIGHT}.")
    else:
        lines.append(f"Beside those real labels, synthetic ones bring under {SLIGHT}.")
    if (tried := max(split.real for split in curve.scores)) < prices.split(1).real:
        lines.append(
            f"No pilot had over {tried:,} real labels, so beyond those the curve is a guess."
        )
    return lines


def write_report(curve: YieldCurve, metric: str, out: Path) -> None:
    prices, percent, reach = curve.prices, 100 * curve.shares, Z * curve.spread
    on_budget = {
        split: share for share, split in reversed(list(zip(percent, curve.splits, strict=True)))
    }
    measured = [
        (on_budget[split], own) for split, own in curve.scores.items() if split in on_budget
    ]
    with styled():
        axes = (figure := Figure((8, 4.5), layout="constrained")).subplots()
        band: dict[str, Any] = {"color": COLOURS[0], "alpha": 0.18, "lw": 0, "label": "90% band"}
        axes.fill_between(
            percent, (curve.mean - reach).clip(0), (curve.mean + reach).clip(0, 1), **band
        )
        axes.plot(percent, curve.mean.clip(0, 1), color=COLOURS[0], label="fitted")
        axes.plot(*zip(*measured, strict=True), "o", color=GREY, label="pilots")
        synthetic, real = curve.splits[curve.best]
        axes.axvline(
            percent[curve.best], color=COLOURS[1], label=f"{real:,} real, {synthetic:,} synthetic"
        )
        axes.set(
            xlabel="Share of the budget spent on real labels (%)", ylabel=f"A pilot's {metric}"
        )
        axes.set_title(f"The yield of a budget of {prices.budget:,g}", loc="left")
        axes.legend()
        figure.savefig(out / "yield.png", dpi=130)
    points = zip(
        curve.shares.round(2), curve.splits, curve.mean.round(4), reach.round(4), strict=True
    )
    record = {
        "metric": metric,
        "recommended": curve.splits[curve.best]._asdict(),
        "end": curve.end,
        "enough_synthetic": curve.enough_synthetic(),
        "pilots": [split._asdict() | {"score": own} for split, own in curve.scores.items()],
        "curve": [{"share": h, **s._asdict(), "score": m, "band": b} for h, s, m, b in points],
    }
    (out / "budget.json").write_text(json.dumps(record, indent=1), encoding="utf-8")
