"""The loop and its features, on real pretrained weights. Needs only `nextlabel_model`."""

from functools import partial

import numpy as np
import pytest
import torch

from nextlabel_model import device as devices
from nextlabel_model.acquisition.batch import Quota
from nextlabel_model.acquisition.duplicates import near_duplicates
from nextlabel_model.acquisition.shortlist import History
from nextlabel_model.acquisition.strategy import Strategy
from nextlabel_model.frames import Example, Frame, decode_image
from nextlabel_model.learners.features import Projection
from nextlabel_model.loop import Loop
from nextlabel_model.tasks.masks import Masks

TASK = Masks(("split",))


def frame_of(key, pixels):
    return Frame(key, pixels.shape[:2], lambda: pixels)


@pytest.fixture(scope="module")
def examples(panels):
    """Splits first."""
    made = []
    for at, name in enumerate(sorted(panels.pool, key=lambda name: not panels.truth(name).any())):
        frame = frame_of(name, decode_image(panels.image_path(name).read_bytes()))
        present = TASK.present(panels.truth(name))
        made.append(Example(frame, partial(panels.truth, name), name, present, (at + 1) % 5))
    return made


@pytest.fixture(scope="module")
def projection(features, examples):
    return Projection.fit(features.raw(example.frame.pixels()) for example in examples[::4])


@pytest.fixture
def loop(features, projection):
    return Loop(TASK, features, projection, seed=0)


@pytest.mark.parametrize(("labelled", "reason", "met"), [(0, "varied", 2), (2, "uncertain", 3)])
def test_splits_come_to_the_front(loop, examples, labelled, reason, met):
    rare = examples[2:7] + [e for e in examples[:-4] if not e.present]
    pool = {id: example.frame for id, example in enumerate(rare)}
    loop.learn(examples[:labelled] + examples[len(examples) - 2 * labelled :])
    assert loop.score(pool) == 0
    batch = loop.select(pool, Quota(6, random_share=0), History())
    assert {pick.reason for pick in batch} - {"novel"} == {reason}
    assert sum(pick.id < 5 for pick in batch) >= met  # random order would bring under one


def test_a_round_rescores_a_slice_of_a_large_pool_and_later_ones_the_rest(
    loop, examples, monkeypatch
):
    monkeypatch.setattr("nextlabel_model.loop.SHORTLIST", 10)
    monkeypatch.setattr("nextlabel_model.loop.NOVELTIES", 0)
    pool = {id: example.frame for id, example in enumerate(examples[3:38])}
    loop.learn(examples[:3])
    assert [loop.score(pool, lambda: False) for _ in range(4)] == [25, 15, 5, 0]


def test_a_defect_that_no_label_shows_is_asked_about_among_noisy_copies(loop, features, examples):
    clean, rng = [e for e in examples if not e.present], np.random.default_rng(0)
    odd = clean[0].frame.pixels().copy()
    odd[180:200, 200:220] = (30, 60, 220)
    pool = {0: frame_of("stain", odd)}
    for at, example in enumerate(clean[1:14] + examples[:3] * 4, 1):
        noisy = example.frame.pixels() + rng.normal(0.5, 1, (*example.frame.size, 1))
        pool[at] = frame_of(f"noisy{at}", noisy.clip(0, 255).astype(np.uint8))
    for frame in pool.values():
        features.read(frame, loop.projection)
    loop.learn(examples[3:9] + clean[14:20])
    loop.score(pool)
    batch = loop.select(pool, Quota(8, random_share=0), History())
    assert 0 in [pick.id for pick in batch[:4]]
    assert sorted((pick.id - 14) % 3 for pick in batch if pick.id >= 14) == [0, 1, 2]


def test_near_duplicates_do_not_use_a_batch_up(features, projection, examples, monkeypatch):
    monkeypatch.setattr("nextlabel_model.loop.SHORTLIST", 1)
    pool, raws = {}, [features.raw(example.frame.pixels()) for example in examples[:3]]
    for id in range(24):
        pool[id] = frame_of(f"again{id}", examples[id // 8].frame.pixels())
        features.add(pool[id].key, raws[id // 8], projection)
    loop = Loop(TASK, features, projection, 0, Strategy.parse("entropy"))
    loop.learn(examples[3:6])
    loop.score(pool)
    assert {pick.id // 8 for pick in loop.select(pool, Quota(3, 0), History())} == {0, 1, 2}


def test_a_copy_is_a_duplicate_and_the_same_panel_with_a_speck_is_not(
    features, projection, examples
):
    pixels = examples[-1].frame.pixels()
    specked = pixels.copy()
    specked[200:203, 100:104] = 0
    same, dimmer, speck = (
        features.read(frame_of(f"copy{index}", copy), projection).grid
        for index, copy in enumerate([pixels, (pixels * 0.95).astype(np.uint8), specked])
    )
    assert near_duplicates(same, dimmer)
    assert not near_duplicates(same, speck)


def test_the_cache_is_small_and_mends_itself(features, projection, examples):
    frame = examples[0].frame
    grid = features.read(frame, projection).grid
    [path] = features.directory.rglob(f"{frame.key}.safetensors")
    assert path.stat().st_size < 100_000
    path.write_bytes(path.read_bytes()[:5000])
    assert features.cached(frame.key, projection) is None
    assert (features.read(frame, projection).grid == grid).all()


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
