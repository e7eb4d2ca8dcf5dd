import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import httpx
import pytest

from nextlabel.demo.services import free_port
from nextlabel.errors import LabelStudioError
from nextlabel.jobs.board import open_board
from nextlabel.labelstudio.folders import import_folder
from nextlabel.project import known_project
from stage import CONFIG, HANGS, PASSWORD, eventually, nextlabel

SETTINGS = ("sampling", "model_version", "show_collab_predictions")
LOGIN = {"auth_method": "BASIC_AUTH", "basic_auth_user": "nextlabel", "basic_auth_pass": PASSWORD}
TEXT_ONLY = (
    '<View><Text name="t" value="$image"/>'
    '<Choices name="c" toName="t"><Choice value="a"/></Choices></View>'
)


def wiring(stage):
    hooks = stage.call("GET", "/api/webhooks/", params={"project": stage.id})
    backends = stage.call("GET", "/api/ml", params={"project": stage.id})
    return {
        "settings": {name: stage.facts[name] for name in SETTINGS},
        "backends": [(b["url"], b["title"], b["state"]) for b in backends],
        "hooks": [
            (h["url"], h["headers"]["Authorization"], sorted(h["actions"]), h["send_payload"])
            for h in hooks
        ],
    }


def add_backend(stage):
    body = {"project": stage.id, "url": stage.backend.url, "title": "nextlabel", **LOGIN}
    return stage.call("POST", "/api/ml", json=body)


@pytest.mark.parametrize("prelabel", [False, pytest.param(True, marks=pytest.mark.long)])
def test_the_command_and_the_settings_page_end_alike_and_both_are_undone(
    backend, new_stage, small_panels, prelabel
):
    by_command, by_page = (new_stage(backend, small_panels.pool[:4]) for _ in range(2))
    for stage in (by_command, by_page):
        stage.call("PATCH", f"/api/projects/{stage.id}", json={"show_collab_predictions": prelabel})
    before = wiring(by_command)
    by_command.connect().connect().settle()
    added = add_backend(by_page)
    by_page.settle()
    assert wiring(by_command) == wiring(by_page) != before
    assert len(wiring(by_page)["hooks"]) == 1
    versions = by_page.call("GET", f"/api/ml/{added['id']}/versions")["versions"]
    assert added["model_version"] in versions

    assert by_command.run("disconnect").returncode == 0
    assert by_page.run("disconnect").returncode == 0
    assert wiring(by_command) == wiring(by_page) == before
    assert "not connected" in by_page.run("disconnect").stderr


@pytest.mark.parametrize("replaces", [False, True])
def test_a_backend_that_label_studio_is_slow_to_save_is_still_wired(
    backend, new_stage, small_panels, replaces
):
    stage = new_stage(backend, small_panels.pool[:2])
    if replaces:
        removed = add_backend(stage)
        stage.settle()
        stage.call("DELETE", f"/api/ml/{removed['id']}")
    body, login = {"project": stage.project.key, "schema": CONFIG}, ("nextlabel", PASSWORD)
    reply = httpx.post(f"{backend.url}/setup", json=body, auth=login, timeout=HANGS)
    stage.until(lambda status: not status["connected"])
    time.sleep(0 if replaces else 6)
    # Saved behind Label Studio's back, since its API would call /setup again.
    now = str(datetime.now(UTC).replace(tzinfo=None))
    row = {"project_id": stage.id, "url": backend.url, "title": "nextlabel", **LOGIN}
    row |= reply.json() | {"state": "CO", "created_at": now, "updated_at": now}
    row |= {"timeout": 100, "auto_update": True, "is_interactive": False}
    query = f"INSERT INTO ml_mlbackend ({', '.join(row)}) VALUES (:{', :'.join(row)})"
    with closing(sqlite3.connect(stage.studio.directory / "label_studio.sqlite3")) as db, db:
        db.execute(query, row)
    stage.until(lambda status: status["connected"] and status["queue"]["ranked"] == 2)


def test_a_setting_that_an_admin_changes_is_reported_and_not_undone(
    backend, new_stage, small_panels
):
    stage = new_stage(backend, small_panels.pool[:4]).connect()
    stage.settle()
    stage.call("PATCH", f"/api/projects/{stage.id}", json={"sampling": "Uniform sampling"})
    assert "sampling changed" in stage.until(lambda status: status["alerts"])[0]
    assert stage.facts["sampling"] == "Uniform sampling"
    stage.connect().until(lambda status: not status["alerts"])


def test_a_password_that_label_studio_has_wrong_is_named(backend, new_stage, small_panels):
    stage = new_stage(backend, small_panels.pool[:2]).connect()
    stage.settle()
    variables = backend.environment | {"BASIC_AUTH_PASS": "another"}
    words = ("connect", "--project", stage.id, "--backend-url", backend.url)
    assert "call: nextlabel needs a login" in nextlabel(*words, variables=variables).stderr

    # Label Studio saves no login that fails, so change it behind its back.
    with closing(sqlite3.connect(stage.studio.directory / "label_studio.sqlite3")) as db, db:
        db.execute(
            "UPDATE ml_mlbackend SET basic_auth_pass = 'old' WHERE project_id = ?", [stage.id]
        )
    stage.annotator.next_task()
    open_board(backend.settings).ask("wire", stage.project.key)
    assert f"calls to {backend.url} fail" in stage.until(lambda status: status["alerts"])[0]
    assert stage.connect().settle()["alerts"] == []


