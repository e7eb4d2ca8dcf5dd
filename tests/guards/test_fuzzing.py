"""Whatever our readers are given, they read it or say why not. `EXAMPLES=20000` looks harder."""

import copy
import io
import json
import os
import zipfile
from contextlib import suppress
from datetime import UTC, datetime
from xml.sax.saxutils import quoteattr

import numpy as np
import openpyxl
import pytest
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st

from nextlabel.errors import ConfigError, LabelError, NextlabelError
from nextlabel.jobs.board import Board
from nextlabel.labelstudio.config import parse_config, with_mark
from nextlabel.labelstudio.files import file_path
from nextlabel.labelstudio.marks import MARKS, ticked
from nextlabel.labelstudio.rle import mask_to_rle
from nextlabel.labelstudio.templates import SHAPES, write_config
from nextlabel.project import Project
from nextlabel.scrap.log import Reading, read_log
from nextlabel.server.app import create_app
from nextlabel.settings import Settings
from nextlabel.store.labels import class_digests
from nextlabel_model.errors import DatasetError

fuzz = settings(max_examples=int(os.environ.get("EXAMPLES", 100)))
ODD = [0, -1, 1e-9, 10**30, 10**400, "", "a", "1", "\ud800", "\0", [], {}, [[]], [[1]], [[1, 1]]]
values = st.recursive(
    st.sampled_from([None, True, *ODD]) | st.floats() | st.integers(-200, 2000),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("xy"), inner),
    max_leaves=4,
)


@st.composite
def spoilt(draw, whole):
    """With a few parts, at any depth, replaced or left out."""
    whole = copy.deepcopy(whole)
    for _ in range(draw(st.integers(1, 3))):
        holder, key, part = None, None, whole
        while (
            isinstance(part, dict | list) and part and (holder is None or draw(st.integers(0, 4)))
        ):
            keys = list(part) if isinstance(part, dict) else range(len(part))
            holder, key = part, draw(st.sampled_from(keys))
            part = holder[key]
        if holder is not None and draw(st.integers(0, 3)):
            holder[key] = copy.deepcopy(draw(values))
        elif holder is not None:
            del holder[key]
    return whole


TAGS = "View Image Labels Label Choices Choice Brush BrushLabels Polygon RectangleLabels TextArea"
NAMES = "name toName value alias choice smart perRegion visibleWhen whenTagName whenChoiceValue"
WORDS = ["", " ", "image", "$image", "$", "a", "b", "a,b", "true", "multiple", "choice-selected"]
WORDS += ["review", "unusable", "approved", "rejected", "a: b", ">", "\u00df"]


def element(name, attributes, children):
    written = "".join(f" {key}={quoteattr(value)}" for key, value in attributes.items())
    return f"<{name}{written}>{''.join(children)}</{name}>"


def elements(children):
    attributes = st.dictionaries(st.sampled_from(NAMES.split()), st.sampled_from(WORDS), max_size=3)
    aimed = attributes.map(lambda own: {"toName": "image", "name": "a"} | own)
    return st.builds(element, st.sampled_from(TAGS.split()), attributes | aimed, children)


options = st.sampled_from([f'<{tag} value="{v}"/>' for tag in ("Label", "Choice") for v in "ab "])
trees = st.recursive(options, lambda inner: elements(st.lists(inner, max_size=3)), max_leaves=8)


@fuzz
@given(st.lists(trees, max_size=4), st.integers(0, 2000), st.text('<>&"/ ?!-', max_size=2))
def test_configs(parts, place, stray):
    xml = element("View", {}, ['<Image name="image" value="$image"/>', *parts])
    xml = xml[:place] + stray + xml[place:] if place < len(xml) else xml
    with suppress(ConfigError):
        control = parse_config(xml).control
        truth = control.read([], (8, 8))
        assert isinstance(control.write(control.task.certain(truth), control.task.classes), list)
        assert all(name in parse_config(with_mark(xml, name)).marks for name in MARKS)


