"""The loop, through a real Label Studio, driven by webhooks."""

import json
import math
import shutil
from collections import Counter

import httpx
import pytest

from inbox import SECRET
from nextlabel.jobs.board import open_board
from nextlabel.labelstudio.templates import write_config
from stage import HANGS, PASSWORD, personal_token, second_user


def tasks_of(listed):
    return {label["task"] for label in listed}


def test_from_no_labels_to_ranked_proposals_and_to_the_last_task(backend, new_stage, panels):
    stage = new_stage(backend, panels.pool[:30], panels).connect()
    status = stage.settle()
    assert [pick["reason"] for pick in status["queue"]["next"]] == ["varied"] * 9 + ["random"]
    assert status["waiting"]["proposals"] == "a label with an object drawn on it"

    stage.sync_seconds = math.inf  # webhooks alone must do
    for count in range(1, 7):
        task = stage.annotator.next_task()
        assert task["id"] == status["queue"]["next"][0]["task"]
        assert bool(task["predictions"]) == bool(status["serving"])
        stage.label(task)
        status = stage.settle(verified=count)
    assert status["labels"]["with_objects"] >= 4
    assert status["queue"]["next"][0]["reason"] == "uncertain"
    assert status["alerts"] == []
    assert f"{status['serving']} scout" in stage.run("status").stdout

    served = 6
    while task := stage.annotator.next_task():
        stage.label(task)
        served += 1
    assert served == 30
    assert stage.settle(verified=30)["waiting"]["queue"] == "unlabelled tasks"


def test_earlier_edited_deleted_empty_and_skipped_answers_are_followed(
    backend, new_stage, small_panels
):
    stage = new_stage(backend, small_panels.pool[:30])
    edited, deleted, *kept = stage.label(*stage.split[:4], *stage.clean[:2])
    status = stage.connect().settle(verified=6)
    assert status["labels"]["with_objects"] == 4
    folds = {label.task: label.fold for label in stage.project.labels.verified()}

    skipped = stage.annotator.next_task()
    skip = {"result": stage.annotator.answer(skipped), "was_cancelled": True}
    stage.call("POST", f"/api/tasks/{skipped['id']}/annotations", json=skip)
    stage.call("PATCH", f"/api/annotations/{edited['id']}", json={"result": []})
    stage.call("DELETE", f"/api/annotations/{deleted['id']}")
    status = stage.settle(verified=5)
    assert +Counter(status["labels"]) == {"verified": 5, "with_objects": 2, "skipped": 1}
    manifest = stage.project.versions.manifest(status["serving"])
    assert {label["annotation"] for label in manifest["trained_on"]} == {
        annotation["id"] for annotation in [edited, *kept]
    }
    assert all(folds[label["task"]] == label["fold"] for label in manifest["trained_on"])
    queue = [pick.task for pick in stage.project.picks.queue()]
    assert deleted["task"] in queue
    assert skipped["id"] not in queue
    assert "nextlabel" not in {row["model_version"] for row in stage.rows(skipped["id"])}


@pytest.mark.long
def test_training_serves_on_and_never_builds_on_a_withdrawn_label(thorough, new_stage, panels):
    stage = new_stage(thorough, panels.pool, panels)
    stage.label(*stage.split[:5], *stage.clean[:5])
    stage.connect().settle(verified=10)
    stage.start_training()
    stage.until(lambda status: "training on 10 labels" in status["running"].get("train", ""))

    # Rounds and Label Studio's calls go on meanwhile, within Label Studio's own timeouts.
    held = stage.annotator.next_task()
    late = stage.label(next(task for task in stage.clean[5:] if task["id"] != held["id"]))
    stage.until(lambda status: status["labels"]["verified"] == 11 and "train" in status["running"])
    while not stage.finetuned():
        assert stage.annotator.next_task()["predictions"]
    [first] = stage.finetuned()
    assert first["verdict"]["promoted"], first["verdict"]
    assert {label["fold"] for label in first["trained_on"]} == {1, 2, 3, 4}
    assert {label["fold"] for label in first["held_out"]} == {0}
    assert stage.annotator.next_task()["predictions"][0]["model_version"].endswith(first["name"])
    stage.label(held)

    stage.call("DELETE", f"/api/annotations/{first['trained_on'][0]['annotation']}")
    second = stage.train()
    assert second["parent"] is None
    assert tasks_of(second["trained_on"]) > tasks_of(first["trained_on"][1:]) | tasks_of(late)

    secrets = [PASSWORD, SECRET, stage.studio.token, personal_token(stage.studio)]
    for path in [thorough.log, *stage.project.directory.rglob("*.json"), stage.project.db._path]:
        assert not [secret for secret in secrets if secret.encode() in path.read_bytes()]


