"""Which controls of a labelling config are served."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextlabel.errors import ConfigError
from nextlabel.labelstudio.config import parse_config
from nextlabel.labelstudio.control import signature
from nextlabel.labelstudio.templates import SHAPES, split_labels, write_config

IMAGE = '<Image name="i" value="$image"/>'


def tag(kind, name, *labels, more=""):
    child = "Choice" if kind == "Choices" else "Label"
    options = "".join(f'<{child} value="{label}"/>' for label in labels)
    return f'<{kind} name="{name}" toName="i" {more}>{options}</{kind}>'


def view(*tags):
    return f"<View>{IMAGE}{''.join(tags)}</View>"


@given(
    st.sampled_from(list(SHAPES)),
    st.lists(st.text("ab<>&\"' é缝", min_size=1), min_size=1, max_size=5, unique=True),
)
def test_any_label_stays_text_and_their_order_does_not_matter(shape, labels):
    control = parse_config(write_config(shape, labels)).control
    assert [name.removeprefix("label: ") for name in control.task.classes] == sorted(labels)
    assert signature(control) == signature(parse_config(write_config(shape, labels[::-1])).control)


def test_labels_as_people_type_them():
    assert split_labels(" crack, deep dent;crack,, ") == ["crack", "deep dent"]


def test_aliases_nested_keys_and_other_tags():
    config = parse_config(
        '<!-- <Image/> --><View><Text name="t" value="$t"/><View><Image name="i" value="$a.b"/>'
        '</View><BrushLabels name="b" toname="i"><Label value="Crack" alias="裂"/>'
        "</BrushLabels></View>"
    )
    assert config.control.task.classes == ("裂",)
    assert config.control.picture.url({"a": {"b": "/x.png"}}) == "/x.png"
    assert config.control.picture.url({"a": 3}) == ""


@pytest.mark.parametrize(
    ("tags", "task", "served", "unserved"),
    [
        ([tag("Labels", "l", "a"), tag("Brush", "b")], "masks", "lb", {}),
        (
            [tag("Labels", "l", "a"), tag("Labels", "s", "severe"), tag("Rectangle", "r")],
            *("boxes", "lr", {"s": "one label"}),
        ),
        (
            [
                tag("Choices", "c", "x"),
                tag("Choices", "d", "x", more='visibleWhen="choice-selected" whenTagName="e"'),
                tag("Choices", "e", "$a"),
            ],
            *("classes", "c", {"d": "only after", "e": "each task"}),
        ),
        ([tag("BrushLabels", "b", "a"), tag("PolygonLabels", "p", "z")], "masks", "bp", {}),
        ([tag("RectangleLabels", "r", "a"), tag("RectangleLabels", "s", "b")], "boxes", "rs", {}),
        (
            [tag("RectangleLabels", "r", "a", more='smart="true"'), tag("PolygonLabels", "p", "a")],
            *("masks", "p", {"r": "is learned from"}),
        ),
        (
            [tag("Choices", "c", "x"), tag("RectangleLabels", "r", "a"), tag("Rating", "n")],
            *("boxes", "r", {"c": "one model", "n": "does not predict"}),
        ),
        (
            [
                tag("Choices", "c", "x", "y"),
                tag("Choices", "d", "x", more='perRegion="true"'),
                tag("KeyPointLabels", "k", "a"),
                tag("Choices", "e", more='value="$options"'),
                tag("Choices", "f", "x").replace('"i"', '"text"'),
            ],
            "classes",
            "c",
            {"d": "each region", "k": "does not predict", "e": "each task", "f": "toName"},
        ),
    ],
)
def test_each_control_of_a_mixed_project_is_served_or_named(tags, task, served, unserved):
    config = parse_config(view(*tags))
    assert config.control.task.name == task
    assert [title[-2] for title in config.served] == list(served)
    for text, (name, reason) in zip(config.unserved, unserved.items(), strict=True):
        assert f"'{name}'" in text and reason in text


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ('<View><Text name="t" value="$t"/></View>', "no Image tag"),
        (view(tag("Polygon", "p")), "Polygon 'p': no labels"),
        (view(tag("BrushLabels", "b")), "at least one label"),
        pytest.param(view(tag("BrushLabels", "b", *range(255))), "Keep to 254", id="many"),
        ("<View>", "not plain XML"),
        ('<!DOCTYPE v [<!ENTITY a "b">]><View>&a;</View>', "not plain XML"),
        pytest.param("<View>" + " " * 2_000_000, "over 2,000,000", id="huge"),
        pytest.param(view("<View>" * 5000, "</View>" * 5000), "over 200 tags deep", id="deep"),
    ],
)
def test_a_config_that_cannot_be_served_says_why(xml, message):
    with pytest.raises(ConfigError, match=message):
        parse_config(xml)
