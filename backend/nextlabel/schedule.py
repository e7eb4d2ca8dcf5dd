"""When the fine-tuned model is due for training."""

import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from nextlabel.errors import LabelStudioError
from nextlabel.project import Project
from nextlabel.store.labels import Label
from nextlabel.store.lineage import first_version
from nextlabel.store.versions import labels_known_to, made_for
from nextlabel_model.folds import VALIDATION
from nextlabel_model.tasks import TASKS

FIRST_LABELS, MORE_LABELS, GROWTH = 10, 20, 0.1
DRIFT_LABELS = 10
FEW_LABELS, AMONG_FEW = 20, 4  # with synthetic data: until so many, it trains after every so many
FIRST_PAUSE, LONGEST_PAUSE = 30, 3600


def changed_labels(known: Mapping[int, str], labels: Sequence[Label]) -> int:
    """How many tasks' labels were added, edited or deleted."""
    now = {label.task: label.digest for label in labels}
    return sum(known.get(task) != now.get(task) for task in known.keys() | now.keys())


def labels_lack(project: Project, labels: Sequence[Label]) -> str | None:
    """What is missing before anything can be learned."""
    if not (described := project.db.note("task")):
        return "the first round"
    task = TASKS[described["task"]](described)
    if task.can_learn(frozenset(label.classes) for label in labels):
        return None
    return task.needs + ", once approved" * bool(project.db.note("reviewed"))


def first_version_of(project: Project) -> str | None:
    synthetic = project.db.note("synthetic")
    task = project.db.note("task")
    return first_version(project.versions, task, synthetic) if synthetic else None


def lacks_first_version(project: Project) -> bool:
    return bool(project.db.note("synthetic")) and not first_version_of(project)


def training_waits_for(project: Project, labels: Sequence[Label]) -> str | None:
    """None when training is due."""
    if backlog := project.db.note("backlog"):
        return f"{backlog} labels that are still being read from Label Studio"
    lacking = labels_lack(project, [label for label in labels if label.fold != VALIDATION])
    if not (first := lacks_first_version(project)) and lacking:
        return lacking
    if project.db.note("training_requested"):
        return None
    if unfinished := project.db.note("training_unfinished"):
        pause = min(FIRST_PAUSE * 2 ** (unfinished["runs"] - 1), LONGEST_PAUSE)
        left = unfinished["time"] + pause - time.time()
        return f"{left:.0f} s more after an unfinished run, or Start Training" if left > 0 else None
    if first:
        return None
    last = next(project.versions.newest_first("finetuned"), None)
    known = labels_known_to(last if last and made_for(last, project.db.note("task")) else None)
    usual = max(MORE_LABELS, round(GROWTH * len(known))) if known else FIRST_LABELS
    usual = AMONG_FEW if project.db.note("synthetic") and len(labels) <= FEW_LABELS else usual
    needed = project.tuning.retrain_labels or usual
    needed = min(needed, DRIFT_LABELS) if project.db.note("drift") else needed
    missing = needed - changed_labels(known, labels)
    return f"{missing} more new or changed label(s), or Start Training" if missing > 0 else None


@contextmanager
def training_run(project: Project) -> Iterator[None]:
    """A run that fails, or whose worker is killed, is due again after a pause that doubles."""
    runs = (project.db.note("training_unfinished") or {"runs": 0})["runs"] + 1
    project.db.set_note("training_unfinished", {"runs": runs, "time": time.time()})
    project.db.set_note("training_requested", None)
    try:
        yield
    except Exception as error:
        # It was no fault of the run's, so another may well succeed.
        outside = isinstance(error, LabelStudioError | OSError | sqlite3.OperationalError)
        runs = 1 if outside else runs
        project.db.set_note("training_unfinished", {"runs": runs, "time": time.time()})
        raise
    project.db.set_note("training_unfinished", None)