@pytest.mark.long
def test_adding_and_renaming_labels_keeps_what_was_learned(thorough, new_stage, toys):
    def configure(*labels):
        config = write_config("box", labels)
        stage.call("PATCH", f"/api/projects/{stage.id}", json={"label_config": config})
        stage.until(lambda _: stage.project.db.note("task")["classes"] == sorted(labels))
        return stage.settle()

    dataset = toys["boxes"]
    stage = new_stage(thorough, dataset.pool, dataset, config=write_config("box", ["wide", "tall"]))
    annotations = stage.label(*stage.split[:16])
    stage.connect().settle(verified=16)
    first = stage.train()
    serving = stage.settle()["serving"]
    assert configure("tall", "wide")["serving"] == serving

    # Label Studio lets a label go only once no annotation uses it.
    configure("tall", "wide", "a broad one")
    for annotation in annotations:
        result = json.loads(json.dumps(annotation["result"]).replace('"wide"', '"a broad one"'))
        stage.call("PATCH", f"/api/annotations/{annotation['id']}", json={"result": result})
    configure("tall", "a broad one")
    second = stage.train()
    assert (second["parent"], second["classes"]) == (first["name"], ["a broad one", "tall"])
    stage.settle()
    for task in stage.split[16:]:
        [truth] = dataset.truth(stage.annotator.file_name(task)).channel
        newest = max(stage.rows(task["id"]), key=lambda row: row["id"])
        assert newest["result"][0]["value"]["rectanglelabels"] == [
            ["a broad one", "tall"][truth - 1]
        ]


@pytest.mark.long
def test_a_drawing_tool_added_later_does_not_make_old_labels_clean(backend, new_stage, toys):
    dataset, config = toys["classes"], write_config("choice", ["wide", "tall"])
    stage = new_stage(backend, dataset.pool[:6], dataset, config=config)
    first, *_ = stage.label(*stage.split[:4])
    assert stage.connect().settle(verified=4)["serving"]
    tool = '<RectangleLabels name="box" toName="image"><Label value="a"/></RectangleLabels>'
    changed = {"label_config": config.replace("<Image", f"{tool}<Image")}
    stage.call("PATCH", f"/api/projects/{stage.id}", json=changed)
    status = stage.until(lambda status: status["labels"]["unreadable"] == 4 and status)
    assert "older than the config's drawing tool" in status["alerts"][-1]
    stage.call("PATCH", f"/api/annotations/{first['id']}", json={"result": first["result"]})
    assert stage.settle(verified=1)["serving"] is None


def test_proposals_stop_when_the_only_object_is_withdrawn(backend, new_stage):
    stage = new_stage(backend)
    # One label need not carry over to other panels, so the pool gets a copy of this one.
    original, copy = (stage.folder / stage.annotator.file_name(task) for task in stage.split[:2])
    shutil.copyfile(original, copy)
    [mistake] = stage.label(stage.split[0])
    assert stage.connect().settle(verified=1)["serving"]
    assert any(row["result"] for row in stage.rows())
    stage.call("PATCH", f"/api/annotations/{mistake['id']}", json={"result": []})
    stage.until(lambda status: not status["serving"])
    stage.settle()
    newest = {row["task"]: row for row in sorted(stage.rows(), key=lambda row: row["id"])}
    assert not any(row["result"] for row in newest.values())
    assert stage.annotator.next_task()["predictions"] == []


