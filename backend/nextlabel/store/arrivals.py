"""Frames that came to us, and not through Label Studio. Each is to become one task."""

import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from nextlabel.store.database import Database
from nextlabel_model.files import write_whole

KEY = "frame_id"
"""In the task's data."""


class Waiting(NamedTuple):
    id: str
    facts: dict[str, Any]
    address: str | None
    """Of its file, once that is uploaded."""
    tried: float | None
    """When it was last sent, in vain or with no answer."""


@dataclass(frozen=True)
class Arrivals:
    db: Database
    directory: Path

    def add(self, id: str, facts: Mapping[str, Any], image: bytes) -> None:
        """A repeat changes nothing."""
        if not self.db.rows("SELECT 1 FROM arrivals WHERE id = ?", id):
            write_whole(self.directory / id, image)
            self.db.rows(
                "INSERT OR IGNORE INTO arrivals (id, facts) VALUES (?, ?)", id, json.dumps(facts)
            )

    def waiting(self) -> list[Waiting]:
        query = "SELECT id, facts, address, tried FROM arrivals WHERE task IS NULL "
        query += "ORDER BY tried, rowid"
        return [Waiting(id, json.loads(facts), *rest) for id, facts, *rest in self.db.rows(query)]

    def count_waiting(self) -> int:
        return int(self.db.rows("SELECT count(*) FROM arrivals WHERE task IS NULL")[0][0])

    def image(self, id: str) -> bytes:
        return (self.directory / id).read_bytes()

    def mark_uploaded(self, id: str, address: str) -> None:
        self.db.rows("UPDATE arrivals SET address = ? WHERE id = ?", address, id)

    def mark_tried(self, ids: Iterable[str]) -> None:
        when = time.time()
        self.db.each("UPDATE arrivals SET tried = ? WHERE id = ?", ((when, id) for id in ids))

    def link(self, tasks: Iterable[Mapping[str, Any]]) -> None:
        """Those that have turned up among Label Studio's tasks are done."""
        found = {str(task["data"][KEY]): task["id"] for task in tasks if KEY in task["data"]}
        done = [one.id for one in self.waiting() if one.id in found] if found else []
        self.db.each("UPDATE arrivals SET task = ? WHERE id = ?", ((found[id], id) for id in done))
        for id in done:
            (self.directory / id).unlink(missing_ok=True)

    def task(self, id: str) -> int | None:
        rows = self.db.rows("SELECT task FROM arrivals WHERE id = ?", id)
        return rows[0][0] if rows else None

    def forget(self, id: str) -> None:
        self.db.rows("DELETE FROM arrivals WHERE id = ?", id)

    def facts(self, task: int) -> dict[str, Any]:
        rows = self.db.rows("SELECT facts FROM arrivals WHERE task = ?", task)
        return dict(json.loads(rows[0][0])) if rows else {}

    def facts_by_task(self) -> dict[int, dict[str, Any]]:
        rows = self.db.rows("SELECT task, facts FROM arrivals WHERE task")
        return {task: json.loads(facts) for task, facts in rows}
