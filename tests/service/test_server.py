"""The server's guards, and the processes that `serve` runs."""

import os
import signal
import socket
import stat
import subprocess
from pathlib import Path

import httpx
import pytest

from nextlabel import models
from nextlabel.demo.services import local_backend
from nextlabel.errors import LabelStudioError
from nextlabel.jobs.board import Activity, open_board
from nextlabel.jobs.job import Job
from nextlabel.project import Project
from nextlabel.proposals import answer_predict
from nextlabel.server.serve import _require_password
from nextlabel.settings import Settings
from stage import CONFIG, HANGS, PASSWORD, eventually, nextlabel

ROUTES = ["/setup", "/predict", "/webhook", "/train", "/versions"]


@pytest.fixture
def http(backend):
    with httpx.Client(base_url=backend.url, auth=("nextlabel", PASSWORD), timeout=HANGS) as client:
        yield client


def family(pid):
    """The command line of each process below `pid`."""
    rows = subprocess.check_output(["ps", "-Aww", "-o", "pid=,ppid=,args="], text=True).splitlines()
    found = {pid: ""}
    for _ in range(5):
        for child, parent, command in (row.split(maxsplit=2) for row in rows):
            if int(parent) in found:
                found[int(child)] = command
    return {child: line for child, line in found.items() if child != pid and "tether" not in line}


def alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def test_only_health_answers_without_the_password(http):
    assert http.get("/health", auth=None).json() == {"status": "UP"}
    for route in [*ROUTES, "/docs"]:
        for login in (None, ("nextlabel", "wrong"), ("other", PASSWORD)):
            assert http.post(route, json={}, auth=login).status_code == 401


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    "body",
    [b"{", b"[]", b'{"project": "../../x", "access_token": "hunter2"}', b"[" * 100_000, b"\xff"],
    ids=["cut", "list", "path", "deep", "bytes"],
)
def test_a_malformed_request_is_named_and_not_quoted(http, route, body):
    reply = http.post(route, content=body, headers={"Content-Type": "application/json"})
    assert reply.status_code in (400, 422)
    assert "malformed" in reply.reason_phrase
    assert "hunter2" not in reply.text


def test_web_pages_and_huge_requests_are_refused(http):
    assert http.post("/train", json={}, headers={"Origin": "http://page.test"}).status_code == 403
    login = http.get("/health").request.headers["Authorization"]
    with socket.create_connection(("127.0.0.1", http.base_url.port)) as connection:
        head = f"POST /predict HTTP/1.1\r\nHost: x\r\nAuthorization: {login}\r\n"
        connection.sendall(f"{head}Content-Length: {10**10}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413 The request is over 128 MiB")


def test_setup_from_another_label_studio_is_refused(http, backend, new_stage):
    stage = new_stage(backend, [])
    body = {"project": f"{stage.id}.5", "schema": CONFIG}
    # While Label Studio is slow to answer, /setup leaves the check to a job.
    reply = eventually(lambda: (said := http.post("/setup", json=body)).is_error and said)
    assert "Set its LABEL_STUDIO_URL to this Label Studio" in reply.reason_phrase


def test_the_old_train_route_trains_too(http, backend, new_stage):
    stage = new_stage(backend, []).connect()
    assert http.post("/train", json={"project": stage.project.key}).status_code == 200
    assert eventually(lambda: stage.project.db.note("training_requested"))
    lacking = "a label with an object drawn on it"
    assert eventually(lambda: stage.status()["waiting"]["training"] == lacking)


def test_what_a_large_predict_has_no_time_for_arrives_from_a_job(backend, new_stage, monkeypatch):
    stage = new_stage(backend)
    stage.label(*stage.split[:2])
    version = stage.project.version_label(stage.connect().settle(verified=2)["serving"])
    monkeypatch.setattr("nextlabel.proposals.ANSWER_SECONDS", 0)
    tasks = [(task["id"], task["data"]) for task in stage.clean[:4]]
    results, unfinished = answer_predict(stage.project, stage.control, tasks)
    assert (results[0]["model_version"], results[1:], unfinished) == (version, [[], [], []], True)
    open_board(backend.settings).ask("propose", stage.project.key)
    stage.settle()
    later = [row["task"] for row in stage.rows() if row["model_version"] == version]
    assert sorted(later) == sorted(id for id, _ in tasks[1:])


