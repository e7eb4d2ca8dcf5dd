"""The frames that wait to be sent. Each has an id for good, so the backend can tell a repeat."""

import logging
import threading
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

from nextlabel.line.shots import Arrival
from nextlabel_model.files import write_whole

log = logging.getLogger(__name__)


class Spool:
    def __init__(self, folder: Path, most_bytes: int) -> None:
        self._folder, self._most, self.discarded = folder, most_bytes, 0
        self._guard = threading.Lock()
        for draft in folder.glob(".*.draft"):
            draft.unlink()
        self._sizes = {path: path.stat().st_size for path in sorted(folder.glob("*.frame"))}

    def __len__(self) -> int:
        return len(self._sizes)

    def put(self, arrival: Arrival, image: bytes) -> None:
        """When it is full, the oldest go. A full disk must not stop the inspection either."""
        data = arrival.model_dump_json(exclude_none=True).encode() + b"\n" + image
        path = self._folder / f"{time.time_ns():020d}-{uuid.uuid4().hex}.frame"
        try:
            write_whole(path, data)
        except OSError as error:
            log.warning("A frame could not be spooled in %s: %s.", self._folder, error.strerror)
            self.discarded += 1
            return
        with self._guard:
            self._sizes[path] = len(data)
            while sum(self._sizes.values()) > self._most:
                self._remove(next(iter(self._sizes)))
                self.discarded += 1

    def drain(self) -> Iterator[tuple[str, bytes, bytes]]:
        """Each id, arrival and image, oldest first. One is removed when the next is asked for."""
        while True:
            with self._guard:
                if (path := next(iter(self._sizes), None)) is None:
                    return
                facts, _, image = (path.read_bytes() if path.exists() else b"").partition(b"\n")
            if image:
                yield path.stem.partition("-")[2], facts, image
            with self._guard:
                self._remove(path)

    def _remove(self, path: Path) -> None:
        self._sizes.pop(path, None)
        path.unlink(missing_ok=True)
