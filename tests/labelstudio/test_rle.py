import json
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from nextlabel.errors import LabelError
from nextlabel.labelstudio.rle import mask_to_rle, rle_to_mask

masks = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=40))


@given(masks)
def test_a_mask_survives_the_round_trip(mask):
    assert (rle_to_mask(mask_to_rle(mask), mask.shape) == mask).all()


@pytest.mark.parametrize("fill", [False, True])
def test_runs_longer_than_a_length_field(fill):
    mask = np.full((300, 700), fill)
    mask[250, 3] = not fill
    assert (rle_to_mask(mask_to_rle(mask), mask.shape) == mask).all()


@given(masks, st.data())
def test_damage_gives_a_mask_or_a_label_error(mask, data):
    rle = mask_to_rle(mask)
    rle[data.draw(st.integers(0, len(rle) - 1))] = data.draw(st.integers(-1, 256))
    try:
        assert (
            rle_to_mask(rle[: data.draw(st.integers(0, len(rle)))], mask.shape).shape == mask.shape
        )
    except LabelError as error:
        assert "cannot be decoded" in str(error)


@pytest.mark.parametrize("rle", [None, 10**12, "abc", [1.5], [[1]], [], [255] * 20])
def test_what_is_no_rle_is_refused(rle):
    with pytest.raises(LabelError):
        rle_to_mask(rle, (2, 2))


SDK = """
import json, sys, numpy as np
from label_studio_sdk.converter.brush import decode_rle, encode_rle
job = json.load(sys.stdin)
alphas = [np.packbits(decode_rle(rle)[3::4] > 127).tolist() for rle in job["decode"]]
json.dump([alphas, [encode_rle(np.array(rgba)) for rgba in job["encode"]]], sys.stdout)
"""


def sdk(program, decode=(), encode=()):
    job = json.dumps({"decode": decode, "encode": encode})
    python = program.with_name("python")
    return json.loads(subprocess.check_output([python, "-c", SDK], input=job, text=True))


def test_both_directions_agree_with_label_studios_own_converter(label_studio_program):
    rng = np.random.default_rng(0)
    mask = rng.random((200, 150)) < 0.02
    mask[20:150] = True
    soft = np.repeat(rng.integers(0, 256, (30, 5, 4)), 4, axis=1)
    [alpha], [rle] = sdk(label_studio_program, [mask_to_rle(mask)], [soft.ravel().tolist()])
    assert alpha == np.packbits(mask).tolist()
    assert (rle_to_mask(rle, (30, 20)) == (soft[..., 3] > 127)).all()


def test_regions_from_real_users_editors(real_data, label_studio_program):
    tasks = json.loads((real_data / "label-studio/real/exports/brush.json").read_bytes())
    entries = [entry for task in tasks for entry in task["annotations"][0]["result"]][:3]
    alphas, _ = sdk(label_studio_program, [entry["value"]["rle"] for entry in entries])
    for entry, alpha in zip(entries, alphas, strict=True):
        mask = rle_to_mask(
            entry["value"]["rle"], (entry["original_height"], entry["original_width"])
        )
        assert mask.any()
        assert np.packbits(mask).tolist() == alpha
