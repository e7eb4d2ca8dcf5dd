"""The cameras that post single frames: each has an inspector in the server."""

import logging
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from cachetools import LRUCache

from nextlabel.line.inspector import Inspector
from nextlabel.line.shots import Arrival
from nextlabel.project import Project

log = logging.getLogger(__name__)

MOST_CAMERAS = 64


class Posted:
    def __init__(self) -> None:
        self._cameras: LRUCache[object, tuple[Inspector, threading.Lock]] = LRUCache(MOST_CAMERAS)
        self._guard, self._stopping = threading.Lock(), threading.Event()

    @contextmanager
    def inspector(
        self, project: Project, camera: str, send: Callable[[Arrival, bytes], None] | None
    ) -> Iterator[Inspector]:
        with self._guard:
            new = Inspector(camera, project.tuning.limits(), send), threading.Lock()
            inspector, turn = self._cameras.setdefault((project.key, camera, bool(send)), new)
        with turn:
            yield inspector

    @asynccontextmanager
    async def lifespan(self, _: object) -> AsyncIterator[None]:
        """Frames that are held become due with time, and all do when the server stops."""
        thread = threading.Thread(target=self._release, daemon=True)
        thread.start()
        yield
        self._stopping.set()
        thread.join(5)

    def _release(self) -> None:
        last = False
        while not last:
            last = self._stopping.wait(1)
            with self._guard:
                cameras = list(self._cameras.values())
            for inspector, turn in cameras:
                try:
                    with turn:
                        inspector.idle(last=last)
                except Exception:
                    log.exception("A posted frame could not be kept for review.")
