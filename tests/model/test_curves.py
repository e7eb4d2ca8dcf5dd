"""Label savings and forecasts, on curves whose answer is known."""

import numpy as np
import pytest

from nextlabel_model.acquisition.batch import Quota
from nextlabel_model.folds import in_proportion
from nextlabel_model.forecast import extend
from nextlabel_model.frames import Example, Frame
from nextlabel_model.simulation.replay import Plan
from nextlabel_model.simulation.savings import area_gain, label_saving
from nextlabel_model.tasks.classes import Classes, Question

STOPS = [10, 20, 40, 80]


@pytest.mark.parametrize(
    ("score", "random", "written"),
    [
        (0.6, [0.2, 0.4, 0.6, 0.8], "2.0"),
        (0.7, [0.2, 0.4, 0.6, 0.8], "2.8"),
        (0.1, [0.2, 0.4, 0.6, 0.8], "0.2"),
        (0.9, [0.2, 0.4, 0.6, 0.8], "≥ 4.0"),
        (0.6, [0.2, 0.6, 0.4, 0.7], "2.8"),  # one lucky stop does not count as getting there
        (0.0, [0.0, 0.0, 0.0, 0.5], "1.0"),
        (1.0, [1.0, 1.0, 1.0, 1.0], "1.0"),
    ],
)
def test_a_saving_is_read_off_a_monotone_fit(score, random, written):
    assert str(label_saving([score], 20, STOPS, [random]))[:-1] == written


def test_intervals_are_over_seeds_and_areas_are_paired():
    random = np.add.outer([-0.1, 0, 0.1], [0.2, 0.4, 0.6, 0.8])
    value, low, high = label_saving([0.45, 0.6, 0.75], 20, STOPS, random).ratio
    assert 1.5 < low < value == pytest.approx(2) and value < high < 3
    assert area_gain(STOPS, random + 0.01, random) == pytest.approx((0.01, 0.01, 0.01))
    assert area_gain(STOPS, random[::-1], random).low < 0


def test_random_order_goes_on_to_the_end_of_the_pool_or_sixteen_budgets():
    plan = Plan(5, 20, Quota(6))
    assert (plan.stops(), plan.stops_beyond(70)) == ([5, 11, 17, 20], [30, 45, 70])
    assert (plan.stops_beyond(20), plan.stops_beyond(50_000)[-1]) == ([], 320)


@pytest.mark.parametrize("counts", [(150, 150), (184, 16), (0, 100, 100, 100, 100, 100, 100)])
def test_the_labels_that_a_forecast_uses_hold_each_class_in_its_share(counts):
    kinds = [frozenset({kind} - {0}) for kind, count in enumerate(counts) for _ in range(count)]
    examples = [Example(Frame(f"{at}", (1, 1), id), id, "", own, 0) for at, own in enumerate(kinds)]
    quarter = [example.present for example in in_proportion(examples)[: len(kinds) // 4]]
    assert all(abs(quarter.count(kind) - kinds.count(kind) / 4) <= 1 for kind in set(kinds))


@pytest.mark.parametrize(
    ("errors", "gain", "flat"), [((80, 40, 20), 0.05, False), ((20, 20, 20), 0, True)]
)
def test_the_forecast_follows_the_curve(errors, gain, flat):
    task, answers = Classes(("a", "b"), (Question(2, False),)), np.eye(2, dtype=np.uint8)
    tallies = [
        np.stack(
            [
                task.tally(answers[(at + (at < wrong)) % 2] * 0.9, answers[at % 2])
                for at in range(200)
            ]
        )
        for wrong in errors
    ]
    found = extend(task, [25, 50, 100], tallies)
    assert (found["gain"], found["flat"]) == (pytest.approx(gain, abs=1e-6), flat)
    assert found["low"] <= found["gain"] <= found["high"] < 0.08
