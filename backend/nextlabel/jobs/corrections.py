"""Measuring a label against the proposal that its annotator was shown."""

import math
from datetime import datetime
from typing import Any

from nextlabel.labelstudio.control import Control
from nextlabel.labelstudio.projects import Answer, Json
from nextlabel.project import Project
from nextlabel.proposals import source
from nextlabel.store.corrections import Corrected
from nextlabel.store.proposals import Proposal
from nextlabel_model.comparison import change
from nextlabel_model.frames import Size


def note_correction(
    project: Project, control: Control, answer: Answer, annotation: Json, truth: Any, size: Size
) -> None:
    if not (shown := _shown(project, control, answer, annotation)):
        return
    task, proposed = control.task, control.read(shown.result, size)
    overlaps = zip(task.classes, task.overlap(proposed, truth).tolist(), strict=True)
    reason, uncertainty = project.picks.why(answer.task)
    project.corrections.put(
        Corrected(
            answer.task,
            _made(annotation),
            shown.version,
            reason,
            change(task, proposed, truth),
            uncertainty,
            bool(shown.result),
            {name: 1 - shared / either for name, (shared, either) in overlaps if either},
        )
    )


def _shown(project: Project, control: Control, answer: Answer, annotation: Json) -> Proposal | None:
    """The one that the editor copied. After a draft it no longer says, and then the newest."""
    drawn_for = source(control, control.picture.url(answer.data))
    parent = next(
        (p for p in answer.predictions if p["id"] == annotation.get("parent_prediction")), None
    )
    # A reviewer's look at an older label has a proposal drawn too, which its author never saw.
    served = project.proposals.served(
        answer.task, drawn_for, math.inf if parent else _made(annotation)
    )
    if parent:
        named = [p for p in served if project.version_label(p.version) == parent["model_version"]]
        served = named or [p for p in served if p.result == parent["result"]]
    return served[0] if served else None


def _made(annotation: Json) -> float:
    return datetime.fromisoformat(annotation["created_at"]).timestamp()
