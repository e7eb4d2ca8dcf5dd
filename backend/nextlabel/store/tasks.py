"""Our list of a project's tasks, and how far each one's image has been read."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from nextlabel.store.database import Database
from nextlabel_model.frames import Size

RETRY_SECONDS = 600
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
            "problem = NULL, tried = NULL WHERE url != ?2",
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
        """The tasks that have been read, and that nobody has labelled or skipped."""
        return self._images(f"projection = ? AND problem IS NULL AND {_OPEN}", projection)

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

    def unread(self, projection: str, count: int) -> list[tuple[int, str]]:
        """Those never tried come first. Those that failed are tried again after a while."""
        query = "SELECT id, url FROM tasks WHERE {} ORDER BY shuffle LIMIT ?"
        return self.db.rows(
            query.format("problem IS NULL AND projection IS NOT ?"), projection, count
        ) or self.db.rows(
            query.format("problem IS NOT NULL AND tried < ?"), time.time() - RETRY_SECONDS, count
        )

    def unranked(self, count: int) -> list[int]:
        rows = self.db.rows(
            f"SELECT id FROM tasks WHERE image IS NOT NULL AND problem IS NULL AND {_OPEN} AND id "
            "NOT IN (SELECT task FROM picks WHERE score IS NOT NULL) ORDER BY shuffle LIMIT ?",
            max(count, 0),
        )
        return [id for (id,) in rows]

    def mark_read(self, id: int, url: str, key: str, size: Size, projection: str) -> None:
        self.db.rows(
            "UPDATE tasks SET image = ?, height = ?, width = ?, projection = ?, problem = NULL "
            "WHERE id = ? AND url = ?",
            *(key, *size, projection, id, url),
        )

    def mark_failed(self, id: int, url: str, problem: str) -> None:
        self.db.rows(
            "UPDATE tasks SET problem = ?, tried = ? WHERE id = ? AND url = ?",
            *(problem, time.time(), id, url),
        )

    def counts(self) -> dict[str, int]:
        [counts] = self.db.rows(
            "SELECT count(*), total(image IS NOT NULL AND problem IS NULL), count(problem) "
            "FROM tasks"
        )
        return dict(zip(("total", "read", "unreadable"), map(int, counts), strict=True))

    def problems(self) -> list[tuple[int, str]]:
        return self.db.rows("SELECT id, problem FROM tasks WHERE problem IS NOT NULL")

    def _images(self, condition: str, *values: object) -> list[KnownImage]:
        query = "SELECT id, url, image, height, width FROM tasks WHERE image IS NOT NULL AND "
        return list(map(KnownImage._make, self.db.rows(query + condition, *values)))
