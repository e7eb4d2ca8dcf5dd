"""Since when each of a project's alerts has held, and who has been told."""

import os
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock

from nextlabel.settings import Settings

UNDELIVERED = "undelivered"


@dataclass(frozen=True)
class Notices:
    """Each is an empty file and its time, since a full disk or a damaged database may be the news.

    They lie outside the project's folder, which a restore replaces.
    """

    directory: Path

    @classmethod
    def of(cls, settings: Settings, key: str) -> Self:
        return cls(settings.data_dir / "alerts" / key)

    def lock(self) -> FileLock:
        self.directory.mkdir(parents=True, exist_ok=True)
        return FileLock(self.directory / ".lock", timeout=0)

    def time(self, name: str) -> float | None:
        try:
            return (self.directory / name).stat().st_mtime
        except FileNotFoundError:
            return None

    def set(self, name: str, time: float | None) -> None:
        path = self.directory / name
        if time is None:
            path.unlink(missing_ok=True)
        elif time != self.time(name):
            path.touch()
            os.utime(path, (time, time))

    def forget_told(self, alert: str, but: Container[str]) -> None:
        for path in self.directory.glob(f"{alert}.*"):
            if path.suffix[1:] not in but:
                path.unlink()
