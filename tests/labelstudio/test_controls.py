"""Each shape, to Label Studio's form and back."""

import json
import tracemalloc

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from test_configs import tag, view

from nextlabel.errors import LabelError
from nextlabel.labelstudio.config import parse_config
from nextlabel.labelstudio.control import mark_unasked
from nextlabel.labelstudio.rle import mask_to_rle
from nextlabel_model.tasks.boxes import Detections
from nextlabel_model.tasks.classes import UNKNOWN
from nextlabel_model.tasks.masks import IGNORE, MaskProposal

CLASSES = ("crack", "dent")
SQUARE = np.kron([[1, 0], [0, 0]], np.ones((4, 6))).astype(np.uint8)


def control(tool, separate=False):
    tags = [tag(tool, "t"), tag("Labels", "l", *CLASSES)]
    return parse_config(view(*tags if separate else [tag(f"{tool}Labels", "t", *CLASSES)])).control


BRUSH, POLYGON, BOX = map(control, ("Brush", "Polygon", "Rectangle"))
PAGE = parse_config(
    view(
        tag("Choices", "kind", "bad", "good"),
        '<View visibleWhen="choice-selected" whenTagName="kind" whenChoiceValue="bad">',
        tag("Choices", "why", "dent", "rust", more='choice="multiple"'),
        tag(
            "Choices",
            "worst",
            "deep",
            "mild",
            more='visibleWhen="choice-selected" whenTagName="why"',
        ),
        "</View>",
    )
).control


def written(control, truth, classes=None):
    entries = control.write(control.task.certain(truth), classes or control.task.classes)
    return json.loads(json.dumps(entries, allow_nan=False))


def entry(kind, label="crack", **value):
    return {"from_name": "other", "to_name": "i", "type": kind, "value": {kind: [label], **value}}


@given(
    arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=30), elements=st.integers(0, 2)),
    st.booleans(),
)
def test_masks_survive_the_round_trip(mask, separate):
    brush = control("Brush", separate)
    assert (brush.read(written(brush, mask), mask.shape) == mask).all()


@given(st.integers(0, 10_000), st.booleans())
def test_polygons_survive_the_round_trip_with_few_points(seed, separate):
    rng, mask, polygon = (
        np.random.default_rng(seed),
        np.zeros((150, 400), np.uint8),
        control("Polygon", separate),
    )
    for place in range(3):
        centre = (70 + 130 * place, int(rng.integers(20, 130)))
        axes = rng.integers(8, 60, 2).tolist()
        cv2.ellipse(mask, centre, axes, rng.uniform(0, 180), 0, 360, int(rng.integers(1, 3)), -1)
    entries = written(polygon, mask)
    assert len({e["id"] for e in entries}) == 3
    assert all(3 <= len(e["value"]["points"]) <= 24 for e in entries)
    assert min(np.min(e["value"]["points"]) for e in entries) >= 0
    assert (polygon.read(entries, mask.shape) != mask).sum() < 0.08 * np.count_nonzero(mask)


boxes = st.tuples(st.floats(-9, 300), st.floats(-9, 90), st.floats(1, 400), st.floats(1, 400))


@given(st.lists(st.tuples(boxes, st.integers(1, 2)), max_size=6, unique=True), st.booleans())
def test_boxes_survive_the_round_trip(drawn, separate):
    box = control("Rectangle", separate)
    truth = Detections.of([([x, y, x + w, y + h], c) for (x, y, w, h), c in drawn], (99, 333))
    truth = truth[(truth.sides > 0.01).all(1)]
    entries = written(box, truth)
    assert all(0 <= e["value"][k] <= 100 for e in entries for k in ("x", "y", "width", "height"))
    again = box.read(entries, truth.size)
    assert again.channel.tolist() == truth.channel.tolist()
    assert again.xyxy == pytest.approx(truth.xyxy, abs=0.001)


@given(st.booleans(), st.booleans(), st.booleans(), st.booleans())
def test_choices_survive_the_round_trip_where_they_are_shown(bad, dent, rust, deep):
    truth = np.uint8([bad, not bad, dent, rust, deep, not deep])
    entries = written(PAGE, truth)
    shown = 2 + 2 * bad + 2 * (bad and (dent or rust))
    assert PAGE.read(entries, (1, 1)).tolist() == [*truth[:shown], *[UNKNOWN] * (6 - shown)]
    assert bad or [e["from_name"] for e in entries] == ["kind"]


def test_an_empty_answer_to_a_single_choice_teaches_nothing():
    assert (PAGE.read([], (1, 1)) == UNKNOWN).all()


@pytest.mark.parametrize("drawing", [BRUSH, POLYGON])
def test_each_object_is_a_region_with_its_own_confidence_and_specks_are_left_out(drawing):
    mask, level = np.zeros((2, 60, 90), np.uint8)
    for window, sure in [(np.s_[:20, :20], 204), (np.s_[40:, 40:], 153), (np.s_[3, 80], 140)]:
        mask[window], level[window] = 1, sure
    assert [e["score"] for e in drawing.write(MaskProposal(mask, level), CLASSES)] == [0.6, 0.8]


def test_a_hairline_and_an_island_make_polygons_that_are_read_back():
    mask = np.zeros((60, 90), np.uint8)
    mask[5, 10:80], mask[20:50, 20:70], mask[30:40, 30:40] = 1, 2, 1
    assert (POLYGON.read(written(POLYGON, mask)[::-1], mask.shape) == mask).all()


