"""Making an exported model's files, and checking that it answers as the learner does."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from itertools import islice
from typing import Any

import numpy as np
import torch
from safetensors.numpy import save

from nextlabel_model.acquisition.known import Known
from nextlabel_model.errors import ModelError
from nextlabel_model.frames import Bytes, Frame
from nextlabel_model.learners.finetuned import Finetuned
from nextlabel_model.learners.learner import Learner
from nextlabel_model.learners.registry import describe
from nextlabel_model.learners.scout import Scout
from nextlabel_model.learners.view import View
from nextlabel_model.learners.viewing import Answer, Tone, look
from nextlabel_model.portable.exported import FACTS, FORMAT, GRAPH, KNOWN, Exported, Inputs, inputs
from nextlabel_model.portable.tracing import quantised, trace

FRAMES, CALIBRATED, CHECKED = 32, 6, 6
EXACT = 0.01  # the most by which a probability may differ in 32 bits
FAITHFUL = 0.9  # in 8 bits: the share of the probability of objects that must stay where it was


def export(
    learner: Learner,
    frames: Sequence[Frame],
    name: str,
    *,
    listed: Sequence[str] | None = None,
    int8: bool = True,
    tick: Callable[[], None] = lambda: None,
) -> dict[str, bytes]:
    """Its files, by name. The learner is on the CPU, in 32 bits.

    `frames` are some that it learned from, those with objects first. They say what is not novel,
    and without them it stays in 32 bits.
    """
    if not isinstance(learner, Scout | Finetuned):
        raise ModelError(f"{name} draws from phrases, and only a trained model can be exported.")
    frames, view = frames[:FRAMES], learner.view
    tuned = isinstance(learner, Finetuned)
    shown: list[Inputs] = []

    @torch.no_grad()
    def by_torch(pixels: Bytes, tone: Tone) -> Answer:
        shown.append(inputs(pixels, tone))
        answer = learner.graph()(*map(torch.tensor, shown[-1].values()))
        return Answer(*(part.numpy() for part in answer))

    grey = np.random.default_rng(0).integers(96, 160, (480, 640, 3), np.uint8)
    images = [frame.pixels() for frame in frames[: CALIBRATED + CHECKED // 2 if tuned else 1]] or [
        grey
    ]
    checked = images[: CHECKED // 2] + images[CALIBRATED:]
    expected = [next(look(learner.task, view, pixels, by_torch))[1] for pixels in checked]
    height, width = shown[0]["image"].shape[:2]
    facts: dict[str, Any] = {
        "format": FORMAT,
        "version": name,
        **describe(learner),
        "preprocessing": {
            "size": [width, height],
            "view": asdict(view) if isinstance(view, View) else view,
        },
        "listed_classes": listed,
        "precision": "float32",
        "knows_its_frames": len(frames) > 1,
    }
    try:
        graph = trace(learner.graph(), shown[0])
        model = Exported(facts, graph, None, torch.get_num_threads())
        [(_, answer)] = islice(model.look(checked[0]), 1)
    except Exception as error:  # neither the tracer's errors nor onnxruntime's share a class
        raise ModelError(f"{name} cannot be exported ({error!s:.300}). {_CHANGE}") from None
    if not np.allclose(answer.probabilities, expected[0].probabilities, 0, EXACT):
        raise ModelError(f"As ONNX, {name} gives other answers than it should. {_CHANGE}")

    if int8 and tuned and len(frames) > 1:
        tick()
        shown.clear()
        for pixels in images[:CALIBRATED]:
            next(look(learner.task, view, pixels, lambda *given: _noted(shown, answer, *given)))
        small = Exported(
            facts, fewer_bits := quantised(graph, shown), None, torch.get_num_threads()
        )
        found = [next(small.look(pixels))[1] for pixels in checked]
        if _agreement(len(learner.task.classes), expected, found) >= FAITHFUL:
            graph, model, facts["precision"] = fewer_bits, small, "int8"

    files = {GRAPH: graph}
    if facts["knows_its_frames"]:
        grids = []
        for frame in frames:
            tick()
            grid = learner.patches(frame) if isinstance(learner, Scout) else None
            tiles = (
                [grid] if grid is not None else [a.patches for _, a in model.look(frame.pixels())]
            )
            grids.append(np.concatenate([own.reshape(-1, own.shape[2]) for own in tiles]))
        files[KNOWN] = save(asdict(Known.fit(grids)))
    return files | {FACTS: json.dumps(facts, indent=1).encode()}


_CHANGE = "Train again with another NEXTLABEL_ARCHITECTURE or NEXTLABEL_ENCODER."


def _noted(shown: list[Inputs], answer: Answer, pixels: Bytes, tone: Tone) -> Answer:
    shown.append(inputs(pixels, tone))
    return answer


def _agreement(classes: int, first: Sequence[Answer], second: Sequence[Answer]) -> float:
    shared = either = 1e-3
    for ours, theirs in zip(first, second, strict=True):
        pair = np.stack([one.probabilities[1 : classes + 1] for one in (ours, theirs)]) ** 2
        shared, either = shared + pair.min(0).sum(), either + pair.mean(0).sum()
    return float(shared / either)