def test_a_burst_of_events_is_one_job(backend, new_stage):
    stage = new_stage(backend).connect()
    stage.settle()
    board, event = open_board(backend.settings), {"action": "ANNOTATION_CREATED"}
    with (
        stage.project.lock("rank"),
        httpx.Client(auth=("nextlabel", PASSWORD), timeout=HANGS) as http,
    ):
        for _ in range(60):
            reply = http.post(f"{backend.url}/webhook", json=event | {"project": {"id": stage.id}})
            assert reply.status_code == 200
            assert board.waiting("rank") <= 1
    rows = stage.rows()
    assert stage.settle()["labels"]["verified"] == 0  # the events were forged
    assert stage.rows() == rows


def test_bad_tasks_are_named_and_stop_nothing(backend, new_stage, small_panels):
    stage = new_stage(backend, small_panels.pool[:20])
    missing, corrupt, labelled = stage.clean[:3]
    (stage.folder / stage.annotator.file_name(missing)).unlink()
    (stage.folder / stage.annotator.file_name(corrupt)).write_bytes(b"\xff\xd8\xff\xe0 cut")
    result = stage.annotator.answer(stage.split[0])
    result[0]["value"]["rle"] = result[0]["value"]["rle"][:20]
    stage.call("POST", f"/api/tasks/{labelled['id']}/annotations", json={"result": result})
    stage.label(*stage.split[:2])
    status = stage.connect().settle(verified=2)
    assert status["tasks"] == {"total": 20, "read": 18, "unreadable": 2}
    assert status["serving"] and status["labels"]["unreadable"] == 1
    alerts = "\n".join(status["alerts"])
    assert f"Task {missing['id']}: The image's address answers 404" in alerts
    assert f"Task {corrupt['id']}: The " in alerts
    assert f"Task {labelled['id']}: A brush region cannot be decoded" in alerts
    assert stage.call("GET", f"/api/tasks/{corrupt['id']}")["predictions"] == []

    gone = status["queue"]["next"][0]["task"]
    stage.call("DELETE", f"/api/tasks/{gone}")
    stage.label(stage.clean[3])
    status = stage.settle(verified=3)
    assert status["tasks"]["total"] == 19
    assert stage.annotator.next_task()["id"] == status["queue"]["next"][0]["task"] != gone


@pytest.mark.long
def test_projects_run_side_by_side_and_follow_new_tasks_and_labels(
    backend, new_stage, small_panels
):
    empty, other = new_stage(backend, []).connect(), new_stage(backend)
    # Two labels need not carry over to other panels, so the pool gets a copy of one.
    shutil.copyfile(*(other.folder / other.annotator.file_name(t) for t in other.split[1:3]))
    other.connect().label(*other.split[:2])
    for names in (small_panels.pool[:1], small_panels.pool[1:14]):
        for name in names:
            shutil.copyfile(small_panels.image_path(name), empty.folder / name)
        empty.import_images()
        empty.until(lambda status: status["queue"]["ranked"] == len(empty.tasks))
    assert empty.settle()["serving"] is None
    before = other.settle(verified=2)["serving"]

    # Labels are read again under a new config, and need no image from Label Studio for that.
    (other.folder / other.annotator.file_name(other.split[0])).unlink()
    config = write_config("brush", ["dent", "split"])
    other.call("PATCH", f"/api/projects/{other.id}", json={"label_config": config})
    other.until(lambda status: status["serving"] != before)
    manifest = other.project.versions.manifest(other.settle()["serving"])
    assert (manifest["classes"], len(manifest["trained_on"])) == (["dent", "split"], 2)
    drawn = [entry for row in other.rows() for entry in row["result"]]
    assert {entry["value"]["brushlabels"][0] for entry in drawn} == {"split"}


def test_a_pool_of_copies_does_not_run_dry_for_a_second_annotator(backend, new_stage, small_panels):
    stage = new_stage(backend, [])
    for copy in range(4):
        shutil.copyfile(
            small_panels.image_path(small_panels.pool[0]), stage.folder / f"copy {copy}.jpg"
        )
    stage.import_images()
    reasons = [pick["reason"] for pick in stage.connect().settle()["queue"]["next"]]
    assert reasons == ["varied", "spare", "spare", "spare"]

    second = second_user(stage.studio)
    held = stage.annotator.next_task()
    params = {"id": "next_task", "project": stage.id}
    assert second.call("POST", "/api/dm/actions", params=params, json={})["id"] != held["id"]
