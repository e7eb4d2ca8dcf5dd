"""On the best device at hand. It needs only `nextlabel_model`:

PYTHONPATH=model pytest --noconftest tests/device
"""

from itertools import islice

import numpy as np
import pytest
import torch

from nextlabel_model.device import Device, choose_device
from nextlabel_model.errors import TrainingError
from nextlabel_model.frames import Example, Frame
from nextlabel_model.learners.features import Features
from nextlabel_model.learners.finetuned import Finetuned, Recipe
from nextlabel_model.learners.networks import Network
from nextlabel_model.prefetch import ahead
from nextlabel_model.tasks.masks import Masks

TASK, DEVICE = Masks(("square",)), choose_device()
needs_cuda = pytest.mark.skipif(DEVICE.place.type != "cuda", reason="there is no CUDA device")


def example(seed):
    rng, truth = np.random.default_rng(seed), np.zeros((64, 64), np.uint8)
    top, left = rng.integers(0, 44, 2)
    truth[top : top + 20, left : left + 20] = 1
    pixels = rng.integers(100, 130, (64, 64, 3), np.uint8) + 100 * truth[..., None]
    frame = Frame(str(seed), truth.shape, lambda: pixels)
    return Example(frame, lambda: truth, str(seed), frozenset({1}), 1)


def fit(recipe):
    return Finetuned.fit(TASK, list(map(example, range(12))), recipe, Features(None, DEVICE), 0)


def overlap(model, unseen):
    return TASK.score(TASK.tally(model.predict(unseen.frame), unseen.truth()), [0.5])


def cap(monkeypatch, most):
    """A device that holds so many pixels. Returns the shapes of the batches that it has run."""
    forward, shapes = Network.forward, []

    def capped(network, batch):
        if batch[:, 0].numel() > most:
            raise torch.OutOfMemoryError
        shapes.append(tuple(batch.shape))
        return forward(network, batch)

    monkeypatch.setattr(Network, "forward", capped)
    return shapes


def test_loading_ahead_keeps_the_order_and_its_bound():
    loaded = []
    assert list(islice(ahead(lambda n: loaded.append(n) or n, range(99), 3), 5)) == [0, 1, 2, 3, 4]
    assert len(loaded) <= 8
    assert [list(ahead(str, range(2), depth)) for depth in (0, 1, 5)] == [["0", "1"]] * 3


def test_with_loader_threads_and_too_little_memory_it_still_learns(monkeypatch):
    monkeypatch.setattr(Device, "loaders", 3)
    shapes = cap(monkeypatch, 9 * 64**2)
    model = fit(Recipe(steps=40))
    assert {shape[0] for shape in shapes[1:]} == {8}
    assert overlap(model, example(99)) > 0.5
    small = example(99)
    pixels, truth = np.tile(small.frame.pixels(), (5, 5, 1)), np.tile(small.truth(), (5, 5))
    large = Example(Frame("", truth.shape, lambda: pixels), lambda: truth, "", small.present, 1)
    assert overlap(model, large) > 0.4


def test_a_device_that_holds_nothing_is_named(monkeypatch):
    cap(monkeypatch, 128 * 160)
    monkeypatch.setattr("nextlabel_model.learners.finetuned.SMALLEST_BATCH", 6)
    with pytest.raises(TrainingError, match="runs out of memory"):
        fit(Recipe(steps=1))


@needs_cuda
def test_a_gpu_that_is_nearly_full_shrinks_the_batch():
    total = torch.cuda.get_device_properties(DEVICE.place).total_memory
    torch.cuda.set_per_process_memory_fraction(2**30 / total, DEVICE.place)
    try:
        assert overlap(fit(Recipe(steps=60, batch_pixels=2048 * 64**2)), example(99)) > 0.7
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0, DEVICE.place)


@needs_cuda
def test_a_gpu_learns_by_its_own_recipe_and_reads_what_a_cpu_does():
    assert overlap(fit(Recipe.choose(DEVICE, steps=100)), example(99)) > 0.7
    ours, plain = Features(None, DEVICE), Features(None, choose_device("cpu", half=False))
    projection, frame = plain.fit_projection(example(n).frame for n in range(4)), example(9).frame
    assert (
        np.mean((ours.read(frame, projection).grid - plain.read(frame, projection).grid) ** 2) < 0.1
    )
