"""Folds, and the rule for promotion."""

from collections import Counter
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextlabel_model.folds import VALIDATION, Folds
from nextlabel_model.promotion import Evidence, judge
from nextlabel_model.tasks.masks import Masks
from nextlabel_model.tasks.tallies import LEVELS


def giver():
    grids = {}
    folds = Folds(grids.get)

    def give(classes, grid):
        grids[key := f"image {len(grids)}"] = grid
        return folds.give(key, classes)

    return give


def grid(seed):
    return np.random.default_rng(seed).standard_normal((4, 4, 32), np.float32)


@given(st.lists(st.sampled_from(["", "a", "b"]), max_size=60))
def test_each_class_is_spread_evenly_and_validation_comes_last(names):
    give = giver()
    given = [(name, give(list(name), grid(i))) for i, name in enumerate(names)]
    for name in set(names):
        own = [fold for other, fold in given if other == name]
        counts = [own.count(fold) for fold in range(5)]
        assert max(counts) - min(counts) <= 1
        assert VALIDATION not in own[:4]


def test_the_rarest_class_decides():
    give = giver()
    for seed in range(23):
        give(["common"], grid(seed))
    rare = Counter(give(["common", "rare"], grid(100 + seed)) for seed in range(5))
    assert len(rare) == 5


def test_near_duplicates_share_a_fold_but_one_odd_patch_is_no_copy():
    give, odd = giver(), grid(0)
    odd[2, 2] += 2
    first = give([], grid(0))
    assert give([], grid(0) + 0.1) == first
    assert give([], odd) != first


def test_shots_of_one_thing_share_a_fold_whatever_their_size_and_exposure():
    give = giver()
    folds = [give(["a"], grid(seed)) for seed in range(7)]
    for seed in (2, 2, 5):
        assert give(["a"], 0.8 * grid(seed).repeat(2, 0) + 3) == folds[seed]


@pytest.mark.parametrize("scenes", [1, 6])
def test_a_fixed_camera_does_not_put_its_frames_in_one_fold(scenes):
    give = giver()
    shown = [*range(scenes), *[0] * 100]
    folds = Counter(give([], 5 * grid(s) + 2 * grid(50 + at)) for at, s in enumerate(shown))
    assert min(folds[fold] for fold in range(5)) >= 14


def evidence(ious, fit=0.6, learner="scout"):
    tallies = np.zeros((len(ious), 1, 2, LEVELS), np.int64)
    tallies[:, 0, 1, -1] = np.multiply(ious, 100).round()
    tallies[:, 0, 1, 0] = 100 - tallies[:, 0, 1, -1]
    return Evidence(tallies, learner, fit, partial(Masks(("a",)).score, thresholds=[0.5]))


def test_wrong_labels_in_validation_do_not_vouch_for_the_model_that_learned_them():
    candidate, serving = evidence([0.3] * 6 + [0.7] * 6), evidence([0.9] * 6 + [0.1] * 6)
    assert judge(candidate, serving, 12).promoted
    assert "may contradict" in judge(candidate, serving, 12, older=range(6)).reason
    assert judge(candidate, serving, 12, older=range(2)).promoted


NOISY = [0.2, 0.8, 0.4, 0.6, 0.5, 0.7]


@pytest.mark.parametrize(
    ("candidate", "serving", "promoted", "validated"),
    [
        (evidence(NOISY), None, True, True),
        (evidence(NOISY), evidence(NOISY), True, True),
        (evidence(NOISY), evidence([0.3, 0.7, 0.6, 0.5, 0.6, 0.7]), True, True),  # a lucky one
        (evidence(NOISY), evidence(np.add(NOISY, 0.05)), False, True),
        (evidence([0.1] * 4), evidence([0.5] * 4), True, False),
        (evidence([0.1] * 4, fit=0.2), evidence([0.5] * 4), False, False),
        (evidence([], fit=0.5), evidence([]), True, False),
        (evidence([], fit=0.5, learner="finetuned"), evidence([]), False, False),
        (evidence([], fit=0.7, learner="finetuned"), evidence([]), True, False),
        (evidence([], fit=0.0), None, False, False),
        (evidence([], fit=float("nan")), None, False, False),
        (evidence([]), evidence([]), True, False),
    ],
)
def test_a_candidate_serves_unless_it_is_shown_to_be_worse(candidate, serving, promoted, validated):
    verdict = judge(candidate, serving, len(candidate.validation))
    assert (verdict.promoted, verdict.validated) == (promoted, validated), verdict.reason
