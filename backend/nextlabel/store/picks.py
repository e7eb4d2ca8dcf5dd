"""What was asked and why, and what Label Studio's queue holds as a result."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load, save

from nextlabel.store.database import Database
from nextlabel_model.acquisition.batch import Pick
from nextlabel_model.acquisition.shortlist import History
from nextlabel_model.frames import Bytes, Floats


class Queued(NamedTuple):
    task: int
    reason: str
    uncertainty: float | None
    kind: int | None
    score: float
    shown: str | None
    """The version whose proposal its newest row holds."""
    note: str | None
    """A pin's."""


@dataclass(frozen=True)
class Picks:
    """One row per task ever picked, with its latest reason. It outlives the answer."""

    db: Database

    def record(self, picks: Iterable[tuple[Pick, float, str | None]]) -> None:
        self.db.each(
            "INSERT OR REPLACE INTO picks VALUES (?, ?, ?, ?, ?, ?)",
            ((p.id, p.reason, p.uncertainty, p.kind, score, shown) for p, score, shown in picks),
        )

    def mark_shown(self, tasks: Iterable[int], version: str | None) -> None:
        self.db.each("UPDATE picks SET shown = ? WHERE task = ?", ((version, t) for t in tasks))

    def queue(self) -> list[Queued]:
        """The unanswered ranked tasks, in the order in which Label Studio serves them."""
        rows = self.db.rows(
            "SELECT picks.*, note FROM picks JOIN tasks ON id = task LEFT JOIN pins USING (task) "
            "WHERE score IS NOT NULL AND task NOT IN (SELECT task FROM labels) ORDER BY score, task"
        )
        return list(map(Queued._make, rows))

    def why(self, task: int) -> tuple[str, float | None]:
        """Its reason and uncertainty."""
        rows = self.db.rows("SELECT reason, uncertainty FROM picks WHERE task = ?", task)
        return rows[0] if rows else ("unranked", None)

    def set_doubt_maps(self, maps: Mapping[int, Floats]) -> None:
        self.db.each(
            "REPLACE INTO doubt_maps VALUES (?, ?)",
            (
                (task, save({"cells": (cells * 255).astype(np.uint8)}))
                for task, cells in maps.items()
            ),
        )
        self.db.rows("DELETE FROM doubt_maps WHERE task IN (SELECT task FROM labels)")

    def doubt_map(self, task: int) -> Bytes | None:
        rows = self.db.rows("SELECT cells FROM doubt_maps WHERE task = ?", task)
        return load(rows[0][0])["cells"] if rows else None

    def wrongly_ranked(self) -> list[int]:
        """Skipped since they were picked, or their image has gone, or their pin."""
        rows = self.db.rows(
            "SELECT task FROM picks JOIN tasks ON id = task LEFT JOIN labels USING (task) "
            "WHERE score IS NOT NULL "
            "AND (state IN ('skipped', 'unusable') AND annotation IS NULL "
            "OR state IS NULL AND (tasks.problem IS NOT NULL "
            "OR reason IN ('pinned', 'similar') AND task NOT IN (SELECT task FROM pins)))"
        )
        return [task for (task,) in rows]

    def unrank(self, tasks: Iterable[int]) -> None:
        """Note that Label Studio holds no rank for these any more."""
        self.db.each("UPDATE picks SET score = NULL WHERE task = ?", ((task,) for task in tasks))

    def unrank_queue(self) -> None:
        self.unrank(pick.task for pick in self.queue())

    def answered(self) -> dict[str, int]:
        """By the reason for asking."""
        query = "SELECT reason, count(*) FROM picks JOIN labels USING (task) GROUP BY reason"
        return dict(self.db.rows(query))

    def history(self) -> History:
        waiting = [pick.task for pick in self.queue() if pick.reason in ("start", "random")]
        return History.of(self.answered(), waiting)
