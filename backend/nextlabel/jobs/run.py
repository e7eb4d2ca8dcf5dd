"""The one function that RQ calls."""

import logging
import socket
import sqlite3
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache

from filelock import Timeout
from redis import RedisError
from torch import OutOfMemoryError

from nextlabel.errors import LabelStudioError, NextlabelError, ProjectGone
from nextlabel.jobs.board import QUEUE_OF, Activity, open_board
from nextlabel.jobs.events import EXPECTED
from nextlabel.jobs.job import Job, NothingToDo
from nextlabel.jobs.line import arrive, export
from nextlabel.jobs.phrases import serve_phrases
from nextlabel.jobs.pool import list_pool
from nextlabel.jobs.propose import propose_wanted
from nextlabel.jobs.rank import rank
from nextlabel.jobs.read import read
from nextlabel.jobs.train import train
from nextlabel.project import Project
from nextlabel.settings import load_settings
from nextlabel.wiring import follow_backends
from nextlabel_model.errors import LearningError

log = logging.getLogger(__name__)

worker_settings = cache(load_settings)


@cache
def activity(queue: str) -> Activity:
    """This process's, which its heartbeat reports."""
    return Activity(queue, socket.gethostname())


def wire(job: Job) -> None:
    project, before, mark = job.project, job.project.wiring, job.project.directory / EXPECTED
    if follow_backends(project):
        if project.wiring != before:
            log.info("Project %d is connected.", project.id)
        # `connect` may have done the wiring before this job began.
        if project.wiring != before or mark.exists() or not project.db.note("listed"):
            job.ask("list")
            job.ask("rank")
        mark.unlink(missing_ok=True)
    elif before:  # the backend was removed, perhaps for one that is not saved yet
        mark.touch()


JOBS: dict[str, Callable[[Job], None]] = {
    "wire": wire,
    "list": list_pool,
    "read": read,
    "rank": rank,
    "propose": propose_wanted,
    "train": train,
    "arrive": arrive,
    "export": export,
    "phrases": serve_phrases,
}


def run(name: str, key: str) -> None:
    """One job of each name runs per project at a time, but any number read shards."""
    settings = worker_settings()
    project, board, doing = Project(settings, key), open_board(settings), activity(QUEUE_OF[name])
    if name != "wire" and not project.wiring:
        return
    with ExitStack() as stack:
        try:
            if name != "read":
                stack.enter_context(project.lock(name).acquire(timeout=1))
        except Timeout:
            board.ask(name, key)
            return
        doing.job, doing.project, doing.doing, doing.done = name, key, None, None
        try:
            _attempt(name, Job(project, board, doing))
        finally:
            doing.job = doing.project = doing.doing = None


def _attempt(name: str, job: Job) -> None:
    """A failure is kept for `status`."""
    project = job.project
    try:
        JOBS[name](job)
    except NothingToDo:
        pass
    except ProjectGone as error:
        stop = f"If it was deleted, run `nextlabel disconnect --project {project.id}`."
        _note_failure(project, name, f"{error} {stop}")
    except (NextlabelError, LearningError) as error:
        _note_failure(project, name, str(error))
        again = f"again:{name}:{project.key}"
        if isinstance(error, LabelStudioError) and job.board.first(again, 30):
            job.ask(name)  # once; after that the periodic sync keeps trying
    except OutOfMemoryError:
        _note_failure(project, name, "The GPU ran out of memory. The next sync tries again.")
    except RedisError:
        log.warning("Project %d, %s job: Redis was lost, so it will run again.", project.id, name)
    except (OSError, sqlite3.OperationalError) as error:
        cause = getattr(error, "strerror", None) or error
        fix = f"Check that {project.settings.data_dir} can be written, and has room."
        _note_failure(project, name, f"A file cannot be used ({cause}). {fix}")
    except Exception as error:
        _note_failure(project, name, f"{type(error).__name__}. The worker's log has the details.")
        raise
    else:
        project.db.set_note(f"failure:{name}", None)


def _note_failure(project: Project, name: str, message: str) -> None:
    if (project.db.note(f"failure:{name}") or {}).get("message") != message:
        log.error("Project %d, %s job: %s", project.id, name, message)
    with suppress(sqlite3.OperationalError):  # the disk is full, which `status` sees for itself
        project.db.set_note(f"failure:{name}", {"time": time.time(), "message": message})
