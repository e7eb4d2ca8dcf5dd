"""The first read, prediction and the textbook loop, beside the plain way to do each.

    .venv/bin/python benchmarks/side_by_side.py [DATASETS]

On generated panels, small and enlarged to 20 megapixels; with DATASETS also on two public sets.
"""

import argparse
import copy
import io
import json
import runpy
import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import plain_recipe
import segmentation_models_pytorch as smp
import timm
import torch
from baal.bayesian.dropout import patch_module
from keeping import RESULTS, kept
from made_up import panels
from PIL import Image
from timing import in_turns, show
from torch.nn.functional import interpolate
from torchvision.transforms.functional import normalize, to_tensor

from nextlabel.labelstudio.config import parse_config
from nextlabel.labelstudio.templates import write_config
from nextlabel_model.datasets.folder import Dataset
from nextlabel_model.datasets.images import open_frame
from nextlabel_model.device import choose_device
from nextlabel_model.learners.features import BACKBONE, Features
from nextlabel_model.learners.finetuned import Finetuned, Recipe
from nextlabel_model.learners.view import PATCH, STRIDE

POOL, STEPS, PASSES, NETWORKS = 5000, 400, 25, 5
SDK = "../.venv-label-studio/lib/*/site-packages/label_studio_sdk/converter/brush.py"


def plain_input(path: Path, size: tuple[int, int]) -> torch.Tensor:
    with Image.open(io.BytesIO(path.read_bytes())) as image:
        return to_tensor(image.convert("RGB").resize(size[::-1], Image.Resampling.BILINEAR))  # type: ignore[no-any-return]


@torch.no_grad()
def first_read(paths: list[Path], features: Features) -> dict[str, float]:
    """From the file to our cache, against the file to timm's features in memory."""
    projection = features.fit_projection(map(open_frame, paths[:2]))
    assert projection
    rows, columns, _ = features.read(open_frame(paths[0]), projection).grid.shape
    network: Any = timm.create_model(BACKBONE, pretrained=True, dynamic_img_size=True).eval()

    def plain(size: tuple[int, int], path: Path) -> None:
        image = normalize(plain_input(path, size), plain_recipe.MEAN, plain_recipe.STD)
        network.forward_features(image[None])

    ways: dict[str, Callable[[Path], object]] = {
        "ours": lambda path: features.read(open_frame(path), projection),
        "plain timm at our size": partial(plain, (rows * PATCH, columns * PATCH)),
        "at its own 518 px": partial(plain, (518, 518)),
    }
    return in_turns(ways, paths[2:8])


def prediction(data: Dataset, paths: list[Path], features: Features) -> dict[str, float]:
    """From the file to Label Studio's JSON, at one scale."""
    examples = [replace(data.example(name), fold=1) for name in data.sample(40, 0)]
    model, task = Finetuned.fit(data.task, examples, Recipe(steps=60), features, 0), data.task
    shrink = min(examples[0].frame.size) / min(open_frame(paths[0]).size)
    if shrink < 0.5:  # enlarged copies of what it has learned from
        model.view = replace(model.view, scale=(model.view.scale or 1) * shrink, shorter_side=None)
    control = parse_config(write_config("brush", task.classes)).control
    network = copy.deepcopy(model.graph().network).to(memory_format=torch.contiguous_format)
    whole = smp.Unet(f"tu-{Recipe.encoder}", encoder_weights=None, classes=task.channels).eval()
    mask2rle = runpy.run_path(str(next(Path(__file__).parent.glob(SDK))))["mask2rle"]

    def ours(path: Path) -> str:
        proposal = task.propose(model.predict(open_frame(path)), model.thresholds)
        return json.dumps(control.write(proposal, task.classes))

    def shown(path: Path) -> tuple[torch.Tensor, tuple[int, int]]:
        with Image.open(path) as image:
            size = image.height, image.width
        height, width = (-(side // -STRIDE) * STRIDE for side in model.view.size_of(size))
        pixels = plain_input(path, (height, width))[None] * 255
        return (pixels - pixels.mean()) / (pixels.std() + 4), size

    def plain(path: Path) -> str:
        pixels, size = shown(path)
        mask = interpolate(network(pixels)[0], size, mode="bilinear")[0].max(0).indices.byte()
        drawn = (mask.eq(channel).byte().numpy() * 255 for channel in range(1, task.channels))
        return json.dumps([{"format": "rle", "rle": mask2rle(own)} for own in drawn if own.any()])

    ways = {
        "ours": ours,
        "the same network, plainly": plain,
        "ours alone": lambda path: network(shown(path)[0]),
        "smp's alone": lambda path: whole(shown(path)[0]),
    }
    with torch.no_grad():
        times = in_turns(ways, paths)
    more = times.pop("smp's alone") - times.pop("ours alone")
    return times | {"with smp's whole decoder": times["the same network, plainly"] + more}


def textbook(data: Dataset) -> dict[str, float]:
    """Seconds from new labels to a scored pool, scaled up from 8 steps and 16 passes."""
    training, recipe = (
        STEPS * plain_recipe.seconds_a_step(data.root),
        plain_recipe.build(data.root, 0),
    )
    single: Any = recipe.network.eval()
    dropped = copy.deepcopy(single)
    dropped.segmentation_head.insert(0, torch.nn.Dropout2d(0.2))

    @torch.no_grad()
    def score(network: Any, names: list[str]) -> None:
        batch = torch.stack(list(map(recipe.image, names)))
        torch.special.entr(network(batch).softmax(1)).sum()

    batches = [list(data.pool[start : start + 8]) for start in (0, 8, 16)]
    once = in_turns({"": partial(score, single)}, batches)[""] / 8
    often = PASSES * in_turns({"": partial(score, patch_module(dropped))}, batches)[""] / 8
    return {
        "entropy": training + POOL * once,
        "MC dropout": training + POOL * often,
        "5 networks": NETWORKS * (training + POOL * once),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=str(__doc__).splitlines()[0])
    parser.add_argument("datasets", type=Path, nargs="?")
    datasets, small, large = parser.parse_args().datasets, panels(), panels(large=True)
    cases = {"panels": (small, small), "panels of 20 megapixels": (small, large)}
    for name in ("kolektor-sdd", "camvid") if datasets else ():
        cases[name] = (Dataset.open(datasets / name),) * 2
    for device in dict.fromkeys(choose_device("cpu", half=half) for half in (True, False)):
        features = Features(RESULTS / "side-by-side/features", device)
        for name, (learned, shown) in cases.items():
            paths, title = list(map(shown.image_path, shown.pool[:13])), f"{name}, {device}"
            shutil.rmtree(RESULTS / "side-by-side/features", ignore_errors=True)
            read = kept(f"side-by-side/read {title}", partial(first_read, paths, features))
            show(f"First read, {title}", read)
            drawn = partial(prediction, learned, paths, features)
            show(f"Prediction, {title}", kept(f"side-by-side/prediction {title}", drawn))
    for name, total in kept("side-by-side/textbook", partial(textbook, small)).items():
        print(f"The textbook loop on {POOL:,} images, by {name}: {total:,.0f} s")


if __name__ == "__main__":
    main()
