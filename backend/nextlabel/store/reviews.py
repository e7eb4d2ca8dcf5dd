"""What has been seen of each annotation's review, and how doubtful the waiting labels are."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from nextlabel.store.database import Database


class Weighed(NamedTuple):
    digest: str
    doubt: float
    labels: int
    """How many the scout had."""


@dataclass(frozen=True)
class Reviews:
    db: Database

    def seen(self, annotation: int) -> tuple[Any, ...] | None:
        rows = self.db.rows("SELECT * FROM reviews WHERE annotation = ?", annotation)
        return rows[0][1:] if rows else None

    def set_seen(self, annotation: int, seen: tuple[Any, ...]) -> None:
        self.db.rows("REPLACE INTO reviews VALUES (?, ?, ?, ?, ?)", annotation, *seen)

    def doubts(self) -> dict[int, Weighed]:
        return {task: Weighed(*rest) for task, *rest in self.db.rows("SELECT * FROM doubts")}

    def set_doubt(self, task: int, weighed: Weighed) -> None:
        self.db.rows("REPLACE INTO doubts VALUES (?, ?, ?, ?)", task, *weighed)
