"""Training and prediction beside the plain recipe, on the best device at hand.

    PYTHONPATH=model python benchmarks/device.py

Of this project it needs only `nextlabel_model`. Both use a U-Net on a ResNet-18, of which ours
lacks the two finest decoder blocks. The plain one is given its images decoded already.
"""

import math
import tempfile
import time
from dataclasses import replace
from functools import cache
from itertools import repeat
from pathlib import Path
from unittest.mock import patch

import numpy as np
import plain_recipe
import torch
from PIL import Image
from timing import seconds, show

from nextlabel_model.datasets.folder import Dataset
from nextlabel_model.datasets.images import open_frame
from nextlabel_model.device import Device, choose_device
from nextlabel_model.learners.features import Features
from nextlabel_model.learners.finetuned import Finetuned, Recipe
from nextlabel_model.synthetic.writing import write_panels


def measure(data: Dataset, device: Device, out: Path) -> None:
    steps, names = (12 if device.place.type == "cpu" else 200), list(data.pool)
    examples = [replace(data.example(name), fold=1) for name in names]
    recipe, ends = Recipe.choose(device, encoder=plain_recipe.ENCODER, steps=steps), list[float]()
    features = Features(None, device)

    def step() -> tuple[Finetuned, float]:
        model = Finetuned.fit(
            data.task,
            examples,
            recipe,
            features,
            0,
            None,
            lambda _: ends.append(time.perf_counter()),
        )
        return model, float(np.diff(ends[-steps // 2 :]).mean())

    model, ours = step()
    with patch("nextlabel_model.learners.crops.ahead", lambda _, own, __: repeat(next(next(own)))):
        print(f"Waiting for crops, {device}: {1 - step()[1] / ours:.0%} of a step")
    plain = plain_recipe.build(data.root, 0)
    plain.network.to(device.place)
    plain.image = cache(plain.image)  # type: ignore[method-assign]
    for name in names:
        plain.image(name)
    theirs = float(np.mean(plain_recipe.train(plain, names, steps // 2, 0)[2:]))
    pixels = (
        recipe.batch(model.view) * math.prod(model.view.crop),
        plain_recipe.BATCH * plain.side**2,
    )
    show(f"A step, {device}", {"ours": ours, "plain": theirs})
    show("A megapixel of it", {"ours": 1e6 * ours / pixels[0], "plain": 1e6 * theirs / pixels[1]})

    del plain.image  # prediction starts from the file, for both

    def predict() -> None:
        for name in names:
            output = model.predict(open_frame(data.image_path(name)))
            mask = data.task.propose(output, model.thresholds).mask
            Image.fromarray(mask).save(out / "mask.png")

    with torch.no_grad():
        ways = {"ours": predict, "plain": lambda: plain.write(names, out)}
        times = {name: min(seconds(way), seconds(way)) / len(names) for name, way in ways.items()}
    show(f"A mask, at {model.view.size_of(examples[0].frame.size)} against 256 px", times)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        list(write_panels(root := Path(scratch, "panels"), 30, 5, 0.5))
        for device in dict.fromkeys(choose_device(half=half) for half in (True, False)):
            measure(Dataset.open(root), device, Path(scratch))


if __name__ == "__main__":
    main()
