"""A worker process."""

import logging
import os
import signal
import threading
import time
import uuid

from redis import Redis, RedisError
from rq import SimpleWorker
from rq.serializers import JSONSerializer

from nextlabel.jobs.board import Board
from nextlabel.jobs.events import on_clock
from nextlabel.jobs.notify import keep_watch
from nextlabel.jobs.run import activity, worker_settings
from nextlabel.models import features

log = logging.getLogger(__name__)

NICENESS = {"rank": 0, "read": 5, "train": 10}


class Worker(SimpleWorker):
    """Does not fork: CUDA does not survive one, and models stay loaded between jobs."""

    max_connection_wait_time = 5.0

    def _install_signal_handlers(self) -> None:
        # RQ would wait for a training run to end. Every write is atomic and every job can be
        # run again, so stopping at once loses nothing that lasts.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: os._exit(0))


def work(board: Board, queue: str) -> None:
    os.nice(NICENESS[queue])
    log.info("The %s worker is ready, on %s.", queue, features(worker_settings()).device)
    name = f"{queue}-{uuid.uuid4().hex[:8]}"
    threading.Thread(target=_beat, args=(board, name, queue), daemon=True).start()
    keep_watch(worker_settings())
    # RQ blocks on its connection for minutes, so it gets one without the board's timeout.
    connection = Redis.from_url(board.url, socket_timeout=None)
    Worker([queue], name, connection=connection, serializer=JSONSerializer).work(
        logging_level="WARNING"
    )


def _beat(board: Board, name: str, queue: str) -> None:
    while True:
        try:
            board.report(name, activity(queue))
            on_clock(board, worker_settings())
        except RedisError:
            pass  # RQ reports it, and reconnects
        except Exception:
            log.exception("The periodic sync could not be started.")
        time.sleep(0.5)
