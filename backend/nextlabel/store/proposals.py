"""The proposals made so far. Those that an annotator may have seen are kept for good."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from nextlabel.store.database import Database, pack, unpack


@dataclass(frozen=True)
class Proposal:
    version: str
    result: list[dict[str, Any]]
    confidence: float | None


@dataclass(frozen=True)
class Proposals:
    """A proposal's `source` stands for the image and the control that it was drawn for."""

    db: Database

    def find(self, task: int, source: str, version: str | None = None) -> Proposal | None:
        """That version's, or else the newest."""
        rows = self.db.rows(
            "SELECT version, result, confidence FROM proposals WHERE task = ? AND source = ? "
            "AND version = coalesce(?, version) ORDER BY rowid DESC LIMIT 1",
            *(task, source, version),
        )
        return Proposal(rows[0][0], unpack(rows[0][1]), rows[0][2]) if rows else None

    def served(self, task: int, source: str, before: float) -> list[Proposal]:
        """Those first served before that time, newest first."""
        rows = self.db.rows(
            "SELECT version, result, confidence FROM proposals WHERE task = ? AND source = ? "
            "AND served AND served < ? ORDER BY served DESC",
            *(task, source, before),
        )
        return [Proposal(version, unpack(result), sure) for version, result, sure in rows]

    def add(self, task: int, source: str, proposal: Proposal) -> None:
        self.db.rows("DELETE FROM proposals WHERE task = ? AND NOT served", task)
        self.db.rows(
            "INSERT OR REPLACE INTO proposals VALUES (?, ?, ?, ?, ?, 0)",
            *(task, proposal.version, source, proposal.confidence, pack(proposal.result)),
        )

    def mark_served(self, versions: Iterable[tuple[int, str]]) -> None:
        self.db.each(
            "UPDATE proposals SET served = ? WHERE task = ? AND version = ? AND NOT served",
            ((time.time(), *version) for version in versions),
        )

    def want(self, tasks: Iterable[int]) -> None:
        """Note tasks that a request asked about and had no time for."""
        self.db.each("INSERT OR IGNORE INTO wanted VALUES (?)", ((task,) for task in tasks))

    def wanted(self) -> list[int]:
        return [task for (task,) in self.db.rows("SELECT task FROM wanted")]

    def unwant(self, tasks: Iterable[int]) -> None:
        self.db.each("DELETE FROM wanted WHERE task = ?", ((task,) for task in tasks))
