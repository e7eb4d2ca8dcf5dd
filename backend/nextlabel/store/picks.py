"""What was asked and why, and what Label Studio's queue holds as a result."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from nextlabel.store.database import Database
from nextlabel_model.acquisition.batch import Pick
from nextlabel_model.acquisition.shortlist import History


class Queued(NamedTuple):
    task: int
    reason: str
    uncertainty: float | None
    kind: int | None
    score: float
    shown: str | None
    """The version whose proposal its newest row holds."""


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
            "SELECT picks.* FROM picks JOIN tasks ON id = task WHERE score IS NOT NULL "
            "AND task NOT IN (SELECT task FROM labels) ORDER BY score, task"
        )
        return list(map(Queued._make, rows))

    def wrongly_ranked(self) -> list[int]:
        """Skipped since they were picked, or their image has gone."""
        rows = self.db.rows(
            "SELECT task FROM picks JOIN tasks ON id = task LEFT JOIN labels USING (task) "
            "WHERE score IS NOT NULL "
            "AND (state = 'skipped' OR state IS NULL AND tasks.problem IS NOT NULL)"
        )
        return [task for (task,) in rows]

    def unrank(self, tasks: Iterable[int]) -> None:
        """Note that Label Studio holds no rank for these any more."""
        self.db.each("UPDATE picks SET score = NULL WHERE task = ?", ((task,) for task in tasks))

    def answered(self) -> dict[str, int]:
        """By the reason for asking."""
        query = "SELECT reason, count(*) FROM picks JOIN labels USING (task) GROUP BY reason"
        return dict(self.db.rows(query))

    def history(self) -> History:
        waiting = [pick.task for pick in self.queue() if pick.reason in ("start", "random")]
        return History.of(self.answered(), waiting)
