"""The tasks that someone has put at the front of the queue."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from nextlabel.store.database import Database
from nextlabel_model.acquisition.shortlist import Reason


class Pin(NamedTuple):
    task: int
    reason: Reason
    note: str


@dataclass(frozen=True)
class Pins:
    db: Database

    def add(self, pins: Iterable[Pin]) -> None:
        self.db.each(
            "INSERT INTO pins (task, reason, note) VALUES (?1, ?2, ?3) "
            "ON CONFLICT (task) DO UPDATE SET reason = ?2, note = ?3 WHERE ?2 = 'pinned'",
            pins,
        )

    def waiting(self) -> list[Pin]:
        """Those unanswered, in the order in which they were pinned, and similar frames last."""
        rows = self.db.rows(
            "SELECT task, reason, note FROM pins JOIN tasks ON id = task WHERE problem IS NULL "
            "AND task NOT IN (SELECT task FROM labels) ORDER BY reason, place"
        )
        return list(map(Pin._make, rows))

    def clear(self) -> int:
        """Returns how many were unanswered."""
        waiting = self.waiting()
        self.db.rows("DELETE FROM pins")
        return len(waiting)
