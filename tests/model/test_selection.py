"""Batch rules, on made-up doubts."""

from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextlabel_model.acquisition.amount import Amount
from nextlabel_model.acquisition.batch import Quota, by_rule, select_batch
from nextlabel_model.acquisition.looks import Looks, unit
from nextlabel_model.acquisition.rules import RULES
from nextlabel_model.acquisition.shortlist import Doubt, History, Shortlist, how_common


def shortlist(kinds, uncertainty, labelled=(), common=0.0, novelty=None, history=None):
    def looks(of):
        noise = np.random.default_rng(0).normal(0, 0.03, (len(of), 16))
        return unit(np.float32(np.eye(16)[list(of)] + noise))

    doubts = [
        Doubt(own, own, *(Looks(look[None], np.float32([w])) for w in (own, odd)), np.ones(1), True)
        for look, own, odd in zip(looks(kinds), uncertainty, novelty or [0] * 999, strict=False)
    ]
    ids, known = list(range(len(kinds))), looks(labelled)
    return Shortlist(ids, doubts, looks(kinds), known, known, True, common, history or History())


def select(listed, quota, history=None, copy_of=None, pool=None, seed=0, rule="coverage"):
    def choose(taken):
        seen = {copy_of[id] for id in taken} if copy_of else None

        def admit(id):
            new = not copy_of or copy_of[id] not in seen
            if copy_of:
                seen.add(copy_of[id])
            return new

        return by_rule(listed, rule, quota, taken, admit)

    pool, rng = listed.ids if pool is None else pool, np.random.default_rng(seed)
    return select_batch(pool, quota, history or History(), choose, rng)


@given(
    st.lists(
        st.tuples(st.integers(0, 5), st.floats(0, 1), st.integers(0, 12)), min_size=1, max_size=40
    ),
    st.builds(Quota, st.integers(1, 20), st.floats(0, 1), st.floats(0.05, 1)),
    st.integers(0, 50),
    st.sampled_from(list(RULES)),
    st.sampled_from([0, 0.5, 1]),
)
def test_every_batch_keeps_the_rules(images, quota, answered, rule, common):
    kinds, uncertainty, copy_of = ([image[i] for image in images] for i in range(3))
    listed, history = shortlist(kinds, uncertainty, common=common), History(answered)
    batch = select(listed, quota, history, copy_of, rule=rule)
    assert batch == select(listed, quota, history, copy_of, rule=rule)
    assert len({pick.id for pick in batch}) == len(batch) <= quota.size
    assert len(batch) >= min(quota.size, len(set(copy_of)))
    for a, b in combinations(batch, 2):
        assert copy_of[a.id] != copy_of[b.id] or a.reason == b.reason == "random"
    for pick in batch:
        assert pick.reason == "random" or pick.uncertainty == pytest.approx(uncertainty[pick.id])


@pytest.mark.parametrize(("others", "counts"), [(0.6, [3, 3, 3, 3]), (0.1, [12])])
def test_one_kind_cannot_fill_a_batch_while_others_are_worth_asking_about(others, counts):
    kinds = [0] * 30 + [1, 2, 3] * 4
    batch = select(shortlist(kinds, [1.0] * 30 + [others] * 12), Quota(12, 0, 0.25), rule="top")
    assert batch[0].id < 30
    assert list(Counter(kinds[pick.id] for pick in batch).values()) == counts


def test_core_set_picks_what_scikit_activeml_does():
    from skactiveml.pool import CoreSet

    images = unit(np.random.default_rng(0).standard_normal((60, 16), np.float32))
    listed = replace(shortlist([0] * 55, [1] * 55), wholes=images[:55], labelled_wholes=images[55:])
    theirs = CoreSet().query(images, [np.nan] * 55 + [0] * 5, batch_size=12).tolist()
    assert [pick.id for pick in select(listed, Quota(12, 0, 1), rule="coreset")] == theirs


def test_where_every_image_holds_objects_the_typical_beats_the_most_doubted():
    listed = shortlist([1] + [0] * 20, [0.9] + [0.5] * 20, common=1)
    assert select(listed, Quota(1, 0))[0].id > 0
    assert how_common([True] * 9, [True] * 9) == 1
    assert how_common([True] * 9, [True, False]) == how_common([True, False], [True] * 9) == 0


@pytest.mark.parametrize(("novel", "reason"), [(0, "novel"), (40, "uncertain")])
def test_a_novel_image_comes_first_until_novelty_has_had_many_picks(novel, reason):
    listed = shortlist([0, 1], [0.9, 0], novelty=[0.2, 0.6], history=History(100, 10, novel))
    assert select(listed, Quota(1, 0))[0].reason == reason


def test_the_starting_set_is_random_and_the_random_share_begins_after_it():
    batch = select(shortlist([0, 1] * 10, [0.5] * 20), Quota(8, 0.25, start=3))
    assert [pick.reason for pick in batch] == ["start"] * 3 + ["uncertain"] * 3 + [
        "random",
        "uncertain",
    ]
    assert History.of({"start": 100, "random": 1, "uncertain": 9}) == History(10, 1)


@pytest.mark.parametrize(
    ("written", "count"), [(7, 7), (" 7 ", 7), ("10%", 21), ("2,5 %", 6), (".01%", 1)]
)
def test_an_amount_is_a_count_or_a_share(written, count):
    assert Amount.parse(written).of(205) == count


@pytest.mark.parametrize("written", [0, -1, 0.1, "0%", "101%", "ten", "", True, "1,000"])
def test_anything_else_is_no_amount(written):
    with pytest.raises(ValueError, match="Give a count from 1, or a share"):
        Amount.parse(written)


def test_coverage_prefers_what_no_label_stands_for():
    listed = shortlist([0] * 5 + [1] * 5, [0.9] * 10, labelled=[0] * 5)
    assert select(listed, Quota(1, 0))[0].id >= 5


def test_a_crowd_of_slight_doubts_gets_one_pick_before_a_real_doubt_and_no_more():
    batch = select(shortlist([1] + [0] * 200, [0.9] + [0.1] * 200), Quota(2, 0, 1))
    assert 0 in [pick.id for pick in batch]


@given(st.sampled_from([0, 0.1, 0.25, 1]), st.lists(st.integers(0, 10), min_size=30, max_size=40))
def test_the_random_share_holds_for_the_picks_served_however_often_the_queue_changes(share, takes):
    pool, answered, random, waiting = list(range(1000)), 0, 0, []
    listed = shortlist([0, 1, 2, 3] * 5, [0.5] * 20)
    for seed, take in enumerate(takes):
        history = History(answered, random, 0, waiting)
        batch = select(listed, Quota(10, share), history, pool=pool, seed=seed)
        drawn = [pick.id for pick in batch if pick.reason == "random"]
        assert drawn[: len(waiting)] == waiting[: len(drawn)]
        served = [pick.id for pick in batch[:take] if pick.reason == "random"]
        answered, random = answered + take, random + len(served)
        waiting = [id for id in dict.fromkeys(waiting + drawn) if id not in served]
        assert abs(random - share * answered) <= 1


def test_random_picks_are_uniform_over_the_pool_and_not_the_shortlist():
    listed = shortlist([0], [1.0])
    draws = Counter(
        select(listed, Quota(1, 1), pool=range(10), seed=seed)[0].id for seed in range(1000)
    )
    assert len(draws) == 10
    assert min(draws.values()) > 65
