"""Configs and exports that real users wrote."""

import json

import numpy as np
import pytest
from PIL import Image, ImageDraw

from nextlabel.labelstudio.config import parse_config
from nextlabel.labelstudio.templates import write_config

CONFIGS = {
    "cats-and-dogs": ("boxes", 2, ["label"], []),
    "conditional-choices": (
        *("classes", 15, ["life_stage", "adult_behavior", "larva_instar"]),
        ["adult_other_details", "larva_other_details", "unknown_details"],
    ),
    "four-controls-same-labels": ("masks", 5, ["brush"], ["click_prompt", "box_prompt", "polygon"]),
    "labels-plus-rectangle": (
        *("boxes", 3, ["annotation_labels", "annotation_bboxes"]),
        ["ocr_transcribed_json"],
    ),
    "non-ascii-aliases": ("boxes", 5, ["label"], []),
    "smart-only": ("masks", 6, ["tag"], ["point", "rect", "choice"]),
    "text-before-image": ("boxes", 13, ["label"], ["transcription"]),
}


@pytest.fixture
def real(real_data):
    return real_data / "label-studio/real"


def config_of(real, name):
    return parse_config((real / f"configs/{name}.xml").read_text("utf-8"))


def annotations(real, name, shape):
    """A control for the export's labels, and each of its results with its image's size."""
    tasks = json.loads((real / f"exports/{name}.json").read_bytes())
    results = [annotation["result"] for task in tasks for annotation in task["annotations"]]
    labels = {e["value"][e["type"]][0] for result in results for e in result}
    sizes = [(r[0]["original_height"], r[0]["original_width"]) if r else (9, 9) for r in results]
    control = parse_config(write_config(shape, sorted(labels))).control
    return control, zip(results, sizes, strict=True)


def label_of(entry):
    return entry["value"][entry["type"]][0]


def test_every_config_is_served_and_its_other_controls_are_named(real):
    found = {}
    for path in (real / "configs").iterdir():
        config = config_of(real, path.stem)
        names = (
            [text.split("'")[1] for text in texts] for texts in (config.served, config.unserved)
        )
        found[path.stem] = (config.control.task.name, len(config.control.task.classes), *names)
    assert found == CONFIGS
    assert "向日葵" in config_of(real, "non-ascii-aliases").control.task.classes
    assert config_of(real, "labels-plus-rectangle").control.picture.data_key == "image_url"


def test_only_the_choices_that_would_be_shown_are_proposed(real):
    control = config_of(real, "conditional-choices").control
    chosen = {"life_stage: Larva", "larva_instar: Other", "adult_behavior: Flying"}
    proposal = np.float32([name in chosen for name in control.task.classes])
    entries = control.write(proposal, control.task.classes)
    assert {e["from_name"] for e in entries} == {"life_stage", "larva_instar"}


def test_boxes_are_read_under_a_config_that_spells_their_labels_in_another_case(real):
    control = config_of(real, "cats-and-dogs").control
    for [entry], size in annotations(real, "cats-and-dogs", "box")[1]:
        truth, value = control.read([entry], size), entry["value"]
        assert control.task.classes[truth.channel[0] - 1] == label_of(entry).lower()
        percent = np.append(truth.xyxy[0, :2], truth.sides[0]) * 100 / (size[::-1] * 2)
        assert percent == pytest.approx([value[k] for k in ("x", "y", "width", "height")], abs=0.01)


def test_rotated_boxes_lie_where_the_same_pages_polygons_do(real):
    def by_id(name):
        control, read = annotations(real, name, "box")
        boxes = {}
        for result, size in read:
            truth = control.read(result, size)
            inside = [entry for entry in result if entry["value"].get("x", 0) < 100]
            assert truth.channel.all()
            boxes |= {e["id"][:10]: box for e, box in zip(inside, truth.xyxy, strict=True)}
        return boxes

    boxes, polygons = by_id("rotated-boxes"), by_id("polygons")
    shared = boxes.keys() & polygons.keys()
    assert len(boxes) > 100 and len(shared) > 5
    assert np.median([np.abs(boxes[id] - polygons[id]).max() for id in shared]) < 3


def test_polygons_agree_with_another_rasteriser(real):
    control, read = annotations(real, "polygons", "polygon")
    for result, size in read:
        truth, drawn = control.read(result, size), Image.new("1", size[::-1])
        for entry in result:
            points = np.array(entry["value"]["points"]) * size[::-1] / 100
            ImageDraw.Draw(drawn).polygon(points.tolist(), fill=1)
        assert ((truth > 0) != np.asarray(drawn)).sum() < 0.03 * np.count_nonzero(truth)
        present = {control.task.classes[at - 1] for at in control.task.present(truth)}
        assert present == set(map(label_of, result))


def test_brush_regions_on_large_pages_are_read_and_written_back(real):
    control, read = annotations(real, "brush", "brush")
    for result, size in read:
        truth, task = control.read(result, size), control.task
        assert {task.classes[at - 1] for at in task.present(truth)} == set(map(label_of, result))
        assert (control.read(control.write(task.certain(truth), task.classes), size) == truth).all()
