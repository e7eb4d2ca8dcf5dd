"""What Redis holds: the RQ queues, and what each worker is doing. Wiping it loses nothing."""

import json
import os
import socket
import uuid
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cache

from redis import Redis
from redis.backoff import NoBackoff
from redis.exceptions import LockNotOwnedError
from redis.retry import Retry
from rq import Queue
from rq.serializers import JSONSerializer

from nextlabel.errors import NextlabelError
from nextlabel.settings import Settings

QUEUES = ("rank", "read", "train")
QUEUE_OF = {"rank": "rank", "train": "train"}
QUEUE_OF |= dict.fromkeys(
    ("wire", "list", "read", "propose", "arrive", "export", "phrases"), "read"
)
TIMEOUT = 12 * 3600  # above the longest training that the settings allow
SILENT_SECONDS, FAILURE_SECONDS = 15, 600
_WORKERS = "nextlabel:workers"


@dataclass
class Activity:
    queue: str
    host: str
    job: str | None = None
    project: str | None = None
    doing: str | None = None
    done: float | None = None
    """From 0 to 1, where the job can tell."""
    pid: int = field(default_factory=os.getpid)


class Board:
    def __init__(self, url: str) -> None:
        self.url = url
        self.redis = Redis.from_url(url, socket_timeout=5, retry=Retry(NoBackoff(), 1))

    def ask(self, job: str, project: str) -> None:
        """Enqueue a job, unless the same one is waiting already.

        Jobs read the truth for themselves, so one run answers any number of requests. The queue
        itself is asked, since any note of what it holds would outlast a job that is lost.
        """
        queue = Queue(QUEUE_OF[job], self.redis, serializer=JSONSerializer)
        name = f"{job}-{project.replace('.', '_')}-"
        lock = self.redis.lock(f"nextlabel:asking:{name}", timeout=3, sleep=0.01)
        with suppress(LockNotOwnedError), lock:  # it ran out, so the job may be asked for twice
            if not any(id.startswith(name) for id in queue.get_job_ids()):
                queue.enqueue(
                    "nextlabel.jobs.run.run",
                    args=(job, project),
                    job_id=name + uuid.uuid4().hex,
                    description=f"{job} {project}",
                    job_timeout=TIMEOUT,
                    result_ttl=0,
                    failure_ttl=FAILURE_SECONDS,
                )

    def first(self, name: str, seconds: int) -> bool:
        """True for the first caller in so many seconds."""
        return bool(self.redis.set(f"nextlabel:{name}", 1, nx=True, ex=seconds))

    def waiting(self, queue: str) -> int:
        return Queue(queue, self.redis).count

    def note_annotating(self) -> None:
        self.redis.set("nextlabel:annotating", 1, ex=SILENT_SECONDS)

    def is_annotating(self) -> bool:
        return bool(self.redis.exists("nextlabel:annotating"))

    def report(self, worker: str, activity: Activity) -> None:
        self.redis.hset(_WORKERS, worker, json.dumps([self.redis.time()[0], asdict(activity)]))

    def queues_served_here(self) -> set[str]:
        return {worker.queue for worker in self.workers() if worker.host == socket.gethostname()}

    def workers(self) -> list[Activity]:
        """Those heard from lately. RQ's own list keeps a killed worker for its job's timeout."""
        now, alive = self.redis.time()[0], []
        for worker, report in self.redis.hgetall(_WORKERS).items():
            heard, activity = json.loads(report)
            if now - heard <= SILENT_SECONDS:
                alive.append(Activity(**activity))
            else:
                self.redis.hdel(_WORKERS, worker)
        return alive


def open_board(settings: Settings) -> Board:
    """On REDIS_URL, or else on the Redis that `serve` started."""
    if settings.redis_url:
        return _board(settings.redis_url.get_secret_value())
    try:
        return _board((settings.data_dir / "redis.url").read_text(encoding="utf-8"))
    except FileNotFoundError:
        raise no_redis(settings) from None


def no_redis(settings: Settings) -> NextlabelError:
    if settings.redis_url:
        return NextlabelError("Redis cannot be reached. Start it, or mend REDIS_URL.")
    return NextlabelError(
        f"No backend is running on {settings.data_dir}. Start `nextlabel serve`, or set "
        "NEXTLABEL_DATA_DIR and REDIS_URL as the running one has them."
    )


_board = cache(Board)
