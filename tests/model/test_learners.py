"""The learners and the loop, on real pretrained weights. Needs only `nextlabel_model`."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from safetensors.numpy import load, save

from nextlabel_model import device as devices
from nextlabel_model.acquisition.batch import History, Rule
from nextlabel_model.acquisition.duplicates import near_duplicates
from nextlabel_model.frames import Example, Frame, decode_image
from nextlabel_model.learners import LEARNERS, describe, restore
from nextlabel_model.learners.features import Features, Projection
from nextlabel_model.learners.finetuned import Finetuned, Recipe
from nextlabel_model.learners.learner import TrainingError
from nextlabel_model.loop import Loop
from nextlabel_model.tasks.masks import Masks
from nextlabel_model.trial import Trial

TASK = Masks(("split",))
QUICK = Recipe(steps=3, crop=64, batch=4)


def frame_of(key, pixels):
    return Frame(key, pixels.shape[:2], lambda: pixels)


@pytest.fixture(scope="module")
def features(tmp_path_factory):
    """On the GPU, where there is one."""
    return Features(tmp_path_factory.mktemp("features"), devices.choose_device())


@pytest.fixture(scope="module")
def examples(panels):
    """Splits first."""
    made = []
    for at, name in enumerate(sorted(panels.pool, key=lambda name: not panels.mask(name).any())):
        frame = frame_of(name, decode_image(panels.image_path(name).read_bytes()))
        present = TASK.present(panels.mask(name))
        made.append(Example(frame, partial(panels.mask, name), name, present, (at + 1) % 5))
    return made


@pytest.fixture(scope="module")
def projection(features, examples):
    return Projection.fit(features.raw(example.frame.pixels()) for example in examples[::4])


@pytest.fixture
def loop(features, projection):
    return Loop(TASK, features, projection, seed=0)


@pytest.fixture(scope="module", params=LEARNERS)
def learner(request, features, projection, examples):
    labelled = examples[:8] + examples[-8:]
    if request.param == "scout":
        loop = Loop(TASK, features, projection, seed=0)
        loop.learn(labelled)
        learner = loop.scout
    else:
        learner = Finetuned.fit(TASK, labelled, Recipe(steps=90), features.device, seed=0)
    Trial(labelled).calibrate(learner)
    return learner


def test_a_learner_finds_splits_that_it_has_not_seen(learner, examples):
    tallies = [
        TASK.tally(TASK.propose(learner.predict(e.frame), learner.thresholds), e.truth())
        for e in examples[8:24]
    ]
    assert TASK.score(sum(tallies)) > 0.1


def test_a_learner_comes_back_from_json_and_safetensors(learner, features, examples):
    description = json.loads(json.dumps(describe(learner)))
    again = restore(description, load(save(learner.weights())), features)
    assert describe(again) == description
    assert (again.predict(examples[0].frame) == learner.predict(examples[0].frame)).all()


@pytest.mark.parametrize("size", [(1, 1), (33, 47), (40, 2500)])
def test_a_learner_answers_at_the_images_own_size(learner, size):
    frame = frame_of(f"flat{size}", np.full((*size, 3), 128, np.uint8))
    assert TASK.propose(learner.predict(frame), learner.thresholds).mask.shape == size


def test_no_weights_that_validation_uses_have_seen_fold_zero(loop, features, examples):
    def scrambled(e):
        return replace(e, truth=lambda: e.truth()[::-1].copy(), stamp=f"{e.stamp} flipped")

    honest = examples[:6] + examples[-6:]
    lying = [scrambled(e) if e.fold == 0 else e for e in honest]
    answers = []
    for labelled in (honest, lying):
        loop.learn(labelled)
        model = Finetuned.fit(TASK, labelled, QUICK, devices.choose_device("cpu"), seed=0)
        frame = examples[4].frame
        answers.append(
            [loop.scout.predict(frame, 0), model.predict(frame), loop.scout.predict(frame)]
        )
    assert [(a == b).all() for a, b in zip(*answers, strict=True)] == [True, True, False]


def test_a_warm_start_begins_from_the_given_weights(features, examples):
    first = Finetuned.fit(TASK, examples[:4], QUICK, features.device, seed=0).weights()
    still = replace(QUICK, learning_rate=0)
    second = Finetuned.fit(TASK, examples[:4], still, features.device, 1, first).weights()
    assert (first["segmentation_head.0.weight"] == second["segmentation_head.0.weight"]).all()
    first["segmentation_head.0.bias"][:] = np.nan
    with pytest.raises(TrainingError, match="not finite"):
        Finetuned.fit(TASK, examples[:4], QUICK, features.device, 1, first)


@pytest.mark.parametrize(("labelled", "reason", "met"), [(0, "varied", 2), (2, "uncertain", 3)])
def test_splits_come_to_the_front(loop, examples, labelled, reason, met):
    rare = examples[2:7] + [e for e in examples[:-4] if not e.present]
    pool = {id: example.frame for id, example in enumerate(rare)}
    loop.learn(examples[:labelled] + examples[len(examples) - 2 * labelled :])
    assert loop.score(pool) == 0
    batch = loop.select(pool, Rule(6, random_share=0), History())
    assert {pick.reason for pick in batch} == {reason}
    assert sum(pick.id < 5 for pick in batch) >= met  # random order would bring under one


def test_a_round_rescores_a_slice_of_a_large_pool_and_later_ones_the_rest(
    loop, examples, monkeypatch
):
    monkeypatch.setattr("nextlabel_model.loop.SHORTLIST", 10)
    pool = {id: example.frame for id, example in enumerate(examples[3:38])}
    loop.learn(examples[:3])
    assert [loop.score(pool, lambda: False) for _ in range(4)] == [25, 15, 5, 0]


def test_a_copy_is_a_duplicate_and_the_same_panel_with_a_speck_is_not(
    features, projection, examples
):
    pixels = examples[-1].frame.pixels()
    specked = pixels.copy()
    specked[200:203, 100:104] = 0
    same, dimmer, speck = (
        features.grid(frame_of(f"copy{index}", copy), projection)
        for index, copy in enumerate([pixels, (pixels * 0.95).astype(np.uint8), specked])
    )
    assert near_duplicates(same, dimmer)
    assert not near_duplicates(same, speck)


def test_the_cache_is_small_and_mends_itself(features, projection, examples):
    frame = examples[0].frame
    grid = features.grid(frame, projection)
    [path] = features.directory.rglob(f"{frame.key}.npy")
    assert path.stat().st_size < 100_000
    path.write_bytes(path.read_bytes()[:5000])
    assert features.cached(frame.key, projection) is None
    assert (features.grid(frame, projection) == grid).all()


@pytest.mark.parametrize(
    ("capability", "dtype"), [(8, torch.bfloat16), (7, torch.float16), (6, torch.float32)]
)
def test_a_gpu_is_preferred_in_the_precision_that_it_is_fast_in(monkeypatch, capability, dtype):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (capability, 0))
    chosen = devices.choose_device()
    assert (chosen.place.type, chosen.dtype) == ("cuda", dtype)
    assert devices.choose_device(half=False).dtype == torch.float32
    with pytest.raises(ValueError, match=r"no device 'cuda:3'.*cuda:0"):
        devices.choose_device("cuda:3")