def entry(kind, **value):
    sizes = {"original_width": 12, "original_height": 8, "image_rotation": 0}
    named = {"id": "x", "from_name": "label", "to_name": "image", "type": kind}
    return named | sizes | {"value": value | {kind: ["a"]}}


ENTRIES = [
    entry("brushlabels", format="rle", rle=mask_to_rle(np.eye(8, 12, dtype=bool))),
    entry("polygonlabels", points=[[1, 1], [50, 5], [30, 80]]),
    entry("rectanglelabels", x=5, y=5, width=40, height=40, rotation=10),
    entry("ellipselabels", x=50, y=50, radiusX=20, radiusY=10),
    entry("keypointlabels", x=20, y=20, width=1),
    entry("choices"),
]


@fuzz
@given(
    st.sampled_from(list(SHAPES)), st.lists(st.sampled_from(ENTRIES), max_size=3).flatmap(spoilt)
)
def test_results(shape, results):
    control = parse_config(write_config(shape, ["a", "b"])).control
    with suppress(LabelError):
        ticked({"result": results}, "label")
        assert set(class_digests(control.task, control.read(results, (8, 12)))) <= {
            *control.task.classes
        }


@fuzz
@given(st.lists(st.sampled_from(["http://", "/data/upload/", "?d=", "%", "[", "\ud800", "@", ":"])))
def test_addresses(pieces):
    assert isinstance(file_path("".join(pieces)), str)


CONFIG = write_config("brush", ["a"])
BODIES = {
    "/setup": {"project": "3.1000", "schema": CONFIG},
    "/predict": {"project": "3.1000", "label_config": CONFIG, "tasks": [{"id": 1, "data": {}}]},
    "/webhook": {"action": "TASKS_CREATED", "project": {"id": 3}},
    "/train": {"project": "3.1000"},
    "/versions": {"project": "3.1000"},
    "/line/3/cameras": {"camera": "a", "version": "v1", "frames": 1, "dropped": 0},
}


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    given = Settings(
        data_dir=folder, label_studio_url="http://studio.test", label_studio_api_key="k"
    )
    Project(given, "3.1000").db.set_note("wiring", {"title": "nextlabel"})
    return TestClient(create_app(given, Board(f"unix://{folder}/none")), "http://localhost")


@fuzz
@given(st.sampled_from(list(BODIES)).flatmap(lambda r: st.tuples(st.just(r), spoilt(BODIES[r]))))
def test_requests(http, call):
    route, body = call
    sent = {"content": json.dumps(body), "headers": {"Content-Type": "application/json"}}
    assert http.post(route, **sent).status_code in (200, 400, 422)
    assert http.get("/dashboard/3").status_code == 200


def workbook():
    book = openpyxl.Workbook()
    book.active.append(["file", "time", "note"])
    book.active.append(["a.png", datetime(2027, 3, 14, 9), 1.5])
    book.save(file := io.BytesIO())
    with zipfile.ZipFile(file) as packed:
        return {name: packed.read(name) for name in packed.namelist()}


PARTS = workbook()
edits = st.tuples(st.floats(0, 1), st.integers(0, 9), st.sampled_from([b"", b"9" * 12, b"-", b"<"]))


def edited(data, place, length, new):
    return data[: (at := int(place * len(data)))] + new + data[at + length :]


@fuzz
@given(st.sampled_from([None, *PARTS, *["xl/worksheets/sheet1.xml"] * 9]), edits)
def test_workbooks(tmp_path_factory, part, edit):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as packed:
        for name, data in PARTS.items():
            packed.writestr(name, edited(data, *edit) if name == part else data)
    path = tmp_path_factory.getbasetemp() / "fuzzed.xlsx"
    path.write_bytes(file.getvalue() if part else edited(file.getvalue(), *edit))
    with suppress(NextlabelError, DatasetError):
        assert read_log(path, Reading(zone=UTC))
