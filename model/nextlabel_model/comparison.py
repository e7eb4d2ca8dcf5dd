"""How far two labels of an image differ, and how a proposal fares on a verified one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from nextlabel_model.tasks import Task
from nextlabel_model.tasks.tallies import Tally

MOVED = 0.25  # a change in a frame's overlap that counts as fixing or breaking it


def change(task: Task, before: Any, after: Any) -> float:
    """From 0, for the same truth, to 1, where the two share nothing."""
    shared, either = task.overlap(before, after).sum(0)
    return float(1 - shared / either) if either else 0.0


def agreement(task: Task, first: Any, second: Any) -> float:
    """The overlap in the class on which they agree least."""
    return float(min((s / e for s, e in task.overlap(first, second) if e), default=1))


class Outcome(NamedTuple):
    """Of a proposal for one verified frame."""

    overlap: float
    defective: bool
    alarm: bool
    """Whether the proposal holds any defect."""

    @classmethod
    def of(cls, task: Task, tally: Tally, thresholds: Sequence[float]) -> "Outcome":
        right, wrong, true = task.answers(tally, thresholds).T
        defective, alarm = (
            bool(task.defects(frozenset((counts.nonzero()[0] + 1).tolist())))
            for counts in (true, right + wrong)
        )
        either = wrong.sum() + true.sum()
        return cls(float(right.sum() / either) if either else 1.0, defective, alarm)

    @classmethod
    def between(cls, task: Task, proposed: Any, truth: Any) -> "Outcome":
        defective, alarm = (bool(task.defects(task.present(one))) for one in (truth, proposed))
        return cls(1 - change(task, proposed, truth), defective, alarm)

    @property
    def fault(self) -> str | None:
        return (
            None if self.alarm == self.defective else "missed" if self.defective else "false alarm"
        )

    def lead_over(self, other: "Outcome") -> float:
        """Above 0 if this fixes the frame, and below if it breaks it. Passing it wrongly or
        stopping it wrongly weighs more than any overlap."""
        gain = self.overlap - other.overlap
        verdict = bool(other.fault) - bool(self.fault)
        return 2 * verdict + gain if verdict or abs(gain) >= MOVED else 0


def plant_figures(outcomes: Sequence[Outcome]) -> dict[str, int]:
    defective = sum(outcome.defective for outcome in outcomes)
    faults = [outcome.fault for outcome in outcomes]
    return {
        "defective": defective,
        "missed": faults.count("missed"),
        "good": len(outcomes) - defective,
        "false_alarms": faults.count("false alarm"),
    }
