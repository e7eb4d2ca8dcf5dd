"""Our list of a project's tasks, and how far each one's image has been read."""

import random
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from nextlabel.store.database import Database
from nextlabel_model.frames import Size

CLAIM_SECONDS = 25
PAUSE = "min(5 << min(failures, 7), 600)"
"""The seconds until the next try, in SQL. A hiccup costs little, and so does a dead host."""
_CLAIMABLE = "projection IS NULL AND due <= ?1"
_OPEN = "id NOT IN (SELECT task FROM labels)"


class KnownImage(NamedTuple):
    task: int
    url: str
    key: str
    height: int
    width: int

    @property
    def size(self) -> Size:
        return self.height, self.width


@dataclass(frozen=True)
class Tasks:
    db: Database

    def add(self, urls: Iterable[tuple[int, str]]) -> None:
        """A task whose address has changed is read again."""
        # Images are read in a shuffled order, so those read so far are a fair sample.
        self.db.each(
            "INSERT INTO tasks (id, url, shuffle) VALUES (?1, ?2, ?1 * 2654435761 % 4294967296) "
            "ON CONFLICT (id) DO UPDATE SET url = ?2, image = NULL, projection = NULL, "
            "problem = NULL, failures = 0, due = 0 WHERE url != ?2",
            urls,
        )

    def remove(self, ids: Iterable[int]) -> None:
        self.db.each("DELETE FROM tasks WHERE id = ?", ((id,) for id in ids))

    def ids(self) -> set[int]:
        return {id for (id,) in self.db.rows("SELECT id FROM tasks")}

    def url(self, id: int) -> str:
        rows = self.db.rows("SELECT url FROM tasks WHERE id = ?", id)
        return str(rows[0][0]) if rows else ""

    def image(self, id: int, url: str) -> KnownImage | None:
        return next(iter(self._images("id = ? AND url = ?", id, url)), None)

    def showing(self, key: str) -> list[int]:
        return [image.task for image in self._images("image = ?", key)]

    def pool(self, projection: str) -> list[KnownImage]:
        """The tasks that have been read, and that nobody has labelled or skipped, by id."""
        # The plus keeps SQLite off the index, which is slower for nearly all the rows.
        return self._images(f"+projection = ? AND {_OPEN} ORDER BY id", projection)

    def around(self, id: int, count: int) -> tuple[list[KnownImage], list[KnownImage]]:
        """By id: a sample of the images up to `id` with the latest of them, and those after it.

        Frames that came to us for being odd or doubtful say nothing of the line as a whole.
        """
        fair = "id NOT IN (SELECT task FROM arrivals WHERE task AND "
        fair += "json_extract(facts, '$.reason') != 'random')"
        older = {
            *self._images(f"{fair} AND id <= ? ORDER BY shuffle LIMIT ?", id, count),
            *self._images(f"{fair} AND id <= ? ORDER BY id DESC LIMIT ?", id, count // 5),
        }
        return sorted(older), self._images(f"{fair} AND id > ? ORDER BY id LIMIT ?", id, count)

    def last(self) -> int:
        return int(self.db.rows("SELECT coalesce(max(id), 0) FROM tasks")[0][0])

    def sample(self, count: int) -> list[tuple[int, str]]:
        """The first in the order of reading, without those that have just failed."""
        query = "SELECT id, url FROM tasks WHERE problem IS NULL OR due <= ? "
        return self.db.rows(query + "ORDER BY failures, shuffle LIMIT ?", time.time(), count)

    def some_read(self, projection: str, count: int) -> list[str]:
        """The keys of read images from all over the list, and others each time."""
        read = "FROM tasks WHERE projection = ?1 AND failures = 0"
        query = f"SELECT image {read} AND shuffle >= ?2 * (SELECT max(shuffle) {read}) LIMIT 1"
        found = (self.db.rows(query, projection, random.random()) for _ in range(count))
        return [key for rows in found for (key,) in rows]

    def read_until(self) -> int:
        """The id up to which no image waits or is being read, but for those that keep failing."""
        waiting = "projection IS NULL AND failures < 3"
        [(first,)] = self.db.rows(f"SELECT min(+id) FROM tasks WHERE {waiting}")
        return self.last() if first is None else int(first) - 1

    def claim(self, count: int) -> list[tuple[int, str]]:
        """Unread ones that no other worker will get for a while. Those never tried come first.

        Each counts as failed until it is marked read, so an image that kills its worker goes last.
        The order is random, or those that are claimed with it would never get their turn.
        """
        claimed = self.db.rows(
            f"UPDATE tasks SET due = ?1 + max({CLAIM_SECONDS}, {PAUSE}), failures = failures + 1 "
            f"WHERE id IN (SELECT id FROM tasks WHERE {_CLAIMABLE} ORDER BY failures, shuffle "
            "LIMIT ?2) RETURNING id, url",
            *(time.time(), count),
        )
        return random.sample(claimed, len(claimed))

    def any_to_claim(self) -> bool:
        return bool(self.db.rows(f"SELECT 1 FROM tasks WHERE {_CLAIMABLE} LIMIT 1", time.time()))

    def read_again(self, unless: str = "") -> None:
        """All that were not read with that projection."""
        other = "(projection < ?1 OR projection > ?1)"
        if self.db.rows(f"SELECT 1 FROM tasks WHERE {other} LIMIT 1", unless):
            self.db.rows(f"UPDATE tasks SET projection = NULL WHERE {other}", unless)

    def unranked(self, count: int) -> list[int]:
        rows = self.db.rows(
            f"SELECT id FROM tasks WHERE image IS NOT NULL AND problem IS NULL AND {_OPEN} AND id "
            "NOT IN (SELECT task FROM picks WHERE score IS NOT NULL) ORDER BY shuffle LIMIT ?",
            max(count, 0),
        )
        return [id for (id,) in rows]

    def mark_read(self, id: int, url: str, key: str, size: Size, projection: str) -> None:
        self.db.rows(
            "UPDATE tasks SET image = ?, height = ?, width = ?, projection = ?, problem = NULL, "
            "failures = 0, due = 0 WHERE id = ? AND url = ?",
            *(key, *size, projection, id, url),
        )

    def mark_failed(self, id: int, url: str, problem: str, *, if_unread: bool = False) -> None:
        self.db.rows(
            f"UPDATE tasks SET projection = NULL, problem = ?, due = ? + {PAUSE} "
            "WHERE id = ? AND url = ? AND (projection IS NULL OR NOT ?)",
            *(problem, time.time(), id, url, if_unread),
        )

    def counts(self) -> dict[str, int]:
        # Apart, so that each count needs only an index.
        kinds = {"total": "1", "read": "projection > ''", "unreadable": "problem IS NOT NULL"}
        parts = (f"(SELECT count(*) FROM tasks WHERE {condition})" for condition in kinds.values())
        return dict(zip(kinds, self.db.rows(f"SELECT {', '.join(parts)}")[0], strict=True))

    def problems(self) -> list[tuple[int, str]]:
        return self.db.rows("SELECT id, problem FROM tasks WHERE problem IS NOT NULL")

    def _images(self, condition: str, *values: object) -> list[KnownImage]:
        query = "SELECT id, url, image, height, width FROM tasks WHERE image IS NOT NULL AND "
        return list(map(KnownImage._make, self.db.rows(query + condition, *values)))
