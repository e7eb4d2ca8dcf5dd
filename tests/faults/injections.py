"""The faults. Each begins, yields while it lasts, and then takes its cause away."""

import os
import resource
import signal
import time
from contextlib import contextmanager
from functools import partial

import pytest

from faults.rig import WORKERS, pid_of
from nextlabel.demo.services import is_healthy, local_backend
from nextlabel.errors import NextlabelError
from nextlabel.wiring import connect, disconnect
from stage import eventually


def killed_worker(rig, rng):
    """A busy one, if there is one."""
    busy = {worker.pid for worker in rig.board.workers() if worker.job}
    pids = [rig.pids()[name] for name in WORKERS]
    os.kill(rng.choice([pid for pid in pids if pid in busy] or pids), signal.SIGKILL)
    yield


def killed_server(rig, rng):
    os.kill(rig.pids()["server"], signal.SIGKILL)
    yield
    rig.children["server"].start_again()


def killed_redis(rig, rng):
    os.kill(rig.board.redis.info()["process_id"], signal.SIGKILL)
    yield


def wiped_redis(rig, rng):
    rig.board.redis.flushall()
    yield


def restarted_studio(rig, rng):
    with rig.crew.turn:
        os.kill(pid_of(rig.studio.process), signal.SIGKILL)
        yield
        rig.studio.process.start_again()
        eventually(lambda: is_healthy(rig.studio.url))


def slow_studio(rig, rng):
    yield from _meddling(rig.to_studio, lambda *_: time.sleep(rng.uniform(1, 8)))


def failing_studio(status, rig, rng):
    """Always or now and then, and before or after it has done what was asked."""
    share, done = rng.choice([0.3, 1]), status == 500 and rng.random() < 0.5

    def meddle(path, forward):
        if rng.random() < share:
            if done:
                forward()
            return status
        return None

    yield from _meddling(rig.to_studio, meddle)


def expired_token(rig, rng):
    """Only the access token, until it is renewed; or the personal one too."""
    renewable, renewed = rng.random() < 0.5, []

    def meddle(path, forward):
        if renewable and path == "/api/token/refresh":
            renewed.append(path)
        return None if renewed else 401

    yield from _meddling(rig.to_studio, meddle)


def lost_webhooks(rig, rng):
    yield from _meddling(rig.to_backend, lambda path, _: path == "/webhook" and 200)


def doubled_webhooks(rig, rng):
    yield from _meddling(rig.to_backend, lambda path, send: path == "/webhook" and not send())


def reordered_webhooks(rig, rng):
    held = []
    yield from _meddling(
        rig.to_backend, lambda path, send: path == "/webhook" and (held.append(send) or 200)
    )
    for send in reversed(held):
        send()


def full_disk(rig, rng):
    """No write to any file succeeds. A limit does that without the right to mount a disk."""
    pids = rig.pids().values()
    for pid in pids:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    yield
    for pid in pids:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)


def truncated_cache(rig, rng):
    for pattern, count in (("features/*/*/*.safetensors", 10), ("projects/*/images/[!.]*", 3)):
        paths = sorted(rig.settings.data_dir.glob(pattern))
        for path in rng.sample(paths, min(count, len(paths))):
            _truncate(path, rng)
    yield


def truncated_weights(rig, rng):
    versions = rig.project.versions
    rig.truncated.add(name := eventually(versions.serving))
    _truncate(versions.directory / name / "weights.safetensors", rng)
    yield


def deleted_tasks(rig, rng):
    """Two from the front of the queue."""
    with rig.crew.turn:
        spared = {task for task, *_ in rig.crew.record.values()} | {(rig.crew.held or {}).get("id")}
        alive = (
            "SELECT id FROM task WHERE id NOT IN (SELECT task_id FROM prediction WHERE score = 0)"
        )
        free = {id for (id,) in rig.studio_rows(alive)} - spared
        for task in [pick.task for pick in rig.project.picks.queue() if pick.task in free][:2]:
            rig.studio.api.call("DELETE", f"/api/tasks/{task}")
    yield


def deleted_project(rig, rng):
    """Another project of the same backend, while its first jobs run."""
    annotator = rig.new_project("Doomed", rig.dataset.pool[:14])
    project = connect(rig.settings, annotator.project, rig.to_backend.url)
    annotator.submit(annotator.next_task())
    yield
    rig.studio.api.call("DELETE", f"/api/projects/{project.id}")
    time.sleep(1)
    disconnect(project)


def second_backend(rig, rng):
    """With a data directory of its own, by both ways in; or on the same one, with its own Redis."""
    shared = rng.random() < 0.5
    directory = rig.settings.data_dir if shared else rig.folder / "second"
    with local_backend(rig.studio, directory, {"NEXTLABEL_TRAIN_STEPS": "20"} | rig.login) as other:
        if shared:
            yield
            return
        with pytest.raises(NextlabelError, match="has a nextlabel already"):
            connect(other.settings, rig.id, other.url)
        login = {"basic_auth_user": "nextlabel", "basic_auth_pass": other.settings.password()}
        body = {"project": rig.id, "url": other.url, "title": "second", "auth_method": "BASIC_AUTH"}
        added = rig.studio.api.call("POST", "/api/ml", json=body | login)
        yield
        eventually(lambda: "has a nextlabel already" in other.log.read_text())
        rig.studio.api.call("DELETE", f"/api/ml/{added['id']}")


def loss_of_nan(queue, rig, rng):
    (flag := rig.folder / f"nan-{queue}").touch()
    began, note = time.time(), partial(rig.project.db.note, f"failure:{queue}")

    def failed():
        if queue == "train":
            rig.project.db.set_note("training_requested", True)
        return (failure := note()) and failure["time"] > began and "finite" in failure["message"]

    eventually(failed)
    yield
    flag.unlink()


def _meddling(relay, meddle):
    relay.meddle = meddle
    yield
    relay.meddle = None


def _truncate(path, rng):
    os.truncate(path, int(path.stat().st_size * rng.choice([0, rng.random()])))


_TABLE = {
    "kill -9 of a worker": (killed_worker, 8),
    "kill -9 of the server": (killed_server, 3),
    "kill -9 of Redis": (killed_redis, 4),
    "Redis wiped": (wiped_redis, 5),
    "Label Studio restarted": (restarted_studio, 1),
    "Label Studio slow": (slow_studio, 3),
    "429": (partial(failing_studio, 429), 5),
    "500": (partial(failing_studio, 500), 5),
    "an expired token": (expired_token, 4),
    "webhooks lost": (lost_webhooks, 4),
    "webhooks doubled": (doubled_webhooks, 4),
    "webhooks out of order": (reordered_webhooks, 4),
    "a full disk": (full_disk, 5),
    "a truncated cache": (truncated_cache, 4),
    "truncated weights": (truncated_weights, 3),
    "tasks deleted": (deleted_tasks, 4),
    "a project deleted": (deleted_project, 2),
    "two backends": (second_backend, 1),
    "NaN in the scout": (partial(loss_of_nan, "rank"), 2),
    "NaN in training": (partial(loss_of_nan, "train"), 2),
}
FAULTS = {name: contextmanager(fault) for name, (fault, _) in _TABLE.items()}
DECK = [name for name, (_, cards) in _TABLE.items() for _ in range(cards)]
"""Those that take long to set up come up less often."""
