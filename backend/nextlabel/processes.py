"""Child processes that stop when their parent does."""

import logging
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from types import TracebackType
from typing import IO, Self

log = logging.getLogger(__name__)

NEXTLABEL = (sys.executable, "-m", "nextlabel")


class Child:
    def __init__(
        self,
        name: str,
        command: Sequence[str],
        *,
        environment: Mapping[str, str] | None = None,
        output: IO[bytes] | None = None,
        restart: bool = False,
    ) -> None:
        self.name = name
        self._command, self._environment, self._output = command, environment, output
        self._stopping, self._guard = threading.Event(), threading.Lock()
        self._process = self._start()
        if restart:
            threading.Thread(target=self._keep_running, daemon=True).start()

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    @property
    def pid(self) -> int:
        """Of the tether, whose only child is the command."""
        return self._process.pid

    def stop(self) -> None:
        with self._guard:
            self._stopping.set()
            self._process.communicate()

    def start_again(self) -> None:
        """Once it has ended."""
        self._process.communicate()
        self._process = self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.stop()

    def _start(self) -> subprocess.Popen[bytes]:
        # In a group of its own, Ctrl-C reaches only the parent, which stops children in order.
        # Not in a session of its own: Linux shares the cores by session first, whatever the nice.
        return subprocess.Popen(
            [sys.executable, "-m", "nextlabel.tether", *self._command],
            stdin=subprocess.PIPE,
            stdout=self._output,
            stderr=self._output,
            env=self._environment,
            process_group=0,
        )

    def _keep_running(self) -> None:
        while not self._stopping.wait(2):
            with self._guard:
                if not self.running and not self._stopping.is_set():
                    log.warning("%s stopped by itself. Starting it again.", self.name)
                    self.start_again()
