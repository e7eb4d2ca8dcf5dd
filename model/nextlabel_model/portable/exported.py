"""An exported model, run by onnxruntime."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from safetensors.numpy import load_file

from nextlabel_model.acquisition.known import Known
from nextlabel_model.acquisition.scores import doubted_share, margin, pool_doubt
from nextlabel_model.acquisition.sifting import Interest
from nextlabel_model.errors import ModelError
from nextlabel_model.frames import Bytes, Frame
from nextlabel_model.learners.view import View
from nextlabel_model.learners.viewing import Answer, Tone, decode, look
from nextlabel_model.tasks import TASKS
from nextlabel_model.tasks.masks import Masks
from nextlabel_model.tiling import Tile

FORMAT = 1
FILES = GRAPH, KNOWN, FACTS = "model.onnx", "known.safetensors", "model.json"
FAINT = 0.02
Inputs = dict[str, NDArray[Any]]


class Inspection(NamedTuple):
    proposal: Any
    interest: Interest


class Exported:
    has_heads = False

    def __init__(
        self, facts: Mapping[str, Any], graph: bytes, known: Known | None, threads: int | None
    ) -> None:
        self.facts, self.name, self._known = facts, str(facts["learner"]), known
        self.task, self.thresholds = TASKS[facts["task"]](facts), list(facts["thresholds"])
        view = facts["preprocessing"]["view"]
        self._view: View | float = View(**view) if isinstance(view, dict) else view or 0
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads or 0, 4
        # Or its threads burn the cores between frames, which the recorder needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._inputs = [one.name for one in self._session.get_inputs()]

    @classmethod
    def open(cls, folder: Path, threads: int | None = None) -> "Exported":
        if not (folder / FACTS).is_file():
            raise ModelError(f"{folder} holds no exported model. Make one with `nextlabel export`.")
        try:
            facts = json.loads((folder / FACTS).read_bytes())
            if facts["format"] <= FORMAT:
                known = Known(**load_file(folder / KNOWN)) if facts["knows_its_frames"] else None
                return cls(facts, (folder / GRAPH).read_bytes(), known, threads)
        except Exception as error:  # onnxruntime's errors share no class
            raise ModelError(
                f"The model in {folder} is damaged ({error!s:.200}). Export it again."
            ) from None
        raise ModelError(
            f"{folder} has format {facts['format']}, and this nextlabel reads {FORMAT}. "
            "Upgrade nextlabel."
        )

    def predict(self, frame: Frame, unseen: int | None = None) -> Any:
        return decode(self.task, self.look(frame.pixels()), frame.size)

    def look(self, pixels: Bytes) -> Iterator[tuple[Tile, Answer]]:
        return look(self.task, self._view, pixels, self._run)

    def inspect(self, pixels: Bytes) -> Inspection:
        """The proposal, and how much a label for this frame would be worth."""
        interests = []

        def weighed() -> Iterator[tuple[Tile, Answer]]:
            for tile, answer in self.look(pixels):
                interests.append(self._interest(answer))
                yield tile, answer

        output = decode(self.task, weighed(), (len(pixels), pixels.shape[1]))
        proposal = self.task.propose(output, self.thresholds)
        return Inspection(proposal, max(interests, key=lambda interest: interest.worth))

    def _interest(self, answer: Answer) -> Interest:
        probabilities, patches = answer
        by_pixel = isinstance(self._view, View) and isinstance(self.task, Masks)
        if by_pixel and probabilities[1:].max() < FAINT:  # most frames, so it is worth the look
            probabilities = probabilities[:, ::8, ::8]
        cells = self.task.doubt(probabilities[None], margin)
        # A trace of doubt in each of a frame's pixels would add up to a whole doubtful object.
        cells *= cells > 2 * FAINT
        doubt = doubted_share(cells, probabilities[1:]) if by_pixel else pool_doubt(cells)
        if not self._known:
            return Interest(doubt, 0, None)
        place = np.unravel_index(cells.argmax(), cells.shape)
        row, column = np.multiply(place, patches.shape[:2]) // cells.shape
        novelty, odd = self._known.novelty(patches.reshape(-1, patches.shape[2]))
        cause = odd if novelty > doubt else patches[row, column]
        return Interest(doubt, novelty, self._known.look(cause))

    def _run(self, pixels: Bytes, tone: Tone) -> Answer:
        given = inputs(pixels, tone)
        return Answer(*self._session.run(None, {name: given[name] for name in self._inputs}))


def inputs(pixels: Bytes, tone: Tone) -> Inputs:
    return {"image": pixels, "tone": np.array(tone, np.float32)}
