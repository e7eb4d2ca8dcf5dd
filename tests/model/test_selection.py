from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextlabel_model.acquisition.batch import History, Rule, Shortlist, select_batch
from nextlabel_model.acquisition.scores import entropy, novelty, pool_doubt


def shortlist(kinds, uncertainty, labelled=(), seed=0):
    def looks(of):
        noise = np.random.default_rng(seed).normal(0, 0.03, (len(of), 16))
        vectors = np.eye(16)[list(of)] + noise
        return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)

    ids = list(range(len(kinds)))
    return Shortlist(ids, np.float32(uncertainty), looks(kinds), looks(labelled), "uncertain")


def select(listed, rule, history=None, duplicates=lambda a, b: False, pool=None, seed=0):
    pool = listed.ids if pool is None else pool
    rng = np.random.default_rng(seed)
    return select_batch(pool, listed, rule, history or History(), duplicates, rng)


@given(
    st.lists(st.tuples(st.integers(0, 5), st.floats(0, 1), st.integers(0, 12)), max_size=40),
    st.builds(Rule, st.integers(1, 20), st.floats(0, 1), st.floats(0.05, 1)),
    st.integers(0, 50),
)
def test_every_batch_keeps_the_rules(images, rule, answered):
    kinds, uncertainty, copy_of = ([image[i] for image in images] for i in range(3))
    listed, history = shortlist(kinds, uncertainty), History(answered)
    batch = select(listed, rule, history, lambda a, b: copy_of[a] == copy_of[b])
    assert batch == select(listed, rule, history, lambda a, b: copy_of[a] == copy_of[b])
    assert len({pick.id for pick in batch}) == len(batch) <= rule.size
    assert len(batch) >= min(rule.size, len(set(copy_of)))
    for a, b in combinations(batch, 2):
        assert copy_of[a.id] != copy_of[b.id] or a.reason == b.reason == "random"
    for pick in batch:
        assert pick.reason == "random" or pick.uncertainty == pytest.approx(uncertainty[pick.id])


def test_one_kind_cannot_fill_a_batch_while_others_remain():
    kinds = [0] * 30 + [1, 2, 3] * 4
    batch = select(shortlist(kinds, [1.0] * 30 + [0.1] * 12), Rule(12, 0, 0.25))
    assert batch[0].id < 30
    assert Counter(kinds[pick.id] for pick in batch) == {0: 3, 1: 3, 2: 3, 3: 3}


def test_coverage_prefers_what_no_label_stands_for():
    listed = shortlist([0] * 5 + [1] * 5, [0.9] * 10, labelled=[0] * 5)
    assert select(listed, Rule(1, 0))[0].id >= 5


def test_one_real_doubt_outranks_a_crowd_of_slight_ones():
    assert select(shortlist([1] + [0] * 200, [0.9] + [0.3] * 200), Rule(1, 0))[0].id == 0


@given(st.sampled_from([0, 0.1, 0.25, 1]), st.lists(st.integers(0, 10), min_size=30, max_size=40))
def test_the_random_share_holds_for_the_picks_served_however_often_the_queue_changes(share, takes):
    pool, answered, random, waiting = list(range(1000)), 0, 0, []
    listed = shortlist([0, 1, 2, 3] * 5, [0.5] * 20)
    for seed, take in enumerate(takes):
        history = History(answered, random, waiting)
        batch = select(listed, Rule(10, share), history, pool=pool, seed=seed)
        drawn = [pick.id for pick in batch if pick.reason == "random"]
        assert drawn[: len(waiting)] == waiting[: len(drawn)]
        served = [pick.id for pick in batch[:take] if pick.reason == "random"]
        answered, random = answered + take, random + len(served)
        waiting = [id for id in dict.fromkeys(waiting + drawn) if id not in served]
        assert abs(random - share * answered) <= 1


def test_random_picks_are_uniform_over_the_pool_and_not_the_shortlist():
    listed = shortlist([0], [1.0])
    draws = Counter(
        select(listed, Rule(1, 1), pool=range(10), seed=seed)[0].id for seed in range(1000)
    )
    assert len(draws) == 10
    assert min(draws.values()) > 65


def test_a_ten_pixel_doubt_outranks_a_haze_over_a_million():
    speck, haze = np.zeros((1000, 1000), np.float32), np.full((1000, 1000), 0.2, np.float32)
    speck[5, :10] = 1
    assert speck.mean() < haze.mean()
    assert pool_doubt(speck) > 3 * pool_doubt(haze)


def test_entropy_and_novelty_on_known_values():
    assert entropy(np.float32([[0.5, 1, 0.25], [0.5, 0, 0.75]])) == pytest.approx(
        [1, 0, 0.8113], abs=1e-4
    )
    assert novelty(np.float32([[1, 1], [3, 3]]), np.float32([[1, 1], [2, 2]])).tolist() == [0, 0.5]
