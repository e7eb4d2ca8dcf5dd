"""Replaying the loop on labelled data, to show what a strategy saves against random order."""

import json
import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nextlabel.errors import NextlabelError
from nextlabel.offline.folders import Place, offline_settings
from nextlabel.offline.options import chosen_amount, chosen_networks, chosen_strategy
from nextlabel.offline.report import cautions, write_report
from nextlabel.offline.sources import from_folder, from_project
from nextlabel.progress import bar
from nextlabel_model.acquisition.amount import Amount
from nextlabel_model.acquisition.strategy import RANDOM, Strategy
from nextlabel_model.datasets.folder import Dataset, new_folder
from nextlabel_model.files import write_whole
from nextlabel_model.simulation.replay import Labelled, Plan, Replay, Run
from nextlabel_model.simulation.study import Study

log = logging.getLogger(__name__)

MAX_SEEDS, MAX_ROUNDS = 100, 1000
USUAL_BUDGET, USUAL_ROUNDS = 200, 8


def simulate(
    dataset: Place | None = None,
    *,
    project: int | None = None,
    strategies: Sequence[str] = (),
    start: int | str = 0,
    batch: int | str | None = None,
    budget: int | str | None = None,
    seeds: int = 5,
    learner: str = "scout",
    out: Place | None = None,
) -> Study:
    """Replay each strategy, and random order, on a dataset folder or a Label Studio project.

    With `out`, `runs.json` and `report.html` are written there after every seed.
    """
    settings = offline_settings()
    if (dataset is None) == (project is None):
        raise NextlabelError("Give either a dataset folder or --project, to simulate on.")
    if not isinstance(seeds, int) or not 1 <= seeds <= MAX_SEEDS:
        raise NextlabelError(f"Give a number of 1 to {MAX_SEEDS} seeds.")
    tuning = settings if project is None else settings.tuning(project)
    names = [strategies] if isinstance(strategies, str) else strategies or [tuning.strategy, RANDOM]
    asked = {name: chosen_strategy(str(name)) for name in names}
    networks = chosen_networks(learner, settings, tuning)
    size, most = (None if given is None else chosen_amount(given) for given in (batch, budget))
    first = Amount(0) if str(start) == "0" else chosen_amount(start)
    opened = None if dataset is None else Dataset.open(Path(dataset).expanduser())
    folder = None if out is None else new_folder(out)

    with tempfile.TemporaryDirectory(prefix="nextlabel-") as scratch:
        if opened:
            data, title = from_folder(settings, opened), opened.root.resolve().name
        else:
            data, title = from_project(settings, project or 0, Path(scratch)), f"project {project}"
        begun = first.of(len(data.pool))
        labels, step = _fitted(len(data.pool), begun, size, most)
        plan = Plan(begun, labels, tuning.quota(step))
        for caution in cautions(data):
            log.warning("%s", caution)
        study = Study(plan.stops(), [], {name: [] for name in asked})
        further = [*plan.stops(), *plan.stops_beyond(len(data.pool))]
        others = sum(not strategy.is_random for strategy in asked.values())
        with bar("Simulating", seeds * (len(further) + others * len(study.stops))) as (shown, row):

            def replay(strategy: Strategy, seed: int, stops: list[int]) -> Run:
                run = Replay(data, strategy, seed, networks)
                return run.follow(plan, stops, lambda: shown.advance(row))

            for seed in range(tuning.seed, tuning.seed + seeds):
                study.random.append(replay(Strategy.parse(RANDOM), seed, further))
                for name, strategy in asked.items():
                    study.runs[name].append(
                        study.random[-1].until(labels)
                        if strategy.is_random
                        else replay(strategy, seed, study.stops)
                    )
                if folder:
                    _write_runs(folder / "runs.json", study, data, tuning.seed)
                    write_report(folder / "report.html", title, learner, plan, study, data)
    return study


def _fitted(pool: int, start: int, batch: Amount | None, budget: Amount | None) -> tuple[int, int]:
    """The budget and the batch, as counts."""
    labels = budget.of(pool) if budget else min(start + min(pool // 4, USUAL_BUDGET), pool)
    if labels > pool:
        raise NextlabelError(f"The pool has {pool:,} labels, so the budget cannot be {labels:,}.")
    if start >= labels:
        raise NextlabelError(f"A start of {start:,} leaves none of the {labels:,} labels to pick.")
    step = batch.of(pool) if batch else -(-(labels - start) // USUAL_ROUNDS)
    if (labels - start) / step > MAX_ROUNDS:
        raise NextlabelError(f"That would be over {MAX_ROUNDS:,} rounds. Give a larger batch.")
    return labels, step


def _write_runs(path: Path, study: Study, data: Labelled, first_seed: int) -> None:
    def listed(name: str, runs: Sequence[Run]) -> list[dict[str, Any]]:
        return [
            {
                "strategy": name,
                "seed": seed,
                "labelled": run.labelled,
                "score": run.score,
                "picked": [data.pool[pick.id].stamp for pick in run.picks],
                "reasons": [pick.reason for pick in run.picks],
            }
            for seed, run in enumerate(runs, first_seed)
        ]

    written = {
        "metric": data.task.test_metric,
        "runs": [run for name, runs in study.runs.items() for run in listed(name, runs)],
        "reference": listed(RANDOM, study.random),
    }
    write_whole(path, json.dumps(written).encode())
