import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from nextlabel_model.tasks.masks import IGNORE, Masks
from nextlabel_model.tasks.tallies import best_thresholds, overlaps
from nextlabel_model.tiling import cut_tiles

TASK = Masks(("a", "b"))
shapes = array_shapes(min_dims=2, max_dims=2, max_side=24)
truths = arrays(np.uint8, shapes, elements=st.sampled_from([0, 1, 2, IGNORE]))


@given(truths, shapes)
def test_a_target_of_any_size_keeps_every_class(truth, size):
    target = TASK.target(truth, size)
    assert target.shape == (3, *size)
    assert target.min() >= 0 and target.sum(0).max() <= 1 + 1e-5
    assert {index for index in (1, 2) if target[index].any()} == TASK.present(truth)


@given(truths)
def test_a_perfect_answer_decodes_to_the_truth(truth):
    output = TASK.output(TASK.target(truth, truth.shape), truth.shape)
    assert (TASK.propose(output, [0.5, 0.5]).mask == np.where(truth == IGNORE, 0, truth)).all()
    assert TASK.score(TASK.tally(output, truth), [0.5, 0.5]) == bool(TASK.present(truth))


def test_ten_pixels_in_a_large_image_fill_a_cell():
    truth = np.zeros((2000, 3000), np.uint8)
    truth[700, 1000:1010] = 2
    assert TASK.target(truth, (80, 120))[2].max() == 1


def test_the_score_is_iou_over_all_pixels_without_the_ignored():
    truth = np.uint8([[1, 1, 0, IGNORE, 2]])
    output = np.uint8([[[1, 1, 1, 1, 2]], [[128, 127, 200, 200, 200]]])
    assert TASK.score(TASK.tally(output, truth), [0.5, 0.5]) == pytest.approx((1 / 3 + 1) / 2)


def test_calibration_finds_the_level_that_separates():
    output, truth = np.uint8([[[1, 1, 1, 1]], [[30, 50, 100, 110]]]), np.uint8([[0, 0, 1, 1]])
    thresholds = best_thresholds(overlaps(TASK.tally(output, truth)), np.array([9, 0]), 0.5)
    assert (TASK.propose(output, thresholds).mask == truth).all()
    assert thresholds[1] == 0.5


def test_ignored_pixels_give_no_gradient():
    logits = torch.zeros(1, 3, 3, requires_grad=True)
    target = torch.from_numpy(TASK.target(np.uint8([[0, 1, IGNORE]]), (1, 3)))
    TASK.loss(logits, target.flatten(1)[None]).backward()
    assert logits.grad.abs().sum((0, 1)).bool().tolist() == [True, True, False]


@given(st.integers(1, 70), st.integers(1, 70), st.integers(4, 40))
def test_tiles_give_what_the_whole_image_would(height, width, side):
    def spread(pixels):
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(pixels, 2), (5, 5))
        return np.stack([pixels, windows.max((2, 3))])

    pixels = np.random.default_rng(0).integers(0, 255, (height, width), np.uint8)
    parts = [(tile, spread(pixels[tile.seen])) for tile in cut_tiles((height, width), side, 2)]
    assert max(max(part.shape) for _, part in parts) <= side + 4
    assert (TASK.join(parts, (height, width)) == spread(pixels)).all()


def test_a_window_of_a_very_long_scan_is_exact():
    truth = np.zeros((40_000, 8), np.uint8)
    truth[39_001, 2] = 1
    mirrored = TASK.warp(truth, np.array([[-1.0, 0, 8], [0, 1, -39_000]]), (4, 10))
    assert np.argwhere(mirrored == 1).tolist() == [[1, 5]]
    assert (mirrored[:, 8:] == IGNORE).all()
