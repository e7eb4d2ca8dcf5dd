import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from nextlabel.errors import ConfigError, LabelError
from nextlabel.labelstudio.config import parse_config, split_labels, write_config
from nextlabel_model.tasks.masks import IGNORE, MaskProposal

BRUSH = parse_config(write_config("brush", ["dent", "crack"])).control
IMAGE = '<Image name="i" value="$image"/>'
SQUARE = np.kron([[1, 0], [0, 0]], np.ones((4, 6))).astype(np.uint8)


def entries(mask, classes=("crack", "dent")):
    drawn = {int(index): 0.8 for index in np.unique(mask) if index}
    return BRUSH.write(MaskProposal(mask, drawn), classes)


@given(
    arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=30), elements=st.integers(0, 2))
)
def test_masks_survive_the_round_trip(mask):
    assert (BRUSH.read(entries(mask), mask.shape) == mask).all()


def test_proposals_go_by_name_and_leave_out_labels_that_the_config_lost():
    [entry] = entries(np.array([[1, 2]], np.uint8), classes=("dent", "gone"))
    assert (entry["value"]["brushlabels"], entry["score"]) == (["dent"], 0.8)
    assert BRUSH.read([entry], (1, 2)).tolist() == [[2, 0]]


@pytest.mark.parametrize(("label", "index"), [("Crack", 1), ("rust", IGNORE)])
def test_a_label_in_another_case_counts_and_an_unknown_one_is_not_background(label, index):
    [entry] = entries(SQUARE)
    entry["value"]["brushlabels"] = [label]
    assert (BRUSH.read([entry], SQUARE.shape) == SQUARE * index).all()


def test_a_region_drawn_on_a_scaled_copy_is_scaled_and_on_another_shape_refused():
    assert BRUSH.read(entries(SQUARE), (16, 24)).sum() == 4 * SQUARE.sum()
    with pytest.raises(LabelError, match="drawn on 12 x 8 pixels, but the image has 8 x 12"):
        BRUSH.read(entries(SQUARE), (12, 8))


def test_a_defect_drawn_with_another_tool_does_not_make_the_image_clean():
    note = {"from_name": "n", "to_name": "image", "type": "choices", "value": {"choices": ["day"]}}
    assert not BRUSH.read([note], (4, 4)).any()
    polygon = note | {"type": "polygonlabels", "value": {"polygonlabels": ["crack"], "points": []}}
    with pytest.raises(LabelError, match="drawn as polygonlabels"):
        BRUSH.read([polygon], (4, 4))


@pytest.mark.parametrize("results", ["text", [1], [{"value": []}], {"a": 1}])
def test_malformed_results_are_refused(results):
    with pytest.raises(LabelError):
        BRUSH.read(results, (4, 4))


@given(st.lists(st.text("ab<>&\"' é缝", min_size=1), min_size=1, max_size=5, unique=True))
def test_any_label_stays_text_in_a_config(labels):
    assert parse_config(write_config("brush", labels)).control.tag.labels == tuple(sorted(labels))


def test_labels_as_people_type_them():
    assert split_labels(" crack, deep dent;crack,, ") == ["crack", "deep dent"]


def test_aliases_nested_keys_and_other_controls():
    config = parse_config(
        '<!-- <Image/> --><View><Text name="t" value="$t"/><View><Image name="i" value="$a.b"/>'
        '</View><Choices name="c" toName="i"><Choice value="x"/></Choices>'
        '<BrushLabels name="b" toName="i"><Label value="Crack" alias="裂"/></BrushLabels></View>'
    )
    assert config.control.tag.labels == ("裂",)
    assert config.control.tag.image_url({"a": {"b": "/x.png"}}) == "/x.png"
    assert config.control.tag.image_url({"a": 3}) == ""
    assert config.unserved == ("Choices 'c'",)


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ('<View><Text name="t" value="$t"/></View>', "no Image tag"),
        (f'<View>{IMAGE}<Polygon name="p" toName="i"/></View>', "it has Polygon 'p'"),
        (f'<View>{IMAGE}<BrushLabels name="b" toName="i"/></View>', "1 to 254 Label tags"),
        ("<View>", "not plain XML"),
        ('<!DOCTYPE v [<!ENTITY a "b">]><View>&a;</View>', "not plain XML"),
        pytest.param("<View>" + " " * 2_000_000, "over 2,000,000", id="huge"),
    ],
)
def test_a_config_that_cannot_be_served_says_why(xml, message):
    with pytest.raises(ConfigError, match=message):
        parse_config(xml)


def test_real_users_configs_are_served_or_refused_by_name(real_data):
    served = {}
    for path in sorted((real_data / "label-studio/real/configs").iterdir()):
        try:
            served[path.stem] = parse_config(path.read_text("utf-8")).control.tag.name
        except ConfigError as error:
            assert "no control that nextlabel serves (it has " in str(error)
    assert served == {"four-controls-same-labels": "brush", "smart-only": "tag"}
