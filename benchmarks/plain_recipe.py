"""The baseline: what a competent user writes from the smp and torchvision examples.

A pretrained ResNet-18 on whole resized images, flips, AdamW at 3e-4, batch 8, fp32.
"""

import csv
import json
import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import segmentation_models_pytorch as smp
import timm
import torch
from PIL import Image
from rich.progress import track
from scores import IGNORE, describe, read_labels, read_mask
from torch import Tensor, nn
from torch.nn import functional
from torch.utils._pytree import tree_map
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.transforms.functional import normalize

ENCODER = "resnet18.a1_in1k"
BATCH = 8
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


class Recipe:
    side = 256
    network: nn.Module

    def __init__(self, dataset: Path) -> None:
        self.dataset = dataset
        self.classes: list[str] = describe(dataset)["classes"]
        self.sizes: dict[str, tuple[int, int]] = {}

    def image(self, name: str) -> Tensor:
        with Image.open(self.dataset / "images" / name) as image:
            self.sizes[name] = image.size
            small = image.convert("RGB").resize((self.side,) * 2, Image.Resampling.BILINEAR)
        place = next(self.network.parameters()).device
        return torch.from_numpy(np.array(small)).to(place).permute(2, 0, 1) / 255

    def loss(self, names: Sequence[str], images: Tensor, flips: list[int]) -> Tensor:
        """`images` have been flipped along the axes in `flips`."""
        raise NotImplementedError

    def write(self, names: Sequence[str], out: Path) -> None:
        raise NotImplementedError

    def heavy_parts(self) -> list[nn.Module]:
        return [self.network]


class Segmenter(Recipe):
    def __init__(self, dataset: Path) -> None:
        super().__init__(dataset)
        self.network = smp.Unet(f"tu-{ENCODER}", encoder_weights=True, classes=len(self.classes))
        self.dice = smp.losses.DiceLoss("multiclass", ignore_index=IGNORE)

    def loss(self, names: Sequence[str], images: Tensor, flips: list[int]) -> Tensor:
        masks = [Image.fromarray(read_mask(self.dataset, name)) for name in names]
        small = [mask.resize((self.side,) * 2, Image.Resampling.NEAREST) for mask in masks]
        truth = torch.from_numpy(np.array(small)).to(images.device).long().flip(flips)
        logits = self.network(normalize(images, MEAN, STD))
        dice: Tensor = self.dice(logits, truth)
        return dice + functional.cross_entropy(logits, truth, ignore_index=IGNORE)

    def write(self, names: Sequence[str], out: Path) -> None:
        (out / "masks").mkdir(exist_ok=True)
        for name in names:
            logits = self.network(normalize(self.image(name)[None], MEAN, STD))
            logits = functional.interpolate(logits, self.sizes[name][::-1], mode="bilinear")
            mask = Image.fromarray(logits[0].max(0).indices.byte().cpu().numpy())
            mask.save((out / "masks" / name).with_suffix(".png"))


