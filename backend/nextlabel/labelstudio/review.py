"""Whether a second person has checked a label, and which annotation of a task counts."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

from nextlabel.labelstudio.marks import APPROVED, REJECTED, ticked
from nextlabel.labelstudio.projects import Answer, Json
from nextlabel_model.comparison import agreement
from nextlabel_model.tasks import Task

_ENTERPRISE = {"accepted": APPROVED, "fixed_and_accepted": APPROVED, "rejected": REJECTED}


class Seen(NamedTuple):
    """An annotation as it was last read. Label Studio keeps only its last editor."""

    saved: str
    tick: str | None
    drawing: str
    verdict: str | None


@dataclass(frozen=True)
class Checks:
    """What a project asks of a label."""

    control: str | None
    """The name of its review control."""
    enterprise: bool
    """Whether it uses Enterprise's reviews."""
    agreement: float
    waived: bool = False
    """Review was turned off, and the control had to stay. Its rejections still count."""

    @property
    def reviewed(self) -> bool:
        return bool(self.control and not self.waived) or self.enterprise

    def candidates(self, answer: Answer) -> list[Json]:
        """With nothing to check, only the first annotation matters."""
        return answer.annotations[: None if self.reviewed or answer.overlap > 1 else 1]

    def see(self, annotation: Json, drawing: str, before: Seen | None) -> Seen:
        ticks, saved = ticked(annotation, self.control), annotation["updated_at"]
        tick = next((verdict for verdict in (REJECTED, APPROVED) if verdict in ticks), None)
        by_another = annotation.get("updated_by") not in (None, annotation["completed_by"])
        verdict = tick if by_another else None
        if before and before.tick == tick:
            if before.saved == saved:
                verdict = before.verdict
            elif before.drawing != drawing:
                verdict = None  # the tick was left over from the drawing before
            elif before.verdict == APPROVED:
                verdict = APPROVED
        return Seen(saved, tick, drawing, verdict)

    def settle(
        self, task: Task, answer: Answer, truths: Mapping[int, Any], seen: Mapping[int, Seen]
    ) -> tuple[str, Json]:
        """The label's state, and the annotation that it stands for. The mappings are by its id."""
        every = self.candidates(answer)
        if not self.reviewed and answer.overlap <= 1:
            rejected = self.control and seen[every[0]["id"]].verdict == REJECTED
            return "rework" if rejected else "verified", every[0]
        verdicts = {a["id"]: enterprise_verdict(a) or seen[a["id"]].verdict for a in every}
        standing = [a for a in every if verdicts[a["id"]] != REJECTED]
        if not standing:
            return "rework", every[0]
        for annotation in standing:
            if verdicts[annotation["id"]] or (annotation["ground_truth"] and not self.reviewed):
                return "verified", annotation
        pairs = [
            (a, b) for a, b in combinations(standing, 2) if a["completed_by"] != b["completed_by"]
        ]
        for first, second in pairs if answer.overlap > 1 else ():
            if agreement(task, truths[first["id"]], truths[second["id"]]) >= self.agreement:
                return "verified", first
        return "review" if self.reviewed else "agreement" if pairs else "overlap", standing[0]


def enterprise_verdict(annotation: Json) -> str | None:
    """A later edit replaces the last action."""
    by_another = annotation.get("last_created_by") != annotation["completed_by"]
    return _ENTERPRISE.get(annotation.get("last_action") or "") if by_another else None
