"""A study's report: one page that needs no other file."""

import io
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from numpy.typing import NDArray

from nextlabel.offline import charts
from nextlabel.pictures.style import data_address, styled, svg
from nextlabel.pictures.thumbnails import colour, thumbnail
from nextlabel_model.acquisition.shortlist import REASONS
from nextlabel_model.acquisition.strategy import Strategy
from nextlabel_model.files import write_whole
from nextlabel_model.simulation.replay import Labelled, Plan, Run
from nextlabel_model.simulation.savings import Interval, Saving, mean_interval
from nextlabel_model.simulation.study import Study
from nextlabel_model.tasks import Located

PICKS_SHOWN, CLASSES_SHOWN, SIDE = 32, 12, 240
FEW_TESTS = 30


class Finding(NamedTuple):
    name: str
    score: Interval
    saving: Saving
    lead: Interval

    @property
    def saved(self) -> str:
        return str(self.saving) if self.score.value else "none"

    @property
    def verdict(self) -> str:
        if not self.score.value:
            return "nothing was learned"
        if self.lead.high == np.inf:
            return "one seed gives no verdict"
        if self.lead.high < 0:
            return "worse than random"
        return "better than random" if self.lead.low > 0 else "not shown to differ from random"


def findings(study: Study) -> list[Finding]:
    return [
        Finding(
            name,
            mean_interval(study.scores(name)),
            study.saving(name),
            study.lead(name),
        )
        for name in study.runs
        if not Strategy.parse(name).is_random
    ]


def cautions(data: Labelled) -> list[str]:
    """What the intervals over seeds do not show."""
    taught, tested = ({c for e in part for c in e.present} for part in (data.pool, data.test))
    notes = [
        f"{data.task.classes[channel - 1]} is in the test images but not in the pool, so it "
        "cannot be learned."
        for channel in sorted(tested - taught)
    ]
    if (count := sum(bool(example.present) for example in data.test)) < FEW_TESTS:
        notes.append(
            f"Only {count} test image(s) hold something to find. Their luck can outweigh the "
            "strategies, whatever the intervals say."
        )
    return notes


def write_report(
    path: Path, title: str, learner: str, plan: Plan, study: Study, data: Labelled
) -> None:
    rows = findings(study)
    runs, task = {row.name: study.runs[row.name] for row in rows}, data.task
    random = [run.until(study.budget) for run in study.random]
    in_pool = Counter(channel for example in data.pool for channel in example.present)
    rarest = sorted(in_pool, key=lambda channel: (in_pool[channel], channel))[:CLASSES_SHOWN]

    def finds(own: Sequence[Run], channel: int) -> NDArray[np.intp]:
        return np.cumsum([[channel in data.pool[p.id].present for p in r.picks] for r in own], 1)

    with styled():
        curves, found = (Figure((6.4, 4), layout="constrained") for _ in range(2))
        charts.draw_curves(curves.subplots(), study, list(runs), task.test_metric)
        counts = {name: finds(own, rarest[0]) for name, own in runs.items()}
        rare = task.classes[rarest[0] - 1]
        charts.draw_finds(found.subplots(), counts, finds(random, rarest[0]), rare)
        for figure in (curves, found):
            figure.legend(loc="outside lower center", ncols=3)
        drawn = [data_address("svg+xml", svg(figure)) for figure in (curves, found)]

    pages = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined
    )
    page = pages.get_template("report.html").render(
        title=title,
        learner=learner,
        plan=plan,
        data=data,
        rows=rows,
        cautions=cautions(data),
        seeds=len(random),
        random_score=mean_interval(study.scores(None)),
        furthest=study.random[0].labelled[-1],
        charts=drawn,
        classes=[
            {
                "name": task.classes[channel - 1],
                "pool": in_pool[channel],
                "found": [finds(own, channel)[:, -1].mean() for own in (*runs.values(), random)],
            }
            for channel in rarest
        ],
        legend=[
            (name, colour(channel))
            for channel, name in enumerate(task.classes * isinstance(task, Located), 1)
        ],
        picks={name: _picks(own[0], plan, data) for name, own in runs.items()},
        reasons=REASONS,
    )
    write_whole(path, page.encode(errors="replace"))


def _picks(run: Run, plan: Plan, data: Labelled) -> list[dict[str, Any]]:
    """An even sample of those after the starting set."""
    places = np.linspace(plan.start, len(run.picks) - 1, PICKS_SHOWN).round().astype(int)
    shown, task = [], data.task
    for place in np.unique(places).tolist():
        pick = run.picks[place]
        example = data.pool[pick.id]
        image, _ = thumbnail(
            example.frame.pixels(), task.certain(example.truth()), task.classes, SIDE
        )
        image.save(jpeg := io.BytesIO(), "JPEG", quality=82)
        shown.append(
            {
                "place": place + 1,
                "pick": pick,
                "name": example.stamp,
                "holds": [task.classes[channel - 1] for channel in sorted(example.present)],
                "image": data_address("jpeg", jpeg.getvalue()),
            }
        )
    return shown
