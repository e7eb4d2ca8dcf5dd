"""A project's SQLite file, shared by the server, the workers and the commands."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from nextlabel.errors import DamagedProject, NextlabelError

FORMAT = 6
"""Of a project's whole folder."""

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS tasks (
    id INTEGER PRIMARY KEY, url TEXT NOT NULL, shuffle INTEGER NOT NULL,
    image TEXT, height INTEGER, width INTEGER, projection TEXT, problem TEXT,
    failures INTEGER NOT NULL DEFAULT 0, due REAL NOT NULL DEFAULT 0);
CREATE INDEX IF NOT EXISTS tasks_by_reading ON tasks (projection, failures, shuffle);
CREATE INDEX IF NOT EXISTS tasks_by_problem ON tasks (problem) WHERE problem IS NOT NULL;
CREATE INDEX IF NOT EXISTS tasks_by_shuffle ON tasks (shuffle);
CREATE INDEX IF NOT EXISTS tasks_by_image ON tasks (image);
CREATE TABLE IF NOT EXISTS labels (
    task INTEGER PRIMARY KEY, stamp TEXT NOT NULL, control TEXT NOT NULL, state TEXT NOT NULL,
    synced REAL NOT NULL, annotation INTEGER, problem TEXT,
    url TEXT, image TEXT, height INTEGER, width INTEGER, digest TEXT, classes TEXT,
    failures INTEGER NOT NULL DEFAULT 0);
CREATE TABLE IF NOT EXISTS reviews (
    annotation INTEGER PRIMARY KEY, saved TEXT NOT NULL, tick TEXT, drawing TEXT NOT NULL,
    verdict TEXT);
CREATE TABLE IF NOT EXISTS doubts (
    task INTEGER PRIMARY KEY, digest TEXT NOT NULL, doubt REAL NOT NULL, labels INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS corrections (
    task INTEGER PRIMARY KEY, time REAL NOT NULL, version TEXT NOT NULL, reason TEXT NOT NULL,
    change REAL NOT NULL, uncertainty REAL, drawn INTEGER NOT NULL, classes TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS doubt_maps (task INTEGER PRIMARY KEY, cells BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS results (digest TEXT PRIMARY KEY, results BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS folds (
    image TEXT PRIMARY KEY, fold INTEGER NOT NULL, classes TEXT NOT NULL,
    mean BLOB NOT NULL, scene BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS reserved (task INTEGER PRIMARY KEY, image TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS picks (
    task INTEGER PRIMARY KEY, reason TEXT NOT NULL, uncertainty REAL, kind INTEGER,
    score REAL, shown TEXT);
CREATE TABLE IF NOT EXISTS proposals (
    task INTEGER NOT NULL, version TEXT NOT NULL, source TEXT NOT NULL, confidence REAL,
    result BLOB NOT NULL, served REAL NOT NULL DEFAULT 0, PRIMARY KEY (task, version));
CREATE TABLE IF NOT EXISTS arrivals (
    id TEXT PRIMARY KEY, facts TEXT NOT NULL, address TEXT, tried REAL, task INTEGER);
CREATE INDEX IF NOT EXISTS arrivals_by_task ON arrivals (task);
CREATE TABLE IF NOT EXISTS pins (
    place INTEGER PRIMARY KEY, task INTEGER UNIQUE, reason TEXT NOT NULL, note TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS wanted (task INTEGER PRIMARY KEY);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Database:
    """Each call has its own connection and transaction, so any thread may make it.

    The journal stays in its default mode: WAL does not work across machines.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        found = self.rows("PRAGMA user_version")[0][0]
        if not found and path.with_name("versions").exists():
            raise self._damaged("it is empty")
        if found not in (0, FORMAT):
            fix = (
                "Upgrade nextlabel"
                if found > FORMAT
                else f"Delete {path.parent}, and connect again"
            )
            raise NextlabelError(
                f"{path} has format {found}, and this nextlabel reads {FORMAT}. {fix}."
            )
        if not found:
            with self._connect() as connection:
                connection.executescript(_SCHEMA)

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._connect() as connection:
            return connection.execute(query, values).fetchall()

    def each(self, statement: str, values: Iterable[Sequence[object]]) -> None:
        listed = list(values)
        with self._connect() as connection:
            connection.executemany(statement, listed)

    def note(self, name: str) -> Any:
        rows = self.rows("SELECT value FROM notes WHERE name = ?", name)
        return json.loads(rows[0][0]) if rows else None

    def set_note(self, name: str, value: object) -> None:
        if self.note(name) != value:
            self.rows("INSERT OR REPLACE INTO notes VALUES (?, ?)", name, json.dumps(value))

    def copy_to(self, path: Path) -> "Database":
        """As of one moment, whoever writes meanwhile."""
        self.rows("VACUUM INTO ?", str(path))
        return Database(path)

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        connection = sqlite3.connect(self._path, timeout=30, isolation_level="IMMEDIATE")
        try:
            with closing(connection), connection:
                yield connection
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:  # its subclasses are about the request
                raise
            raise self._damaged(str(error)) from None

    def _damaged(self, sign: str) -> DamagedProject:
        return DamagedProject(f"{self._path} is damaged ({sign}). Restore it from a backup.")


def pack(value: object) -> bytes:
    return zlib.compress(json.dumps(value, separators=(",", ":")).encode(), 1)


def unpack(blob: bytes) -> Any:
    return json.loads(zlib.decompress(blob))