def test_create_makes_one_project_however_often_it_runs(backend, files, small_panels):
    (files / "new line").mkdir()
    words = ("create", "new line", "--labels", "a, b", "--backend-url", backend.url)
    for count, name in enumerate(["é #1 50%.JPG", "b.png"], 1):
        shutil.copyfile(
            small_panels.image_path(small_panels.pool[count]), files / "new line" / name
        )
        done = nextlabel(*words, variables=backend.environment, cwd=files)
        assert f"It has {count} tasks" in done.stdout, done.stderr
    project = known_project(backend.settings, int(done.stdout.split()[1]))
    eventually(lambda: project.tasks.counts()["read"] == 2)


def test_an_import_is_whole_although_others_write_meanwhile(backend, new_stage, small_panels):
    stage = new_stage(backend, [])
    for index in range(200):
        shutil.copyfile(
            small_panels.image_path(small_panels.pool[0]), stage.folder / f"{index}.jpeg"
        )
    with ThreadPoolExecutor() as threads:
        imported = threads.submit(import_folder, stage.studio.api, stage.id, str(stage.folder))
        while not imported.done():
            stage.call("PATCH", f"/api/projects/{stage.id}", json={"description": "A write"})
            time.sleep(0.3)
    assert imported.result() == 200


def test_nothing_is_written_during_a_storage_sync_or_while_idle(backend, new_stage, small_panels):
    stage, board = new_stage(backend, small_panels.pool[:3]), open_board(backend.settings)
    database = stage.studio.directory / "label_studio.sqlite3"

    def set_storage(status):
        query = "UPDATE io_storages_localfilesimportstorage SET status = ? WHERE project_id = ?"
        with closing(sqlite3.connect(database)) as db, db:
            db.execute(query, [status, stage.id])

    board.redis.delete("nextlabel:annotating")
    set_storage("in_progress")
    stage.connect().until(lambda status: "storage sync" in status["waiting"].get("queue", ""))
    assert stage.rows() == []
    set_storage("failed")
    board.ask("rank", stage.project.key)
    assert "Press Sync again" in stage.settle()["alerts"][0]
    assert stage.rows()

    written = database.stat().st_mtime_ns
    for job in ("wire", "list", "rank"):
        board.ask(job, stage.project.key)
    stage.settle()
    assert database.stat().st_mtime_ns == written


def test_deleted_predictions_come_back_and_other_models_are_left_alone(
    backend, new_stage, small_panels
):
    stage = new_stage(backend, small_panels.pool[:6]).connect()
    stage.settle()
    params = {"id": "delete_tasks_predictions", "project": stage.id}
    stage.call(
        "POST",
        "/api/dm/actions",
        params=params,
        json={"selectedItems": {"all": True, "excluded": []}},
    )
    theirs = {"task": stage.clean[0]["id"], "model_version": "theirs", "result": [], "score": 0}
    theirs = stage.call("POST", "/api/predictions", json=theirs)
    stage.label(stage.clean[1])
    stage.settle(verified=1)
    assert len({row["task"] for row in stage.rows() if row["model_version"] == "nextlabel"}) == 5
    assert theirs["updated_at"] in [row["updated_at"] for row in stage.rows(theirs["task"])]


def test_listing_tasks_does_not_make_label_studio_retrieve_predictions(
    backend, new_stage, small_panels
):
    stage = new_stage(backend, small_panels.pool[:8])
    stage.label(*stage.split[:1], *stage.clean[:2])
    automatic = {"evaluate_predictions_automatically": True}
    stage.call("PATCH", f"/api/projects/{stage.id}", json=automatic)
    stage.connect().settle(verified=3)
    stage.label(stage.clean[2])
    stage.settle(verified=4)
    assert {row["model_version"] for row in stage.rows()} == {"nextlabel"}


def test_a_config_with_no_image_is_named_on_both_ways_in(backend, new_stage):
    stage = new_stage(backend, [])
    stage.call("PATCH", f"/api/projects/{stage.id}", json={"label_config": TEXT_ONLY})
    assert "has no Image tag" in stage.run("connect", "--backend-url", backend.url).stderr
    with pytest.raises(LabelStudioError, match=r"has no Image tag.*&lt;Image name="):
        add_backend(stage)
    assert wiring(stage)["backends"] == []


def test_a_backend_that_is_down_and_a_project_that_is_not_there_are_named(backend, new_stage):
    stage = new_stage(backend, [])
    down = stage.run("connect", "--backend-url", f"http://127.0.0.1:{free_port()}")
    assert "Check that `nextlabel serve` runs" in down.stderr
    stage.id = 9999
    assert "has no project 9999" in stage.run("connect").stderr


def test_a_deleted_project_is_named_and_can_be_disconnected(backend, new_stage, small_panels):
    stage = new_stage(backend, small_panels.pool[:2]).connect()
    stage.settle()
    stage.call("DELETE", f"/api/projects/{stage.id}")
    open_board(backend.settings).ask("rank", stage.project.key)
    assert "nextlabel disconnect" in stage.until(lambda status: status["alerts"])[0]
    assert stage.run("disconnect").returncode == 0
    assert not stage.status()["connected"]
