"""A folder that fills up, as a source of frames."""

import math
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path

from nextlabel.errors import NextlabelError
from nextlabel.line.shots import Shot, Unreadable
from nextlabel_model.datasets.images import SUFFIXES
from nextlabel_model.errors import ImageError
from nextlabel_model.frames import MAX_BYTES, decode_image

SETTLE_SECONDS, PATIENCE_SECONDS, FORGET_SECONDS = 0.3, 30, 6 * 3600
_SCHEMA = """
CREATE TABLE IF NOT EXISTS seen (name BLOB PRIMARY KEY, size, changed) WITHOUT ROWID;
CREATE TEMP TABLE listed (name BLOB PRIMARY KEY, size, changed) WITHOUT ROWID;
CREATE TEMP TABLE failed (name BLOB PRIMARY KEY, size, changed, since) WITHOUT ROWID;
CREATE TEMP TABLE gone (name BLOB PRIMARY KEY) WITHOUT ROWID;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
"""
_NEW = "SELECT * FROM (SELECT * FROM listed EXCEPT SELECT * FROM seen) ORDER BY changed, name"


def folder_shots(
    folder: Path, memory: Path | None, *, once: bool
) -> Iterator[Shot | Unreadable | None]:
    """Each file once, oldest first, and again if it is replaced. None, while there is none.

    What has been seen is kept in the file `memory`, so that this process does not grow.
    """
    with closing(sqlite3.connect(memory or "", isolation_level=None)) as db:
        db.executescript(_SCHEMA)
        forgot = -math.inf
        while True:
            began = time.monotonic()
            _list(db, folder, forget=(due := began > forgot + FORGET_SECONDS))
            forgot = began if due else forgot
            listed, unfinished = time.monotonic(), False
            time.sleep(SETTLE_SECONDS)
            for name, *stamp in db.execute(_NEW):
                found = _read(folder, name, stamp)
                if isinstance(found, Unreadable) and not once:
                    db.execute(
                        "DELETE FROM failed WHERE name = ? AND changed != ?", (name, stamp[1])
                    )
                    db.execute(
                        "INSERT OR IGNORE INTO failed VALUES (?, ?, ?, ?)", (name, *stamp, began)
                    )
                    [since] = db.execute(
                        "SELECT since FROM failed WHERE name = ?", (name,)
                    ).fetchone()
                    found = found if began > since + PATIENCE_SECONDS else None
                if found:
                    yield found
                    db.execute("REPLACE INTO seen VALUES (?, ?, ?)", (name, *stamp))
                    db.execute("DELETE FROM failed WHERE name = ?", (name,))
                unfinished |= not found
            if once and not unfinished:
                return
            yield None
            # A listing may take long, and must leave most of the time to others.
            time.sleep(max(listed + 3 * (listed - began) - time.monotonic(), 0))


def _list(db: sqlite3.Connection, folder: Path, *, forget: bool) -> None:
    db.execute("BEGIN")
    db.execute("DELETE FROM listed")
    db.executemany("REPLACE INTO listed VALUES (?, ?, ?)", _files(bytes(folder), b""))
    db.execute("DELETE FROM gone WHERE name IN (SELECT name FROM listed)")
    if forget:  # only what has been missing since the last time: a share may be away for a while
        db.execute("DELETE FROM seen WHERE name IN gone")
        db.execute("DELETE FROM failed WHERE name NOT IN (SELECT name FROM listed)")
        db.execute("DELETE FROM gone")
        db.execute("INSERT INTO gone SELECT name FROM seen EXCEPT SELECT name FROM listed")
    db.execute("COMMIT")


def _files(folder: bytes, below: bytes) -> Iterator[tuple[bytes, int, int]]:
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                suffix = os.fsdecode(b"." + entry.name.rpartition(b".")[2].lower())
                if entry.name.startswith(b"."):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    yield from _files(entry.path, below + entry.name + b"/")
                elif suffix in SUFFIXES and entry.is_file() and (stamp := _stamp(entry.path)):
                    yield below + entry.name, *stamp
    except OSError as error:
        if not below and isinstance(error, PermissionError):
            raise NextlabelError(f"{os.fsdecode(folder)} cannot be read. Allow it.") from None


def _stamp(path: bytes | Path) -> tuple[int, int] | None:
    try:
        facts = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return facts.st_size, facts.st_mtime_ns


def _read(folder: Path, name: bytes, listed: list[int]) -> Shot | Unreadable | None:
    """None if it has changed since it was listed: it is still being written."""
    path, (size, changed) = folder / os.fsdecode(name), listed
    place: dict[str, object] = {"file": name.decode(errors="replace")}
    try:
        if size > MAX_BYTES:
            raise ImageError(f"The file is over {MAX_BYTES >> 20} MiB.")
        data = path.read_bytes()
        if _stamp(path) != (size, changed):
            return None
        taken = datetime.fromtimestamp(changed / 1e9).astimezone()
        return Shot(decode_image(data), taken, time.monotonic(), place, data)
    except OSError as error:
        return Unreadable(place, f"The file cannot be read: {error.strerror}.")
    except ImageError as error:
        return Unreadable(place, str(error))
