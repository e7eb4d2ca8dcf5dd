"""What every strategy must do for every kind of task, on real pretrained weights."""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest

from nextlabel_model.acquisition.batch import Quota
from nextlabel_model.acquisition.rules import RULES
from nextlabel_model.acquisition.scores import SCORES
from nextlabel_model.acquisition.shortlist import History
from nextlabel_model.acquisition.strategy import ESTIMATORS, PRESETS, RANDOM, Strategy
from nextlabel_model.learners import committee
from nextlabel_model.learners.finetuned import Recipe
from nextlabel_model.learners.patch_heads import QUICK
from nextlabel_model.learners.scout import Scouting
from nextlabel_model.loop import Loop
from nextlabel_model.simulation.replay import Labelled, Plan, Replay
from nextlabel_model.tasks import TASKS

BRIEF = Recipe(steps=2, batch_pixels=1)


@pytest.fixture(autouse=True)
def _brief_fits(monkeypatch):
    monkeypatch.setattr("nextlabel_model.learners.scout.QUICK", replace(QUICK, steps=12))


@pytest.fixture(scope="module")
def data(toys, features):
    @cache
    def of(name):
        pool, test = (list(map(toys[name].example, x)) for x in (toys[name].pool, toys[name].test))
        projection = features.fit_projection(example.frame for example in toys_frames)
        for example in pool:
            features.read(example.frame, projection)
        pool = [replace(example, fold=at % 5) for at, example in enumerate(pool)]
        return Labelled(toys[name].task, pool, test, features, projection)

    toys_frames = list(map(toys["masks"].example, toys["masks"].pool[:4]))
    return of


def picks(data, strategy, networks=None):
    loop = Loop(data.task, data.features, data.projection, 0, Strategy.parse(strategy), networks)
    pool = {id: example.frame for id, example in enumerate(data.pool[8:14])}
    loop.learn(data.pool[:8])
    assert loop.score(pool) == 0
    return loop.select(pool, Quota(4, random_share=0.25), History())


@pytest.mark.parametrize(("name", "estimator"), list(product(TASKS, ESTIMATORS)))
def test_every_combination_gives_a_batch(data, monkeypatch, name, estimator):
    fit, fitted = Scouting.fit, []

    def fit_once(*given, **options):
        fitted[:] = fitted or [fit(*given, **options)]
        return fitted[0]

    monkeypatch.setattr(Scouting, "fit", fit_once)
    for score, rule in product([*SCORES, RANDOM], RULES):
        batch = picks(data(name), f"{estimator}/{score}/{rule}")
        assert len({pick.id for pick in batch}) == 4
        assert batch[3].reason == "random"
        assert score == RANDOM or all(0 <= pick.uncertainty <= 1 for pick in batch[:3])


@pytest.mark.parametrize("learner", ["scout", "finetuned"])
@pytest.mark.parametrize("estimator", ["dropout:3", "seeds:2", "splits:2"])
@pytest.mark.parametrize("name", TASKS)
def test_the_members_differ(data, name, estimator, learner):
    own, strategy = data(name), Strategy.parse(f"{estimator}/bald/top")
    examples, frame = own.pool[:8], own.test[0].frame
    if learner == "scout":
        scouting = Scouting(own.task, own.features, own.projection)
        heads = scouting.fit(examples, 0, allowed=committee.divide(strategy, examples))
        asked = committee.of_heads(strategy, heads, 0)
    else:
        asked = committee.of_networks(strategy, own.task, examples, BRIEF, own.features, 0, id)
    members = asked(frame, own.features.read(frame, own.projection))
    assert members.shape[:2] == (strategy.members, own.task.channels)
    assert len({member.tobytes() for member in members}) == strategy.members
    assert own.task.doubt(members, SCORES["disagreement"]).max() > 1e-5


@pytest.mark.parametrize("name", TASKS)
def test_a_whole_network_can_pick(data, name):
    assert len(picks(data(name), "dropout:2/bald/coverage", BRIEF)) == 4


def test_two_splits_share_no_label_and_each_gets_every_class(data):
    examples = data("classes").pool
    first, second = committee.divide(Strategy.parse("disagreement"), examples)
    assert (first != second).all()
    assert [sum(e.present == {1} for e in np.array(examples)[own]) for own in (first, second)] == [
        5,
        5,
    ]


@pytest.mark.parametrize(
    ("name", "strategy"), [*product(TASKS, ["default"]), *product(["classes"], list(PRESETS)[1:])]
)
def test_selection_never_sees_the_truth_of_an_unpicked_or_test_image(data, name, strategy):
    def run(labelled):
        plan = Plan(0, 9, Quota(3))
        return Replay(labelled, Strategy.parse(strategy), 0).follow(plan, plan.stops())

    def scrambled(examples, kept=()):
        others = examples[2:] + examples[:2]  # of the other class
        return [
            own if id in kept else replace(own, truth=other.truth, present=other.present)
            for id, (own, other) in enumerate(zip(examples, others, strict=True))
        ]

    honest = run(own := data(name))
    picked = [pick.id for pick in honest.picks]
    again = run(replace(own, pool=scrambled(own.pool, picked), test=scrambled(own.test)))
    assert again.picks == honest.picks
    assert len(set(picked)) == 9
    assert again.score != honest.score or not any(honest.score)
