"""Our copy of each task's answer, and each verified image's fold."""

import hashlib
import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nextlabel.store.database import Database, pack, unpack
from nextlabel.store.tasks import PAUSE, KnownImage
from nextlabel_model.folds import Traits
from nextlabel_model.frames import Frame
from nextlabel_model.tasks import Task

WAITING = {
    "review": "a second person's approval",
    "rework": "rework after a rejection",
    "overlap": "a second annotation",
    "agreement": "their annotators to agree",
}
"""The states of labels that do not train yet, and what each waits for."""
STATES = ("verified", *WAITING, "skipped", "unusable", "unreadable")


class Label(NamedTuple):
    task: int
    annotation: int
    image: str
    height: int
    width: int
    digest: str
    """Of the image and of what is drawn on it."""
    classes: dict[str, str]
    """For each class in it, a digest of where that is drawn."""
    fold: int
    """-1 if its image has never been verified."""


def class_digests(task: Task, truth: Any) -> dict[str, str]:
    outlines = task.outlines(truth).items()
    return {task.classes[i - 1]: hashlib.sha256(where).hexdigest()[:16] for i, where in outlines}


def label_digest(image: str, classes: Mapping[str, str]) -> str:
    """Of what is drawn, not of its JSON: pressing Update with no change withdraws nothing."""
    return hashlib.sha256(json.dumps([image, classes], sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Labels:
    db: Database

    def stamps(self) -> dict[int, str]:
        return dict(self.db.rows("SELECT task, stamp FROM labels"))

    def outdated(self, control: str) -> set[int]:
        """Read under another labelling config."""
        return {t for (t,) in self.db.rows("SELECT task FROM labels WHERE control != ?", control)}

    def suspend(self, control: str) -> None:
        """What was verified under other rules must not train while it waits to be read again."""
        self.db.rows(
            "UPDATE labels SET state = 'review' WHERE state = 'verified' AND control != ?", control
        )

    def due_for_retry(self, count: int) -> list[int]:
        rows = self.db.rows(
            f"SELECT task FROM labels WHERE state = 'unreadable' AND synced + {PAUSE} < ? "
            "ORDER BY synced LIMIT ?",
            *(time.time(), count),
        )
        return [task for (task,) in rows]

    def image(self, task: int, url: str) -> KnownImage | None:
        """The one that the task's label was last read with, if its address is the same."""
        query = "SELECT task, url, image, height, width FROM labels WHERE task = ? AND url = ?"
        return next(map(KnownImage._make, self.db.rows(query, task, url)), None)

    def remove(self, tasks: Iterable[int]) -> None:
        rows = [(task,) for task in tasks]
        for table in ("corrections", "doubts", "labels"):
            self.db.each(f"DELETE FROM {table} WHERE task = ?", rows)

    def set_aside(self, task: int, stamp: str, control: str, problem: str | None) -> None:
        """Skipped or, with a problem, unreadable. It neither trains nor is asked again."""
        self.db.rows(
            "REPLACE INTO labels (task, stamp, control, state, synced, problem, failures) "
            "SELECT ?1, ?, ?, ?, ?, ?, coalesce(max(failures), 0) + 1 FROM labels "
            "WHERE task = ?1 AND problem IS NOT NULL",
            *(task, stamp, control, "unreadable" if problem else "skipped", time.time(), problem),
        )

    def put(
        self,
        task: int,
        stamp: str,
        control: str,
        state: str,
        annotation: int | None,
        url: str,
        frame: Frame,
        classes: Mapping[str, str],
        results: object,
    ) -> None:
        digest = label_digest(frame.key, classes)
        # Kept by digest, so that a training run still finds a label that is edited meanwhile.
        if state != "unusable":
            self.db.rows("INSERT OR REPLACE INTO results VALUES (?, ?)", digest, pack(results))
        self.db.rows(
            "REPLACE INTO labels VALUES (?, ?, ?, ?, ?, ?, NULL, ?, ?, ?, ?, ?, ?, 0)",
            *(task, stamp, control, state, time.time(), annotation, url, frame.key, *frame.size),
            *(digest, json.dumps(classes)),
        )

    def verified(self) -> list[Label]:
        return self.having("verified")

    def having(self, *states: str) -> list[Label]:
        """Oldest first."""
        rows = self.db.rows(
            "SELECT task, annotation, image, height, width, digest, labels.classes, "
            "coalesce(fold, -1) * (image NOT IN (SELECT image FROM reserved)) "
            "FROM labels LEFT JOIN folds USING (image) "
            f"WHERE state IN ({', '.join('?' * len(states))}) ORDER BY stamp, task",
            *states,
        )
        return [Label._make([*row[:6], json.loads(row[6]), row[7]]) for row in rows]

    def results(self, digest: str) -> Any:
        return unpack(self.db.rows("SELECT results FROM results WHERE digest = ?", digest)[0][0])

    def last_annotation(self) -> int:
        """Label Studio numbers them in the order in which they are made."""
        return int(self.db.rows("SELECT coalesce(max(annotation), 0) FROM labels")[0][0])

    def counts(self) -> dict[str, int]:
        found = self.db.rows("SELECT state, count(*) FROM labels GROUP BY state")
        return dict.fromkeys(STATES, 0) | dict(found)

    def problems(self) -> list[tuple[int, str]]:
        return self.db.rows("SELECT task, problem FROM labels WHERE problem IS NOT NULL")

    def reserve(self, task: int, image: str | None) -> None:
        """That image, and so its copies too, is in the validation fold, and for that alone."""
        if image:
            self.db.rows("REPLACE INTO reserved VALUES (?, ?)", task, image)
        else:
            self.db.rows("DELETE FROM reserved WHERE task = ?", task)

    def reserved(self) -> set[str]:
        return {image for (image,) in self.db.rows("SELECT image FROM reserved")}

    def folds(self) -> dict[str, tuple[int, list[str], Traits]]:
        """By image: its fold, its classes when first seen, and its traits."""
        return {
            image: (fold, json.loads(classes), Traits(*(np.frombuffer(t, "<f4") for t in traits)))
            for image, fold, classes, *traits in self.db.rows("SELECT * FROM folds")
        }

    def set_fold(self, image: str, fold: int, classes: list[str], traits: Traits) -> None:
        self.db.rows(
            "INSERT OR IGNORE INTO folds VALUES (?, ?, ?, ?, ?)",
            *(image, fold, json.dumps(classes), *(t.astype("<f4").tobytes() for t in traits)),
        )
