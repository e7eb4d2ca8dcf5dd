"""When the fine-tuned model is due for training."""

import time
from collections.abc import Mapping, Sequence

from nextlabel.project import Project
from nextlabel.store.labels import Label
from nextlabel.store.versions import labels_known_to

FIRST_LABELS, GROWTH = 20, 0.1
PAUSE_AFTER_FAILURE = 300


def changed_labels(known: Mapping[int, str], labels: Sequence[Label]) -> int:
    """How many tasks' labels were added, edited or deleted."""
    now = {label.task: label.digest for label in labels}
    return sum(known.get(task) != now.get(task) for task in known.keys() | now.keys())


def training_waits_for(project: Project, labels: Sequence[Label]) -> str | None:
    """None when training is due."""
    if backlog := project.db.note("backlog"):
        return f"{backlog} labels that are still being read from Label Studio"
    if not any(label.teaches for label in labels):
        return "a label with an object drawn on it"
    if project.db.note("training_requested"):
        return None
    failure = project.db.note("failure:train")
    if failure and time.time() < failure["time"] + PAUSE_AFTER_FAILURE:
        return "a few minutes to pass since its last failure, or Start Training"
    known = labels_known_to(next(project.versions.newest_first("finetuned"), None))
    needed = project.tuning.retrain_labels or max(FIRST_LABELS, round(GROWTH * len(known)))
    missing = needed - changed_labels(known, labels)
    return f"{missing} more new or changed label(s), or Start Training" if missing > 0 else None
