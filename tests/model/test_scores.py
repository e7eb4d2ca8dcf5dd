"""Scores, on known values and beside baal's and scikit-activeml's."""

import numpy as np
import pytest
from baal.active import heuristics
from hypothesis import given
from hypothesis import strategies as st
from skactiveml.pool import batch_bald, uncertainty_scores
from skactiveml.pool._query_by_committee import variation_ratios

from nextlabel_model.acquisition.novelty import distances
from nextlabel_model.acquisition.scores import OF_THE_SPREAD, SCORES, pool_doubt
from nextlabel_model.acquisition.strategy import PRESETS, Strategy


@st.composite
def committees(draw):
    """(members, outcomes, images)"""
    members, outcomes = draw(st.integers(2, 25)), draw(st.integers(2, 8))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    sharpness = np.full(outcomes, draw(st.sampled_from([0.2, 1, 9])))
    return np.float32(rng.dirichlet(sharpness, (members, 30)).swapaxes(1, 2))


@given(committees())
def test_they_agree_with_baal(members):
    theirs, nats = members.T.astype(float), np.log(members.shape[1])
    expected = {
        "entropy": heuristics.Entropy().compute_score(theirs) / nats,
        "bald": heuristics.BALD().compute_score(theirs) / nats,
        "margin": 1 - heuristics.Margin().compute_score(theirs.mean(2, keepdims=True)).ravel(),
        "least-confidence": 1
        - heuristics.Certainty().compute_score(theirs.mean(2, keepdims=True)).ravel(),
    }
    for name, scores in expected.items():
        assert SCORES[name](members) == pytest.approx(scores, abs=1e-5), name


@given(committees())
def test_they_agree_with_scikit_activeml(members):
    theirs, nats = members.swapaxes(1, 2).astype(float), np.log(members.shape[1])
    theirs /= theirs.sum(2, keepdims=True)
    mean = theirs.mean(0)
    expected = {
        "least-confidence": uncertainty_scores(mean, method="least_confident"),
        "margin": uncertainty_scores(mean, method="margin_sampling"),
        "entropy": uncertainty_scores(mean, method="entropy") / nats,
        "bald": batch_bald(theirs, 1, random_state=0)[0] / nats,
        "variation-ratio": variation_ratios(theirs.argmax(2).T),
    }
    for name, scores in expected.items():
        assert SCORES[name](members) == pytest.approx(scores, abs=1e-4), name


@pytest.mark.parametrize("name", SCORES)
@given(members=committees())
def test_every_score_lies_between_none_and_all_and_is_none_for_certainty(name, members):
    scores = SCORES[name](members.reshape(*members.shape[:2], 5, 6))
    assert (scores.shape, scores.dtype) == ((5, 6), np.float32)
    assert ((scores > -1e-6) & (scores < 1 + 1e-6)).all()
    assert SCORES[name](np.float32([[[0], [1], [0]]] * 3)) == pytest.approx(0, abs=1e-6)
    if name in OF_THE_SPREAD:
        assert SCORES[name](members[[0, 0]]) == pytest.approx(0, abs=1e-6)


def test_votes_and_disagreement_on_known_values():
    votes = np.eye(5, dtype=np.float32)[[4, 1, 4, 4, 3]]
    assert SCORES["variation-ratio"](votes) == pytest.approx(2 / 5)
    assert SCORES["disagreement"](np.float32([[0.9, 0.1], [0.2, 0.8]])) == pytest.approx(0.7)
    assert distances(np.float32([[1, 1], [3, 3]]), np.float32([[1, 1], [2, 2]])).tolist() == [0, 1]


def test_a_ten_pixel_doubt_outranks_a_haze_over_a_million():
    speck, haze = np.zeros((1000, 1000), np.float32), np.full((1000, 1000), 0.2, np.float32)
    speck[5, :10] = 1
    assert speck.mean() < haze.mean()
    assert pool_doubt(speck) > 3 * pool_doubt(haze)


def test_strategies_are_read_as_people_type_them():
    assert Strategy.parse(" Least_Confidence") == Strategy.parse("least confidence")
    assert Strategy.parse("Dropout : 9 / BALD / core-set") == Strategy(
        "dropout", 9, "bald", "coreset"
    )
    members = {name: Strategy.parse(name).members for name in PRESETS}
    assert (members["bald"], members["variation-ratio"], members["disagreement"]) == (25, 5, 2)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("best", "no strategy 'best'. Use one of default, random"),
        ("forest/bald/top", "no estimator 'forest'"),
        ("single/top/bald", "no score 'top'"),
        ("single/bald/all", "no rule 'all'"),
        ("seeds:1/bald/top", "2 to 100"),
        ("single:5/bald/top", "2 to 100"),
    ],
)
def test_a_wrong_strategy_names_its_wrong_part(name, message):
    with pytest.raises(ValueError, match=message):
        Strategy.parse(name)
