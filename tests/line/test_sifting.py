"""Which of a camera's frames are sent."""

from collections import Counter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from nextlabel_model.acquisition.known import Known
from nextlabel_model.acquisition.sifting import HOUR, Interest, Limits, Sifter
from nextlabel_model.acquisition.similar import Resemblance

KINDS = np.eye(4, dtype=np.float32)


def picture(seed):
    return (
        np.random.default_rng(seed).integers(0, 255, (4, 4, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    )


def sift(limits, frames, seconds):
    """From each frame's pixels and interest, to when each was sent, its number and why."""
    sifter, sent = Sifter(limits, 0), []
    for number, (pixels, interest) in enumerate(frames):
        sifter.offer(number, pixels, interest, number * seconds)
        sent += [(number * seconds, *one) for one in sifter.due(number * seconds)]
    return sent


@settings(max_examples=15)
@given(st.integers(0, 80), st.integers(1, 30), st.integers(0, 99))
def test_no_hour_holds_more_than_its_limits(per_hour, per_kind, seed):
    rng = np.random.default_rng(seed)
    kinds = rng.choice(4, 1000, p=[0.7, 0.1, 0.1, 0.1])
    frames = ((picture(at), Interest(rng.random(), 0, KINDS[k])) for at, k in enumerate(kinds))
    sent = sift(Limits(per_hour, per_kind), frames, 10)
    assert len({number for _, number, _ in sent}) == len(sent) >= min(per_hour, per_kind)
    for end, *_ in sent:
        hour = [one for one in sent if end - HOUR < one[0] <= end]
        by_kind = Counter(kinds[number] for _, number, why in hour if why != "random")
        assert len(hour) <= per_hour and max(by_kind.values(), default=0) <= per_kind


def test_a_stopped_conveyor_sends_one_frame():
    rng, still = np.random.default_rng(0), picture(0) * 0.8
    noisy = (still * rng.uniform(0.97, 1.03) + rng.normal(20, 4, still.shape) for _ in range(1000))
    frames = ((one.astype(np.uint8), Interest(rng.uniform(0.6, 1), 0, KINDS[0])) for one in noisy)
    assert len(sift(Limits(600, 600), frames, 1)) == 1


def test_a_part_that_passes_sends_its_most_doubtful_frame_and_sure_frames_only_by_chance():
    doubts = dict(enumerate([0.2, 0.5, 0.9, 0.4], 500))
    frames = ((picture(at), Interest(doubts.get(at, 0), 0, KINDS[0])) for at in range(3600))
    sent = sift(Limits(), frames, 1 / 25)
    assert [(number, why) for _, number, why in sent] == [(0, "random"), (502, "uncertain")]


def test_single_photos_are_never_taken_for_one_part():
    sifter, sent = Sifter(Limits(random_share=0), 0), []
    for at in range(20):
        sifter.offer(at, picture(at), Interest(0.9, 0, KINDS[0]), 600 * at, follows=False)
        sent += sifter.due(600 * at + 5)
    assert len(sent) == 20


def test_with_no_model_the_whole_limit_is_drawn_at_random():
    sent = sift(Limits(), ((picture(at), None) for at in range(3600)), 1)
    assert Counter(why for *_, why in sent) == {"random": 60}


def test_a_patch_unlike_the_labelled_ones_is_novel():
    rng = np.random.default_rng(0)
    *labelled, usual, odd = rng.standard_normal((12, 200, 96), np.float32)
    odd[7] += 3
    known = Known.fit(labelled)
    assert known.novelty(usual)[0] < 0.3 < 0.8 < known.novelty(odd)[0]
    assert (known.novelty(odd)[1] == odd[7]).all()


def test_resemblance_goes_by_the_defect_and_not_by_the_background():
    rng = np.random.default_rng(0)
    crack, stain, *grounds = 2 * rng.standard_normal((4, 32), np.float32)

    def image(ground, mark=None):
        patches = grounds[ground] + rng.standard_normal((100, 32), np.float32) / 2
        if mark is not None:
            patches[:4] += mark - grounds[ground]
        return patches

    like = Resemblance([image(at % 2) for at in range(20)], [], [image(0, crack)] * 2)
    assert like.of(image(1, crack)) > max(like.of(image(0)), like.of(image(0, stain)), 0)
