"""Score a folder of predictions on a dataset's test images. Shares no code with the product."""

import csv
import json
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

IGNORE = 255


def describe(dataset: Path) -> dict[str, Any]:
    return dict(json.loads((dataset / "dataset.json").read_bytes()))


def read_mask(folder: Path, name: str) -> np.ndarray[Any, Any]:
    with Image.open((folder / "masks" / name).with_suffix(".png")) as image:
        return np.asarray(image)


def read_labels(folder: Path) -> dict[str, str]:
    with (folder / "labels.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["image"]: row["label"] for row in csv.DictReader(file)}


def mean_iou(dataset: Path, predicted: Path) -> float:
    facts = describe(dataset)
    count = len(facts["classes"])
    confusion = np.zeros((count, count + 1))  # The last column: no class was predicted.
    for name in facts["test"]:
        truth, found = read_mask(dataset, name), read_mask(predicted, name)
        known = truth != IGNORE
        pairs = truth[known].astype(int) * (count + 1) + found[known].clip(max=count)
        confusion += np.bincount(pairs, minlength=confusion.size).reshape(confusion.shape)
    shared = confusion.diagonal()
    iou = shared / (confusion.sum(1) + confusion.sum(0)[:count] - shared)
    return float(iou[np.array(facts["classes"]) != "background"].mean())


def ap50(dataset: Path, predicted: Path) -> float:
    from faster_coco_eval import COCO, COCOeval_faster  # device.py does without it

    truth = COCO(str(dataset / "boxes.json"))
    ids = {image["file_name"]: image["id"] for image in truth.dataset["images"]}
    written = json.loads((predicted / "boxes.json").read_bytes())
    names = {image["id"]: image["file_name"] for image in written["images"]}
    boxes = [{**box, "image_id": ids[names[box["image_id"]]]} for box in written["annotations"]]
    if not boxes:
        return 0.0
    scorer = COCOeval_faster(truth, truth.loadRes(boxes), "bbox", print_function=lambda *_: None)
    scorer.params.imgIds = [ids[name] for name in describe(dataset)["test"]]
    scorer.run()
    return float(scorer.stats[1])


def accuracy(dataset: Path, predicted: Path) -> float:
    truth, found = read_labels(dataset), read_labels(predicted)
    return float(np.mean([truth[name] == found[name] for name in describe(dataset)["test"]]))


def score(dataset: Path, predicted: Path) -> float:
    metrics = {"segmentation": mean_iou, "detection": ap50, "classification": accuracy}
    return metrics[describe(dataset)["task"]](dataset, predicted)