@pytest.mark.parametrize(
    ("address", "made"), [("127.0.0.1", False), ("::1", False), ("0.0.0.0", True)]
)
def test_any_address_but_loopback_gets_a_private_password(tmp_path, caplog, address, made):
    settings = Settings(data_dir=tmp_path)
    caplog.set_level("INFO")
    _require_password(settings, address)
    password = settings.password()
    assert bool(password) == made
    if made:
        _require_password(settings, address)
        assert settings.password() == password not in caplog.text
        assert stat.S_IMODE(settings.password_file.stat().st_mode) == 0o600


def test_a_second_serve_names_what_is_taken(backend):
    port = httpx.URL(backend.url).port
    assert (
        "Cannot listen" in nextlabel("serve", "--port", port, variables=backend.environment).stderr
    )


def test_a_wrong_token_is_named_in_label_studio_and_a_killed_server_leaves_nothing(
    studio, tmp_path, new_stage
):
    with local_backend(studio, tmp_path, {"LABEL_STUDIO_API_KEY": "wrong"}) as backend:
        stage = new_stage(backend, [])
        with pytest.raises(LabelStudioError, match="refused the token"):
            body = {"project": stage.id, "url": backend.url}
            eventually(lambda: not stage.call("POST", "/api/ml", json=body))  # if it is slow
        started = family(backend.process.pid)
        assert len(started) == 5
        os.kill(next(pid for pid, line in started.items() if " serve " in line), signal.SIGKILL)
        eventually(lambda: not any(map(alive, started)))


@pytest.mark.long
def test_the_loop_outlives_its_redis_its_workers_and_lost_webhooks(studio, tmp_path, new_stage):
    # The bundled Valkey, a socket path that is too long, no password and a legacy token.
    variables = {
        "PATH": str(tmp_path),
        "NEXTLABEL_SYNC_SECONDS": "6",
        "NEXTLABEL_RETRAIN_LABELS": "4",
        "NEXTLABEL_TRAIN_STEPS": "5",
    }
    with local_backend(studio, tmp_path / ("long" * 25), variables) as backend:
        stage = new_stage(backend).connect()
        stage.until(lambda status: status["queue"]["ranked"])
        started = family(backend.process.pid)
        assert any(Path(line.split()[0]).name == "valkey-server" for line in started.values())
        for pid, line in started.items():
            if " serve " not in line:
                os.kill(pid, signal.SIGKILL)
        stage.label(*stage.split[:2], stage.clean[0])
        stage.until(lambda status: status["serving"] and status["labels"]["verified"] == 3)
        assert stage.status()["waiting"]["training"].startswith("1 more")

        # Enough labels start training. Five steps learn nothing, and that must not serve.
        stage.label(stage.clean[1])
        [manifest] = stage.until(lambda _: stage.finetuned())
        assert not manifest["verdict"]["promoted"]
        assert stage.status()["serving"] != manifest["name"]

        [ours] = stage.call("GET", "/api/ml", params={"project": stage.id})
        stage.call("DELETE", f"/api/ml/{ours['id']}")
        stage.until(lambda status: not status["connected"])
        assert stage.facts["sampling"] == "Sequential sampling"
        started = family(backend.process.pid)
    assert not any(map(alive, started))


def test_a_version_loads_once_and_a_job_keeps_to_its_threads(backend, new_stage, monkeypatch):
    stage, loaded, threads = new_stage(backend), [], []
    stage.label(*stage.split[:2])
    stage.connect().settle(verified=2)
    restore = models.restore
    monkeypatch.setattr(models, "restore", lambda *parts: loaded.append(1) or restore(*parts))
    for id, task in enumerate(stage.clean[:3], 10**6):  # no proposal is stored for these
        assert answer_predict(stage.project, stage.control, [(id, task["data"])])[0][0]
    assert len(loaded) == 1

    monkeypatch.setattr("torch.set_num_threads", threads.append)
    monkeypatch.setattr("nextlabel.jobs.job.CORES", 64)
    project = Project(backend.settings.model_copy(update={"threads": 3}), stage.project.key)
    Job(project, open_board(backend.settings), Activity("train", "here")).progress("training")
    assert 1 <= threads[0] <= 3
