"""Questions about a whole image, each with one answer or with several.

A truth is a byte for each class: 1 if it was chosen, 0 if not, and `UNKNOWN` if its question was
not answered. An output is a probability for each class, and a proposal is that with the classes
not chosen set to 0. The grid of logits has one cell, and its background channel is unused.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nextlabel_model.acquisition.scores import Score
from nextlabel_model.frames import Bytes, Floats, Size
from nextlabel_model.tasks import tallies
from nextlabel_model.tasks.task import Objection, Task

if TYPE_CHECKING:
    from torch import Tensor

UNKNOWN = 255
SMOOTHING = 0.05
GOOD = {"good", "ok", "okay", "pass", "clean", "normal", "none", "no defect"}


class Question(NamedTuple):
    options: int
    """How many of the task's classes, in turn, answer it."""
    multiple: bool


@dataclass(frozen=True)
class Classes(Task):
    questions: tuple[Question, ...]

    name, metric = "classes", "F1"
    needs = "two labels with different choices"

    @classmethod
    def restore(cls, description: Mapping[str, Any]) -> Self:
        questions = tuple(Question(**question) for question in description["questions"])
        return cls(tuple(description["classes"]), questions)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"questions": [q._asdict() for q in self.questions]}

    def spans(self, first: int = 0) -> Iterator[tuple[slice, bool]]:
        """Each question's classes, counted from `first`, and whether it takes several."""
        for options, multiple in self.questions:
            yield slice(first, first + options), multiple
            first += options

    def can_learn(self, labels: Iterable[frozenset[Any]]) -> bool:
        return len(set(labels)) > 1

    def present(self, truth: Bytes) -> frozenset[int]:
        return frozenset((np.flatnonzero(truth == 1) + 1).tolist())

    def defects(self, present: frozenset[int]) -> frozenset[int]:
        """A control's choices are named `control: choice`."""
        names = {index: self.classes[index - 1].rpartition(": ")[2] for index in present}
        return frozenset(index for index, name in names.items() if name.casefold() not in GOOD)

    def outlines(self, truth: Bytes) -> dict[int, bytes]:
        return dict.fromkeys(self.present(truth), b"")

    def target(self, truth: Bytes, size: Size) -> Floats:
        """-1 where the answer is unknown."""
        target = np.append(0, np.where(truth == UNKNOWN, -1.0, truth))
        return target.astype(np.float32)[:, None, None]

    def loss(self, logits: "Tensor", target: "Tensor") -> "Tensor":
        loss = logits.new_zeros(())
        for span, multiple in self.spans(1):
            own, true = logits[:, span], target[:, span]
            known = true[:, 0] >= 0
            if multiple:
                wrong = (own.logaddexp(own.new_zeros(())) - own * true).sum(1)
            else:
                smooth = (1 - SMOOTHING) * true + SMOOTHING / own.shape[1]
                wrong = -(smooth * own.log_softmax(1)).sum(1)
            loss = loss + ((wrong * known).sum(1) / known.sum(1).clamp(min=1)).sum()
        return loss

    def probabilities(self, logits: "Tensor") -> "Tensor":
        probabilities = logits.new_zeros(logits.shape)
        for span, multiple in self.spans(1):
            own = logits[:, span]
            probabilities[:, span] = own.sigmoid() if multiple else own.softmax(1)
        return probabilities

    def doubt(self, members: Floats, score: Score) -> Floats:
        """The mean over the questions. Of several choices, the most doubtful counts."""
        doubts = []
        for span, multiple in self.spans(1):
            p = members[:, span]
            doubts.append(score(np.stack([p, 1 - p], 1)).max(0) if multiple else score(p))
        doubt: Floats = np.mean(doubts, 0)
        return doubt

    def output(self, probabilities: Floats, size: Size) -> Floats:
        output = probabilities[1:, 0, 0].copy()
        for span, multiple in self.spans():
            if not multiple:
                output[span] *= np.arange(span.stop - span.start) == output[span].argmax()
        return output

    def propose(self, output: Floats, thresholds: Sequence[float]) -> Floats:
        return output * (output >= self._needed(thresholds))

    def accept(self, proposal: Floats) -> Bytes:
        return (proposal > 0).astype(np.uint8)

    def certain(self, truth: Bytes) -> Floats:
        return np.equal(truth, 1).astype(np.float32)

    def tally(self, output: Floats, truth: Bytes) -> tallies.Tally:
        given = np.flatnonzero((output > 0) & (truth != UNKNOWN))
        confidence = output[given].clip(1 / tallies.LEVELS)
        return tallies.count(given, confidence, truth[given] == 1, (truth == 1).astype(int))

    def overlap(self, first: Bytes, second: Bytes) -> NDArray[np.float64]:
        known = (first != UNKNOWN) & (second != UNKNOWN)
        return np.stack([first & second & known, (first | second) & known], 1, dtype=np.float64)

    def objections(self, output: Floats, truth: Bytes) -> Iterator[Objection]:
        for span, multiple in self.spans():
            for at in range(span.start, span.stop):
                if truth[at] == 0:
                    yield Objection("missing" if multiple else "confused", at + 1, output[at])
                elif truth[at] == 1 and multiple:
                    yield Objection("unfounded", at + 1, 1 - output[at])

    def score(self, tally: tallies.Tally, thresholds: Sequence[float]) -> float:
        """The mean over the classes, so that a rare one counts: accuracy would not see it."""
        iou = tallies.overlap_at(tally, self._needed(thresholds).tolist())
        return tallies.mean(2 * iou / (1 + iou))

    @property
    def test_metric(self) -> str:
        return "micro-F1" if any(question.multiple for question in self.questions) else "accuracy"

    def test_score(self, tally: tallies.Tally, thresholds: Sequence[float]) -> float:
        """F1 over all answers, which for single choices is their accuracy."""
        right, wrong, true = self.answers(tally, thresholds).sum(0)
        return float(2 * right / max(wrong + right + true, 1))

    def answers(self, tally: tallies.Tally, thresholds: Sequence[float]) -> NDArray[np.int64]:
        return tallies.answers_at(tally, self._needed(thresholds).tolist())

    def _needed(self, thresholds: Sequence[float]) -> Floats:
        """A single choice is always proposed: to mend a wrong one is one click, as to make one."""
        multiple = [q.multiple for q in self.questions for _ in range(q.options)]
        return np.multiply(thresholds, multiple, dtype=np.float32)