def test_a_ring_and_a_winding_crack_are_cut_into_faithful_polygons():
    ring, wave = np.zeros((2, 300, 1500), np.uint8)
    cv2.circle(ring, (150, 150), 100, 1, 3)
    x = np.arange(1500)
    cv2.polylines(wave, [np.int32([x, 150 + 60 * np.sin(x / 20)]).T], False, 1, 3)
    for mask in (ring, wave):
        entries = written(POLYGON, mask)
        again = POLYGON.read(entries, mask.shape)
        assert (again & mask).sum() > 0.65 * (again | mask).sum()
        assert 1 < len(entries) <= 16 and max(len(e["value"]["points"]) for e in entries) <= 40


def test_a_box_on_a_part_or_beside_a_neighbour_is_an_object():
    part = entry("polygonlabels", "dent", points=[[0, 0], [100, 0], [100, 100], [0, 100]])
    neighbour = entry("polygonlabels", points=[[0, 0], [12, 0], [12, 12], [0, 12]])
    box = entry("rectanglelabels", x=10, y=10, width=50, height=50)
    assert (POLYGON.read([box, part, neighbour], (100, 100)) == 1).sum() == 2500 + 144 - 4


def test_an_annotation_says_nothing_about_what_it_was_not_asked():
    old = [{"from_name": "kind", "to_name": "i", "type": "choices", "value": {"choices": ["bad"]}}]
    assert PAGE.read(old, (1, 1))[2] == 0
    assert PAGE.read(mark_unasked(old, PAGE.topics), (1, 1)).tolist() == [1, 0, *[UNKNOWN] * 4]
    with pytest.raises(LabelError, match="older than the config's drawing tool"):
        BOX.read(mark_unasked(old, BOX.topics), (9, 9))


def test_two_hundred_masks_on_one_image_cost_the_memory_of_a_few():
    size, square = (1500, 2000), np.ones((30, 30), np.bool_)
    corners = [(70 * (at // 10), 150 * (at % 10)) for at in range(200)]
    entries = [entry("brushlabels", rle=mask_to_rle(square, size, corner)) for corner in corners]
    tracemalloc.start()
    truth = BRUSH.read(entries, size)
    again = BRUSH.write(BRUSH.task.certain(truth), CLASSES)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert truth.sum() == 200 * square.size
    assert len(again) == 41 and (BRUSH.read(again, size) == truth).all()
    assert peak < 12 * truth.size


def test_proposals_go_by_name_and_leave_out_labels_that_the_config_lost():
    mask = np.array([[1, 2]], np.uint8)
    [only] = written(BRUSH, mask, classes=("dent", "gone"))
    assert BRUSH.read([only], (1, 2)).tolist() == [[2, 0]]


@pytest.mark.parametrize(("label", "index"), [("Crack", 1), ("rust", IGNORE)])
def test_a_label_in_another_case_counts_and_an_unknown_one_is_not_background(label, index):
    [only] = written(BRUSH, SQUARE)
    only["value"]["brushlabels"] = [label]
    assert (BRUSH.read([only], SQUARE.shape) == SQUARE * index).all()


@pytest.mark.parametrize("drawing", [BRUSH, POLYGON])
def test_a_region_drawn_on_a_scaled_copy_is_scaled_and_on_a_turned_one_refused(drawing):
    assert drawing.read(written(drawing, SQUARE), (16, 24)).sum() == 4 * SQUARE.sum()
    with pytest.raises(LabelError, match="drawn on 12 x 8 pixels, but the image has 8 x 12"):
        drawing.read(written(drawing, SQUARE), (12, 8))


@pytest.mark.parametrize("view_turned", [0, 90, 180])
def test_a_box_turns_clockwise_about_its_corner_and_a_turned_view_changes_nothing(view_turned):
    turned = entry("rectanglelabels", x=50, y=10, width=20, height=10, rotation=90)
    truth = BOX.read([turned | {"image_rotation": view_turned}], (100, 200))
    assert truth.xyxy.round().tolist() == [[90, 10, 100, 50]]


def test_every_tool_that_shares_a_label_is_read():
    triangle = entry("polygonlabels", points=[[10, 10], [30, 10], [10, 30]])
    around = entry("rectanglelabels", x=9, y=9, width=22, height=22)
    alone = entry("rectanglelabels", "dent", x=60, y=60, width=10, height=10)
    oval = entry("ellipselabels", "dent", x=80, y=20, radiusX=10, radiusY=5)
    others = [entry("keypointlabels", x=12, y=12, width=1), entry("polygonlabels", "tree")]
    results = [triangle, around, alone, oval, *others, entry("choices", x=1, y=1, height=1)]
    mask = BRUSH.read(results, (100, 100))
    assert [(mask == 1).sum(), (mask == 2).sum()] == pytest.approx([200, 100 + 157], rel=0.1)
    found = BOX.read(results, (100, 100)).xyxy.round().tolist()
    assert found == [[9, 9, 31, 31], [60, 60, 70, 70], [70, 15, 90, 25]]
    assert BOX.read(written(BRUSH, SQUARE), SQUARE.shape).xyxy.tolist() == [[0, 0, 6, 4]]


@pytest.mark.parametrize("drawing", [BRUSH, BOX])
@pytest.mark.parametrize(
    ("results", "message"),
    [
        *((results, "not a list of regions") for results in ("text", [1], [{"value": []}])),
        ([entry("keypointlabels", x=5, y=5)], "key point marks an object"),
        ([entry("bitmasklabels", imageDataURL="")], "drawn as bitmasklabels"),
        ([entry("polygonlabels", points=[])], "place is missing"),
        ([entry("rectanglelabels", x=None, y=0, width=1, height=1)], "place is missing"),
        ([entry("rectanglelabels", x=1e30, y=0, width=1, height=1)], "not in percent"),
    ],
)
def test_an_object_that_cannot_be_read_does_not_make_the_image_clean(drawing, results, message):
    with pytest.raises(LabelError, match=message):
        drawing.read(results, (40, 40))
