"""Dataset folders, as people really save them."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from nextlabel_model.datasets.folder import Dataset, describe_dataset
from nextlabel_model.datasets.text import csv_bytes
from nextlabel_model.errors import DatasetError


@pytest.fixture
def root(tmp_path, toys):
    """Two images, and no labels as yet."""
    (tmp_path / "images").mkdir()
    for name in ("00.jpg", "01.jpg"):
        shutil.copyfile(toys["masks"].image_path(name), tmp_path / "images" / name)
    (tmp_path / "images" / "._00.jpg").write_bytes(b"what macOS leaves")
    return tmp_path


def classes_of(dataset):
    examples = map(dataset.example, dataset.pool)
    return [[dataset.task.classes[at - 1] for at in sorted(e.present)] for e in examples]


@pytest.mark.parametrize(
    "text",
    [
        "image,label\n00.jpg,Bad\n01.jpg,good",
        "image,label\ntrain/00.JPG,Bad\n01,good",
        "\ufeffLine 3; March\r\n\r\nLabel;note;IMAGE\r\n Bad ;a,b;00.jpg\r\n;;\r\ngood;;01.jpg\r\n",
        'image\tlabel\nimages\\00.jpg\t"Bad"\n./images/01.jpg\tgood\n00.jpg\tBAD\n',
    ],
)
def test_a_table_of_labels_is_read_however_it_was_saved(root, text):
    (root / "labels.csv").write_bytes(text.encode())
    assert classes_of(Dataset.open(root)) == [["Bad"], ["good"]]


def test_an_image_may_have_several_labels_or_none_only_where_that_is_said(root):
    (root / "labels.csv").write_text("image,label\n00.jpg,a\n00.jpg,b\n01.jpg,")
    with pytest.raises(DatasetError, match=r'line 3: 00.jpg gets a second label.*"multiple"'):
        Dataset.open(root)
    describe_dataset(root, multiple=True)
    assert classes_of(Dataset.open(root)) == [["a", "b"], []]


def test_a_label_that_looks_like_a_formula_stays_text_and_comes_back(root):
    table = csv_bytes(("image", "label"), [("00.jpg", "=1+1"), ("01.jpg", "-")])
    assert b",'=1+1" in table
    (root / "labels.csv").write_bytes(table)
    assert classes_of(Dataset.open(root)) == [["=1+1"], ["-"]]


def test_cocos_categories_go_by_name_wherever_they_start(root):
    coco = {
        "images": [{"id": 7, "file_name": "images/00.jpg"}, {"id": 8, "file_name": "01.jpg"}],
        "categories": [{"id": 1, "name": "Dog"}, {"id": 2, "name": "cat"}],
        "annotations": [{"image_id": 7, "category_id": 1, "bbox": [-5, 0, 20, 500]}],
    }
    (root / "boxes.json").write_text(json.dumps(coco))
    describe_dataset(root, classes=["cat", "dog"])
    assert classes_of(Dataset.open(root)) == [["dog"], []]
    assert Dataset.open(root).truth("00.jpg").xyxy.tolist() == [[0, 0, 15, 128]]


def test_a_label_never_lands_on_another_folders_image_of_its_name(root):
    (root / "images/cam1").mkdir()
    (root / "images/00.jpg").rename(root / "images/cam1/00.jpg")
    (root / "labels.csv").write_text("image,label\nC:\\data\\cam1\\00.jpg,a\n/data/01.jpg,b")
    assert Dataset.open(root).pool == ["01.jpg", "cam1/00.jpg"]
    (root / "labels.csv").write_text("image,label\ncam2/00.jpg,a")
    with pytest.raises(DatasetError, match=r"labels 'cam2/00\.jpg', and no one file"):
        Dataset.open(root)


def save_masks(root, *values, mode="L", size=(128, 192)):
    (root / "masks").mkdir(exist_ok=True)
    describe_dataset(root, classes=["Background", "crack"])
    for name, value in zip(("00.png", "01.png"), values, strict=True):
        mask = np.zeros(size, np.uint8)
        mask[:9] = value
        Image.fromarray(mask).convert(mode).save(root / "masks" / name)


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB"])
def test_white_on_black_is_the_one_class_and_beside_ones_it_is_ignored(root, mode):
    save_masks(root, 255, 0, mode=mode)
    assert classes_of(Dataset.open(root)) == [["crack"], []]
    save_masks(root, 255, 1)
    assert classes_of(Dataset.open(root)) == [[], ["crack"]]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "not a dataset folder.*masks.*boxes.json.*labels.csv"),
        ({"dataset.json": b"{"}, "not JSON"),
        ({"dataset.json": b'{"pool": 3}'}, "pool: Input should be a valid list"),
        ({"labels.csv": "image,label\né".encode("utf-16")}, "Save it again as UTF-8"),
        ({"labels.csv": b"00.jpg,a"}, "header `image,label`"),
        ({"labels.csv": b"image,label\nx.jpg,a"}, "labels 'x.jpg', and no one file"),
        ({"labels.csv": b"image,label\n00.jpg,a", "dataset.json": b'{"classes":["b"]}'}, "line 2"),
        ({"boxes.json": b'{"images": []}'}, "not in COCO's format .annotations"),
        ({"boxes.json": b"{}", "labels.csv": b""}, '"task" in dataset.json chooses'),
    ],
)
def test_a_wrong_dataset_names_the_cause(root, files, message):
    for name, data in files.items():
        (root / name).write_bytes(data)
    with pytest.raises(DatasetError, match=message):
        Dataset.open(root)


@pytest.mark.parametrize("classes", [["crack"], ["BG", "crack"]])
def test_the_background_need_not_be_called_that(root, classes):
    save_masks(root, 255, 0)
    (root / "masks/._00.png").write_bytes(b"what macOS leaves")
    describe_dataset(root, classes=classes)
    assert classes_of(Dataset.open(root)) == [["crack"], []]


def test_boxes_drawn_on_another_size_of_the_image_are_refused(root):
    images = [{"id": 1, "file_name": "00.jpg", "width": 384, "height": 256}]
    (root / "boxes.json").write_text(json.dumps({"images": images, "annotations": []}))
    describe_dataset(root, classes=["a"])
    with pytest.raises(DatasetError, match="384 x 256 pixels, but once upright it has 192 x 128"):
        classes_of(Dataset.open(root))


def test_a_wrong_mask_names_the_cause(root):
    for values, size, message in [((1, 7), (128, 192), "value 7"), ((1, 1), (9, 9), "9 x 9")]:
        save_masks(root, *values, size=size)
        with pytest.raises(DatasetError, match=message):
            classes_of(Dataset.open(root))
