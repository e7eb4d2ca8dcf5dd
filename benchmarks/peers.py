"""scikit-activeml's strategies, on the scout's features of each whole image.

Badge and DropQuery need a classifier of images. It is a logistic regression, for which an image
with objects has the class that is rarest among the labels so far, and one without is "clean".
"""

import warnings
from collections import Counter
from typing import Any

import numpy as np
from skactiveml import pool
from skactiveml.classifier import SklearnClassifier
from sklearn.linear_model import LogisticRegression

from nextlabel_model.acquisition.batch import Pick
from nextlabel_model.acquisition.looks import unit
from nextlabel_model.acquisition.strategy import RANDOM, Strategy
from nextlabel_model.learners.patches import whole_image
from nextlabel_model.simulation.replay import Labelled, Replay, Run

PEERS: dict[str, dict[str, Any]] = {
    "CoreSet": {},
    "Badge": {},
    "TypiClust": {},
    # Its default width, one over the dimensions, would make unit vectors all alike.
    "MaxHerding": {"metric_dict": {"gamma": 1}},
    "DropQuery": {},
}


def run_peer(name: str, data: Labelled, stops: list[int], seed: int) -> Run:
    wholes = np.stack(
        [
            whole_image(data.features.read(e.frame, data.projection).tensors()).numpy()
            for e in data.pool
        ]
    )
    images, replay = unit(wholes - wholes.mean(0)), Replay(data, Strategy.parse(RANDOM), seed)
    peer, options = getattr(pool, name)(random_state=seed, **PEERS[name]), {}
    if name in ("Badge", "DropQuery"):
        classes = list(range(len(data.task.classes) + 1))
        model = LogisticRegression(C=10, max_iter=300)
        options["clf"] = SklearnClassifier(model, classes=classes, random_state=seed)
    for stop in stops:
        seen = Counter(channel for example in replay.examples for channel in example.present)
        labels = np.full(len(images), np.nan)
        for pick, example in zip(replay.run.picks, replay.examples, strict=True):
            labels[pick.id] = min(sorted(example.present), key=seen.__getitem__, default=0)
        with warnings.catch_warnings(action="ignore"):  # that no classifier fits one class
            chosen = peer.query(images, labels, batch_size=stop - len(replay.examples), **options)
        # TypiClust can name an image twice, once its clusters have run out.
        spare = np.random.default_rng(seed).permutation(np.flatnonzero(np.isnan(labels)))
        ids = list(dict.fromkeys([*chosen, *spare]))[: len(chosen)]
        replay.label(Pick(int(id), "varied") for id in ids)
        replay.score()
    return replay.run
