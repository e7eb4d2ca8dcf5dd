"""One round's picks on kolektor-sdd: ours, and the textbook loop's from the same random labels.

.venv/bin/python benchmarks/textbook.py DATASETS [--seeds N]
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import plain_recipe
import torch
from baal.active.heuristics import BALD, Entropy
from baal.bayesian.dropout import patch_module
from keeping import kept
from selection import SEEDS, labelled
from side_by_side import PASSES, STEPS
from torchvision.transforms.functional import normalize

from nextlabel_model.acquisition.batch import Pick, Quota
from nextlabel_model.acquisition.strategy import DEFAULT
from nextlabel_model.datasets.folder import Dataset
from nextlabel_model.simulation.replay import Replay

START, BATCH = 27, 18


def shuffled(folder: Path, seed: int) -> list[int]:
    return list(map(int, np.random.default_rng(seed).permutation(len(Dataset.open(folder).pool))))


def textbook_scores(folder: Path, seed: int) -> dict[str, list[float]]:
    """Of each image in the pool. The one dropout comes before the last layer, so the passes share
    all that goes before it."""
    names, recipe = Dataset.open(folder).pool, plain_recipe.build(folder, seed)
    network: Any = recipe.network.to(memory_format=torch.channels_last)
    network.segmentation_head.insert(0, torch.nn.Dropout2d(0.2))
    plain_recipe.train(recipe, [names[id] for id in shuffled(folder, seed)[:START]], STEPS, seed)
    head, scores = network.segmentation_head, []
    dropped = patch_module(head, inplace=False)
    with torch.no_grad():
        for name in names:
            image = normalize(recipe.image(name)[None], plain_recipe.MEAN, plain_recipe.STD)
            last = network.decoder(network.encoder(image))
            passes = torch.stack([dropped(last).softmax(1) for _ in range(PASSES)], -1)
            both = (Entropy, head(last).softmax(1)[..., None]), (BALD, passes)
            scores.append(
                [how(reduction="mean").get_uncertainties(p.numpy())[0] for how, p in both]
            )
    return dict(zip(("entropy", "MC dropout"), np.transpose(scores).tolist(), strict=True))


def compare(folder: Path, seed: int) -> dict[str, list[float]]:
    """For each way to pick: the defects in its batch, and the scout's IoU once it has them."""
    scores = kept(f"textbook/scores-{seed}", partial(textbook_scores, folder, seed))
    data, order, results = labelled(folder), shuffled(folder, seed), {}
    start, rest = order[:START], order[START:]
    orders = {name: sorted(rest, key=own.__getitem__)[::-1] for name, own in scores.items()}
    for name, theirs in {"default": [], **orders, "random": rest}.items():
        replay = Replay(data, DEFAULT, seed)
        replay.label(Pick(id, "start") for id in start)
        batch = [Pick(id, "uncertain") for id in theirs[:BATCH]] or replay.pick(Quota(BATCH))
        replay.label(batch)
        results[name] = [sum(bool(data.pool[pick.id].present) for pick in batch), replay.score()]
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=str(__doc__).splitlines()[0])
    parser.add_argument("datasets", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    measure = partial(compare, options.datasets / "kolektor-sdd")
    runs = [kept(f"textbook/{seed}", partial(measure, seed)) for seed in SEEDS[: options.seeds]]
    for name in runs[0]:
        found, scores = np.transpose([run[name] for run in runs])
        print(
            f"{name}: defects {found.mean():.1f} {found}, IoU {scores.mean():.3f} {scores.round(2)}"
        )


if __name__ == "__main__":
    main()