class Detector(Recipe):
    def __init__(self, dataset: Path) -> None:
        super().__init__(dataset)
        backbone = resnet_fpn_backbone(backbone_name="resnet18", weights=None, trainable_layers=5)
        weights = timm.create_model(ENCODER, pretrained=True, num_classes=0).state_dict()
        backbone.body.load_state_dict(weights)
        self.detector = FasterRCNN(backbone, len(self.classes) + 1, self.side, self.side)
        self.network = self.detector
        coco = json.loads((dataset / "boxes.json").read_bytes())
        names = {image["id"]: image["file_name"] for image in coco["images"]}
        self.boxes: dict[str, list[Any]] = {name: [] for name in names.values()}
        for box in coco["annotations"]:
            if min(box["bbox"][2:]) > 0:
                self.boxes[names[box["image_id"]]].append(box)

    def loss(self, names: Sequence[str], images: Tensor, flips: list[int]) -> Tensor:
        targets = []
        for name in names:
            boxes = torch.tensor([box["bbox"] for box in self.boxes[name]]).float().view(-1, 2, 2)
            boxes *= self.side / torch.tensor(self.sizes[name])
            for axis in (-1 - flip for flip in flips):
                boxes[:, 0, axis] = self.side - boxes[:, :, axis].sum(1)
            labels = torch.tensor([box["category_id"] + 1 for box in self.boxes[name]]).long()
            targets.append({"boxes": boxes.cumsum(1).flatten(1), "labels": labels})
        return torch.stack(list(self.network(list(images), targets).values())).sum()

    def write(self, names: Sequence[str], out: Path) -> None:
        boxes = []
        for index, name in enumerate(names):
            (found,) = self.network([self.image(name)])
            corners = found["boxes"].view(-1, 2, 2) * torch.tensor(self.sizes[name]) / self.side
            corners[:, 1] -= corners[:, 0]
            rows = corners.flatten(1).tolist(), found["labels"].tolist(), found["scores"].tolist()
            for bbox, label, score in zip(*rows, strict=True):
                boxes.append(
                    {"image_id": index, "category_id": label - 1, "bbox": bbox, "score": score}
                )
        images = [{"id": index, "file_name": name} for index, name in enumerate(names)]
        (out / "boxes.json").write_text(json.dumps({"images": images, "annotations": boxes}))

    def heavy_parts(self) -> list[nn.Module]:
        return [self.detector.backbone, self.detector.rpn.head, self.detector.roi_heads.box_head]


class Classifier(Recipe):
    side = 224

    def __init__(self, dataset: Path) -> None:
        super().__init__(dataset)
        self.network = timm.create_model(ENCODER, pretrained=True, num_classes=len(self.classes))
        self.labels = read_labels(dataset)

    def loss(self, names: Sequence[str], images: Tensor, flips: list[int]) -> Tensor:
        truth = torch.tensor([self.classes.index(self.labels[name]) for name in names])
        return functional.cross_entropy(self.network(normalize(images, MEAN, STD)), truth)

    def write(self, names: Sequence[str], out: Path) -> None:
        with (out / "labels.csv").open("w", encoding="utf-8", newline="") as file:
            rows = csv.writer(file)
            rows.writerow(["image", "label"])
            for name in names:
                logits = self.network(normalize(self.image(name)[None], MEAN, STD))
                rows.writerow([name, self.classes[logits.argmax()]])


def build(dataset: Path, seed: int) -> Recipe:
    torch.manual_seed(seed)
    recipes = {"segmentation": Segmenter, "detection": Detector, "classification": Classifier}
    return recipes[describe(dataset)["task"]](dataset)


def train(recipe: Recipe, names: Sequence[str], steps: int, seed: int) -> list[float]:
    """Returns the seconds that each step took."""
    rng = np.random.default_rng(seed)
    optimiser = torch.optim.AdamW(recipe.network.parameters(), 3e-4)
    recipe.network.train()
    waiting: list[str] = []
    seconds = []
    for _ in track(range(steps), f"Plain recipe on {recipe.dataset.name}"):
        started = time.perf_counter()
        if len(waiting) < BATCH:
            waiting += rng.permutation(names).tolist()
        batch, waiting = waiting[:BATCH], waiting[BATCH:]
        flips = [-1] if rng.random() < 0.5 else []
        images = torch.stack([recipe.image(name) for name in batch]).flip(flips)
        optimiser.zero_grad()
        (loss := recipe.loss(batch, images, flips)).backward()
        optimiser.step()
        loss.item()  # or a GPU would still be at work
        seconds.append(time.perf_counter() - started)
    recipe.network.eval()
    return seconds


def seconds_a_step(dataset: Path, sample: int = 8) -> float:
    """The median of `sample` steps of the recipe as written, after two to warm up."""
    seconds = train(build(dataset, 0), describe(dataset)["pool"], sample + 2, 0)
    return statistics.median(seconds[2:])


def quicken(recipe: Recipe) -> None:
    """Run the convolutions in bf16, to replay the same steps in less time. Losses stay fp32."""
    recipe.network.to(memory_format=torch.channels_last)
    for part in recipe.heavy_parts():
        fast = torch.autocast("cpu", torch.bfloat16)(part.forward)
        part.forward = lambda *inputs, fast=fast: tree_map(Tensor.float, fast(*inputs))
