"""The runner on a generated belt: what it sends, how fast it is, and whether its memory is flat.

    .venv/bin/python benchmarks/runner.py sent|speed|memory

The model has had 800 steps on 240 frames of another hard line, half of them with a split.
"""

import argparse
import json
import os
import resource
import time
from datetime import datetime
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from keeping import RESULTS, kept, settings_in
from PIL import Image
from threadpoolctl import threadpool_limits

from nextlabel.line.inspector import Inspector
from nextlabel.line.shots import Shot
from nextlabel.offline import train
from nextlabel.offline.exports import export_model
from nextlabel.store.versions import read_manifest, read_weights
from nextlabel_model.acquisition.sifting import Limits, Sifter
from nextlabel_model.comparison import Outcome
from nextlabel_model.datasets.folder import describe_dataset
from nextlabel_model.datasets.mask_files import MaskFiles
from nextlabel_model.device import Device
from nextlabel_model.frames import Frame
from nextlabel_model.learners.features import Features
from nextlabel_model.learners.registry import restore
from nextlabel_model.portable.exported import Exported
from nextlabel_model.resampling import resize
from nextlabel_model.synthetic.belt import FILM, FRAMES_PER_PANEL, film
from nextlabel_model.synthetic.panels import draw_panel
from nextlabel_model.tasks.masks import Masks

FOLDER = RESULTS / "runner"
STEPS, PANELS, FPS, SENT, RIGHT = 800, 400, 25, 0.02, 0.5


def trained(learner: str) -> tuple[Path, Path]:
    """The model's folder, and its export's."""
    data, model, export = (FOLDER / name for name in ("belt", learner, f"{learner}-onnx"))
    if not data.exists():
        (data / "images").mkdir(parents=True)
        shots = list(film((draw_panel(5, 13 * at, 0.5, hard=True) for at in range(240)), 1))
        for shot in shots:
            Image.fromarray(shot.pixels).save(data / f"images/{shot.panel}.jpg", quality=92)
        classes = ["background", "split"]
        truths = ((f"{shot.panel}.jpg", FILM, shot.mask) for shot in shots)
        MaskFiles(data, classes).write_truths(Masks(("split",)), truths)
        describe_dataset(data, classes=classes)
    if not model.exists():
        os.environ["NEXTLABEL_TRAIN_STEPS"] = str(STEPS)
        train(data, model, minutes=30, labels=60 if learner == "scout" else None, learner=learner)
    if not export.exists():
        export_model(model, None, export, int8=True)
    return model, export


def send(seed: int) -> dict[str, Any]:
    """A frame is wrong if the verdict on it is, or if its mask has under half the split."""
    model, wrong, faulty, seen = (
        Exported.open(trained("finetuned")[1], settings_in("").threads),
        [],
        [],
        [],
    )
    for shot in film(draw_panel(seed, at, hard=True) for at in range(PANELS)):
        proposal, interest = model.inspect(shot.pixels)
        outcome = Outcome.between(model.task, proposal.mask, shot.mask)
        wrong += [shot.panel] * (outcome.overlap < RIGHT)
        faulty += [shot.panel] * bool(outcome.fault)
        seen.append((shot.panel, resize(shot.pixels, (FILM[0] // 2, FILM[1] // 2)), interest))
    allowed = round(SENT * len(seen))
    # The limit is lowered until, with the first burst and the last frames held, 2% are sent.
    for per_hour in range(round(SENT * FPS * 3600), 0, -20):
        sifter, sent = Sifter[int](Limits(per_hour, per_hour // 3), seed), list[int]()
        for number, (panel, pixels, interest) in enumerate(seen):
            sifter.offer(panel, pixels, interest, number / FPS)
            sent += [panel for panel, _ in sifter.due(number / FPS, last=number == len(seen) - 1)]
        if len(sent) <= allowed:
            break
    drawn = np.random.default_rng(seed).choice(len(seen), allowed, replace=False)
    found = {"frames": len(seen), "sent": len(sent), "wrong": len(wrong), "verdicts": len(faulty)}
    for name, panels in {"sifted": sent, "random": list(drawn // FRAMES_PER_PANEL)}.items():
        found[name] = int(np.isin(wrong, panels).sum())
        found[f"{name} verdicts"] = int(np.isin(faulty, panels).sum())
    return found


def speed(learner: str) -> None:
    folder, export = trained(learner)
    plain = Features(None, Device(torch.device("cpu"), torch.float32, torch.contiguous_format))
    peer = restore(read_manifest(folder), read_weights(folder), plain)
    inspector = Inspector("belt", Limits(), lambda *_: None)
    inspector.model = model = Exported.open(export)
    shots = list(film((draw_panel(9, at, 0.5, hard=True) for at in range(40)), 1))
    seconds, overlap = {"torch": [], "runner": []}, np.zeros(2)  # type: ignore[var-annotated]
    for shot in shots:
        began = time.perf_counter()
        output = peer.predict(Frame("", FILM, partial(np.asarray, shot.pixels)))
        theirs = peer.task.propose(output, peer.thresholds).mask
        seconds["torch"].append(time.perf_counter() - began)
        overlap += model.task.overlap(theirs, model.inspect(shot.pixels).proposal.mask).sum(0)
    for shot in 3 * shots:
        began = time.perf_counter()
        json.dumps(inspector.inspect(Shot(shot.pixels, datetime.now().astimezone(), began, {})))
        seconds["runner"].append(time.perf_counter() - began)
    rates = {name: 1 / float(np.mean(own[1:])) for name, own in seconds.items()}
    print(
        learner, model.facts["precision"], {name: f"{rate:.1f}/s" for name, rate in rates.items()}
    )
    print(f"  {rates['runner'] / rates['torch']:.2f} times; IoU {overlap[0] / overlap[1]:.3f}")


def memory() -> None:
    """On a corner of each frame, so that 100,000 take minutes."""
    inspector = Inspector("belt", Limits(1800, 600), lambda *_: None)
    inspector.model = Exported.open(trained("finetuned")[1], settings_in("").threads)
    shots = film(draw_panel(9, at, 0.3, hard=True) for at in range(100))
    corners = [shot.pixels[60:188, 160:288].copy() for shot in shots]
    for number, pixels in enumerate(islice(cycle(corners), 100_001)):
        inspector.inspect(Shot(pixels.copy(), datetime.now().astimezone(), number / FPS, {}))
        if number % 10_000 == 0:
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            print(
                f"{number:,} frames: {pages * resource.getpagesize() / 2**20:.1f} MiB", flush=True
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=str(__doc__).splitlines()[0])
    parser.add_argument("part", choices=["sent", "speed", "memory"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[200, 201])
    parser.add_argument("--learners", nargs="+", default=["finetuned", "scout"])
    given = parser.parse_args()
    threadpool_limits(1, "blas")  # as every command does
    if given.part == "memory":
        memory()
    for learner in given.learners * (given.part == "speed"):
        speed(learner)
    for seed in given.seeds * (given.part == "sent"):
        print(seed, kept(f"runner/sent-{seed}", partial(send, seed)))


if __name__ == "__main__":
    main()
