"""The labels that `default` saves, beside random order, the classic presets and the peers.

    .venv/bin/python benchmarks/selection.py DATASETS [--only NAME...] [--strategies NAME...]

Each run is kept in benchmarks/results/selection/, so this resumes, and several processes can share
the work by `--only`. No result depends on the clock.
"""

import argparse
import sys
from dataclasses import astuple
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from keeping import kept, settings_in
from matplotlib.figure import Figure
from peers import PEERS, run_peer

from nextlabel.offline import charts
from nextlabel.offline.sources import from_folder
from nextlabel.pictures.style import styled, svg
from nextlabel_model.acquisition.batch import Pick, Quota
from nextlabel_model.acquisition.strategy import PRESETS, RANDOM, Strategy
from nextlabel_model.datasets.folder import Dataset
from nextlabel_model.simulation.replay import Labelled, Plan, Replay, Run
from nextlabel_model.simulation.study import Study

SEEDS = range(200, 205)  # the default was tuned with 0 to 7, on splits of the pools
SIZES = {
    "kolektor-sdd": (45, 9),
    "magnetic-tile": (150, 30),
    "trashnet": (200, 40),
    "neu-det": (150, 30),
    "bccd": (30, 6),
    "crackforest": (30, 6),
    "camvid": (30, 10),
}
PLANS = {name: Plan(0, budget, Quota(batch)) for name, (budget, batch) in SIZES.items()}
BELUCH = {"trashnet": ["dropout/variation-ratio/top", "splits/variation-ratio/top"]}
PLOTTED = {"kolektor-sdd": "IoU", "magnetic-tile": "IoU", "trashnet": "accuracy"}


@cache
def labelled(folder: Path) -> Labelled:
    return from_folder(settings_in("selection/data"), Dataset.open(folder))


def measure(folder: Path, plan: Plan, strategy: str, seed: int) -> dict[str, Any]:
    data, stops = labelled(folder), plan.stops()
    if strategy == RANDOM:
        stops += plan.stops_beyond(len(data.pool))
    if strategy in PEERS:
        run = run_peer(strategy, data, stops, seed)
    else:
        run = Replay(data, Strategy.parse(strategy), seed).follow(plan, stops)
    print(folder.name, strategy, seed, np.round(run.score, 3), file=sys.stderr)
    found = sum(bool(data.pool[pick.id].present) for pick in run.picks[: plan.budget])
    picks = list(map(astuple, run.picks))
    return {"labelled": run.labelled, "score": run.score, "picks": picks, "found": found}


def runs_of(folder: Path, plan: Plan, strategy: str, *, run: bool) -> list[Run]:
    """One for each seed, or none."""
    name = f"selection/{folder.name}/{strategy.replace('/', '+')}"
    results = [
        kept(f"{name}-{seed}", partial(measure, folder, plan, strategy, seed) if run else None)
        for seed in SEEDS
    ]
    if not all(results):
        return []
    return [Run(r["labelled"], r["score"], [Pick(*pick) for pick in r["picks"]]) for r in results]


def print_tables(studies: dict[str, Study]) -> None:
    def row(title: str, cells: list[str]) -> None:
        print(f"| {title} |", " | ".join(cells), "|")

    def cell(study: Study, name: str) -> str:
        if name not in study.runs:
            return ""
        lead = study.lead("default", name)
        mark = " ▲" * (lead.high < 0) + " ▽" * (lead.low > 0)
        saving = "" if name == RANDOM else f", {str(study.saving(name)).split(' (')[0]}"
        return f"{np.mean(study.scores(name)):.3f}{saving}{mark}"

    each = list(studies.values())
    row("", list(studies))
    row("---", ["---"] * len(each))
    row("Labels, in batches of", [f"{s.budget}, {s.stops[0]}" for s in each])
    for name in dict.fromkeys(name for study in each for name in study.runs):
        row(name, [cell(study, name) for study in each])
    row("default's saving", [str(study.saving("default")) for study in each])
    last = [(s.random[0].labelled[-1], np.mean([r.score[-1] for r in s.random])) for s in each]
    row("random at its end", [f"{score:.3f} at {labels}" for labels, score in last])
    print("\n▽: default's curve is higher, and ▲: lower, by a 95% interval of the paired areas.")


def plot(studies: dict[str, Study], path: Path) -> None:
    with styled():
        figure = Figure((11, 3.5), layout="constrained")
        for axes, (name, metric) in zip(figure.subplots(1, 3), PLOTTED.items(), strict=True):
            charts.draw_curves(axes, studies[name], ["default", "entropy"], metric)
            saving = str(studies[name].saving("default")).split(" (")[0]
            axes.set_title(f"{name}: label saving {saving}")
        figure.axes[-1].legend(loc="lower right")
        path.write_bytes(svg(figure))


def main() -> None:
    parser = argparse.ArgumentParser(description=str(__doc__).splitlines()[0])
    parser.add_argument("datasets", type=Path)
    parser.add_argument("--only", nargs="+", choices=PLANS, default=list(PLANS))
    parser.add_argument("--strategies", nargs="*", help="run only these")
    parser.add_argument("--plot", type=Path, help="an SVG file for the README's plot")
    options, studies = parser.parse_args(), {}
    for name in options.only:
        runs, plan = {}, PLANS[name]
        for strategy in [*PRESETS, *PEERS, *BELUCH.get(name, ())]:
            asked = options.strategies is None or strategy in options.strategies
            if found := runs_of(options.datasets / name, plan, strategy, run=asked):
                runs[strategy] = found
        if {"default", RANDOM} <= runs.keys():
            studies[name] = Study(plan.stops(), runs[RANDOM], runs)
    print_tables(studies)
    if options.plot:
        plot(studies, options.plot)


if __name__ == "__main__":
    main()
