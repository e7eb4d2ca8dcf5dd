"""A study's report: one page that needs no other file."""

import io
from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from numpy.typing import NDArray

from nextlabel.offline import charts, sheet
from nextlabel_model.acquisition.strategy import Strategy
from nextlabel_model.files import write_whole
from nextlabel_model.simulation.replay import Labelled, Plan, Run
from nextlabel_model.simulation.savings import Interval, Saving, mean_interval
from nextlabel_model.simulation.study import Study
from nextlabel_model.tasks import Located

PICKS_SHOWN, CLASSES_SHOWN, SIDE = 32, 12, 240
REASONS = {
    "start": "part of the random starting set",
    "random": "drawn uniformly",
    "varied": "unlike the other picks, with no model asked",
    "uncertain": "the model doubts it, and others like it",
    "novel": "it has a patch unlike anything seen",
    "spare": "only near-duplicates were left",
}


class Finding(NamedTuple):
    name: str
    is_random: bool
    score: Interval
    saving: Saving
    lead: Interval

    @property
    def verdict(self) -> str:
        if self.lead.high == np.inf:
            return "one seed gives no verdict"
        if self.lead.high < 0:
            return "worse than random"
        return "better than random" if self.lead.low > 0 else "not shown to differ from random"


def findings(study: Study) -> list[Finding]:
    return [
        Finding(
            name,
            Strategy.parse(name).is_random,
            mean_interval(study.scores(name)),
            study.saving(name),
            study.lead(name),
        )
        for name in study.runs
    ]


def write_report(
    path: Path, title: str, learner: str, plan: Plan, study: Study, data: Labelled
) -> None:
    rows = [row for row in findings(study) if not row.is_random]
    runs, task = {row.name: study.runs[row.name] for row in rows}, data.task
    random = [run.until(study.budget) for run in study.random]
    in_pool = Counter(channel for example in data.pool for channel in example.present)
    rarest = sorted(in_pool, key=lambda channel: (in_pool[channel], channel))[:CLASSES_SHOWN]

    def finds(own: Sequence[Run], channel: int) -> NDArray[np.intp]:
        return np.cumsum([[channel in data.pool[p.id].present for p in r.picks] for r in own], 1)

    with charts.styled():
        curves, found = (Figure((6.4, 4), layout="constrained") for _ in range(2))
        charts.draw_curves(curves.subplots(), study, list(runs), task.test_metric)
        counts = {name: finds(own, rarest[0]) for name, own in runs.items()}
        rare = task.classes[rarest[0] - 1]
        charts.draw_finds(found.subplots(), counts, finds(random, rarest[0]), rare)
        for figure in (curves, found):
            figure.legend(loc="outside lower center", ncols=3)
        drawn = [_address("svg+xml", charts.svg(figure)) for figure in (curves, found)]

    pages = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined
    )
    page = pages.get_template("report.html").render(
        title=title,
        learner=learner,
        plan=plan,
        data=data,
        rows=rows,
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
            (name, sheet.colour(channel))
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
        image, _ = sheet.thumbnail(
            example.frame.pixels(), task.certain(example.truth()), task.classes, SIDE
        )
        image.save(jpeg := io.BytesIO(), "JPEG", quality=82)
        shown.append(
            {
                "place": place + 1,
                "pick": pick,
                "name": example.stamp,
                "holds": [task.classes[channel - 1] for channel in sorted(example.present)],
                "image": _address("jpeg", jpeg.getvalue()),
            }
        )
    return shown


def _address(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{b64encode(data).decode()}"
