"""How much each label differs from the proposal that its annotator was shown."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from nextlabel.store.database import Database


class Corrected(NamedTuple):
    task: int
    time: float
    version: str
    reason: str
    change: float
    uncertainty: float | None
    drawn: bool
    classes: dict[str, float]
    """The change in each class that the proposal or the label holds."""


@dataclass(frozen=True)
class Corrections:
    db: Database

    def put(self, corrected: Corrected) -> None:
        self.db.rows(
            "REPLACE INTO corrections VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            *(*corrected[:-1], json.dumps(corrected.classes)),
        )

    def latest(self, count: int = -1) -> list[Corrected]:
        """Oldest first. Those of rejected labels and unusable frames do not count."""
        rows = self.db.rows(
            "SELECT corrections.* FROM corrections JOIN labels USING (task) WHERE digest NOT NULL "
            "AND state NOT IN ('rework', 'unusable') ORDER BY time DESC LIMIT ?",
            count,
        )
        return [Corrected._make([*row[:-1], json.loads(row[-1])]) for row in reversed(rows)]
