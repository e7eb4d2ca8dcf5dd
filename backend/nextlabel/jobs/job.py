"""What a running job has at hand."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass

import torch
from redis import RedisError

from nextlabel.jobs.board import Activity, Board
from nextlabel.project import Project

CORES = min(torch.get_num_threads(), os.cpu_count() or 1, 16)


class NothingToDo(Exception):
    """Ends a job as neither a success nor a failure: an earlier failure still stands."""


@dataclass
class Job:
    project: Project
    board: Board
    activity: Activity
    _paced: float = 0.0

    def ask(self, job: str) -> None:
        self.board.ask(job, self.project.key)

    def progress(self, doing: str, done: float | None = None) -> None:
        """Tell `status`, and take no more than a fair share of the cores."""
        self.activity.doing, self.activity.done = doing, done
        if time.monotonic() - self._paced < 1:
            return
        self._paced = time.monotonic()
        # Threads that wait for each other on busy cores are far slower than fewer threads.
        with suppress(RedisError):  # an hour's training must not end with a restart of Redis
            rivals = self.board.is_annotating() + sum(
                other.host == self.activity.host and other.pid != self.activity.pid
                for other in self.board.workers()
                if other.job
            )
            torch.set_num_threads(max(1, (self.project.settings.threads or CORES) // (1 + rivals)))
