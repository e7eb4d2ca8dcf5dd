"""Cameras, pins, exports and phrases, through a real Label Studio."""

import json
import os
import re
import shutil
import sys
import threading
from importlib.metadata import packages_distributions, requires

import httpx
import numpy as np
import pytest
from faster_coco_eval import COCO
from PIL import Image

from camera import Camera, jpeg
from nextlabel.demo.services import free_port
from nextlabel.labelstudio.projects import annotation_stamps, list_tasks
from nextlabel.labelstudio.templates import write_config
from nextlabel.processes import NEXTLABEL, Child
from nextlabel_model.datasets.folder import Dataset, describe_dataset
from nextlabel_model.portable.exported import Exported
from nextlabel_model.resampling import resize
from nextlabel_model.synthetic.belt import film
from nextlabel_model.synthetic.panels import draw_panel
from stage import PASSWORD, ROOT, eventually

SIZE = (144, 192)


def filmed(seed, count, split_share, **look):
    """Small, so that the scout is quick."""
    shots = film((draw_panel(seed, at, split_share, **look) for at in range(count)), 1)
    return [(resize(s.pixels, SIZE), np.uint8(resize(s.mask * 255, SIZE) > 80)) for s in shots]


def tasks_from(stage, camera):
    return [t for t in list_tasks(stage.studio.api, stage.id) if t["data"].get("camera") == camera]


def iou(folder, shots):
    model = Exported.open(folder)
    shared, either = sum(model.task.overlap(model.inspect(p).proposal.mask, m)[0] for p, m in shots)
    return shared / either


@pytest.fixture(scope="module")
def line(tmp_path_factory, backend, new_stage):
    root = tmp_path_factory.mktemp("belt")
    for folder in ("images", "masks"):
        (root / folder).mkdir()
    for at, (pixels, mask) in enumerate(filmed(1, 24, 0.6)):
        Image.fromarray(pixels).save(root / f"images/20270131_0600{2 * at:02d}.png")
        Image.fromarray(mask).save(root / f"masks/20270131_0600{2 * at:02d}.png")
    describe_dataset(root, classes=["background", "split"])
    dataset = Dataset.open(root)
    stage = new_stage(backend, dataset.pool, dataset)
    stage.label(*stage.split[:9], *stage.clean[:3])
    stage.connect().settle(verified=12)
    return stage


def test_a_scrap_log_pins_its_frames_and_names_the_misses(line, tmp_path):
    name = line.annotator.file_name
    timed, named, answered = line.clean[3], line.split[9], line.split[0]
    rows = [
        "Ausschuss;;\nZeit;Bild;Bemerkung",
        f"31.01.2027 06:00:{name(timed)[13:15]};;<b>Riß</b>",
        f";{name(named).upper()};split\n;{name(answered)};known\n31.01.2027 07:00:00;;late",
    ]
    (log := tmp_path / "scrap.csv").write_text("\n".join(rows))
    Image.fromarray(filmed(2, 1, 1)[0][0]).save(new := tmp_path / "return.tif")
    done = line.run("pin", log, new, "--frames", 1, "--similar", 2, "--note", "returned")
    assert re.search(r"Matched nothing +scrap.csv, row 6: the nearest frame is 0:59", done.stdout)
    assert re.search(r"Answered already +scrap.csv, row 5.*as split", done.stdout), done.stderr
    assert re.search(r"Missed by the model +scrap.csv, row 3 \(<b>Riß</b>\)", done.stdout)
    front = line.settle()["queue"]["next"]
    assert [(pick["reason"], pick["note"]) for pick in front[:5]] == [
        *(("pinned", note) for note in ("<b>Riß</b>", "split", "returned")),
        *[("similar", "")] * 2,
    ]
    assert {pick["task"] for pick in front[3:5]} <= {task["id"] for task in line.split}
    opened = line.annotator.next_task()
    assert (opened["id"], opened["data"]["pin_note"]) == (timed["id"], "<b>Riß</b>")
    line.label(opened)
    line.call("DELETE", f"/api/tasks/{front[2]['task']}")
    assert "pin(s)" in line.run("pin", "--clear").stdout
    assert not {"pinned", "similar"} & {p["reason"] for p in line.settle()["queue"]["next"]}


def test_an_export_runs_with_no_torch_and_what_is_spooled_arrives_once(line, tmp_path):
    out = tmp_path / "export"
    assert line.run("export", "--out", out).returncode == 0
    exported, coco = Dataset.open(out / "dataset"), COCO(str(out / "dataset/coco.json"))
    assert len(exported.pool) + len(exported.test) == line.status()["labels"]["verified"]
    for image in coco.imgs.values():
        pieces = map(coco.annToMask, coco.loadAnns(coco.getAnnIds([image["id"]])))
        assert (sum(pieces) == exported.truth(image["file_name"])).all()

    (frames := tmp_path / "frames").mkdir()
    for at, (pixels, _) in enumerate(filmed(3, 3, 0)):
        (frames / f"{at}.jpg").write_bytes(jpeg(pixels))
    watch = ("watch", frames, "--once", "--model", out, "--camera", "spooled", "--backend-url")
    traced = (sys.executable, "-X", "importtime", "-m", "nextlabel")
    done = line.run(*watch, f"http://127.0.0.1:{free_port()}", command=traced)
    assert [json.loads(text)["file"] for text in done.stdout.splitlines()] == [
        "0.jpg",
        "1.jpg",
        "2.jpg",
    ]
    homes = packages_distributions()
    imported = set(re.findall(r"\| +(\w+)\n", done.stderr))
    needed = {name.lower() for module in imported for name in homes.get(module, ())}
    ours = {re.match(r"[\w-]+", one)[0] for one in requires("nextlabel") if "extra" not in one}
    listed = {
        *re.findall(r"[\w-]+", (ROOT / "docker/runner.txt").read_text()),
        "pydantic",
        "pydantic-core",
    }
    assert {name.replace("_", "-") for name in needed} & ours <= listed | {"rich", "anyio", "h11"}

    [spool] = line.backend.settings.data_dir.glob("cameras/*/*/spool")
    count = len(list(shutil.copytree(spool, tmp_path / "unanswered").iterdir()))
    for _ in range(2):  # as if the first answers had been lost
        shutil.copytree(tmp_path / "unanswered", spool, dirs_exist_ok=True)
        done = line.run(*watch, line.backend.url)
        assert (done.stdout, f"{count} sent" in done.stderr) == ("", True)
        line.settle()
    assert len(tasks_from(line, "spooled")) == count > 0

    with httpx.Client(auth=("nextlabel", PASSWORD), timeout=120) as http:
        address = f"{line.backend.url}/line/{line.id}/inspect?review=false"
        image = (line.folder / line.annotator.file_name(line.split[0])).read_bytes()
        assert http.post(address, content=image).json()["detections"][0]["label"] == "split"
        Image.new("RGB", SIZE[::-1]).save(dark := tmp_path / "dark.jpg")
        assert http.post(address, content=dark.read_bytes()).json()["defective"] is not False
        assert "corrupt" in http.post(address, content=image[:500]).json()["detail"]
    for task in tasks_from(line, "spooled"):
        line.call("DELETE", f"/api/tasks/{task['id']}")


@pytest.mark.long
def test_the_runner_recovers_from_a_new_supplier_and_loses_no_frame(line, tmp_path):
    old, new = filmed(4, 8, 1), filmed(5, 8, 1, new_supplier=True)
    video, shown = filmed(6, 8, 0.5) + filmed(7, 24, 0.7, new_supplier=True), []
    (out := tmp_path / "results.jsonl").touch()
    variables = {**os.environ, **line.backend.environment, "NEXTLABEL_DATA_DIR": str(tmp_path)}
    words = ["--project", line.id, "--backend-url", line.backend.url, "--out", out]
    words += ["--camera", "belt", "--per-hour", 7200, "--per-kind", 7200]
    ended = threading.Event()

    def results():
        return [json.loads(text) for text in out.read_text().split("\n")[:-1]]

    def play():
        """As fast as it is inspected, so that only a swap could cost a frame."""
        for pixels, mask in [*video[:8], *video[8:] * 50]:
            shown.append(mask)
            camera.show(pixels)
            while not ended.wait(0.25) and len(shown) > max(len(results()), 6):
                pass

    def annotated():
        return annotation_stamps(line.studio.api, line.id, None)

    def runners_model():
        line.until(lambda status: status["labels"]["verified"] == len(annotated()))
        line.until(lambda status: "rank" not in status["running"])
        version = line.status()["serving"]
        eventually(lambda: results() and results()[-1]["version"] == version)
        return eventually(lambda: next(tmp_path.glob(f"cameras/*/*/models/*-{version}"), None))

    with Camera() as camera:
        command = [*NEXTLABEL, "watch", camera.url, *map(str, words)]
        with Child("runner", command, environment=variables | {"NEXTLABEL_THREADS": "1"}):
            eventually(lambda: camera.connections)
            threading.Thread(target=play, daemon=True).start()
            [first] = tmp_path.glob("cameras/*/*/models/*")
            before, confused = iou(first, old), iou(first, new)
            eventually(
                lambda: sum(t["data"]["reason"] == "novel" for t in tasks_from(line, "belt")) >= 10
            )
            line.until(lambda status: status["tasks"]["read"] >= 35)
            labelled = 0
            while labelled < 9:
                task = line.annotator.next_task()
                if "camera" not in task["data"]:
                    line.label(task)
                    continue
                [frame] = [
                    r["frame"] for r in results() if r["time"][:23] == task["data"]["time"][:23]
                ][:1]
                answer = line.control.write(line.control.task.certain(shown[frame]), ["split"])
                line.call("POST", f"/api/tasks/{task['id']}/annotations", json={"result": answer})
                labelled += frame >= 8
            after = iou(runners_model(), new)
            ended.set()
    assert confused < before - 0.05 < after
    frames = [result["frame"] for result in results()]
    swap = next(at for at, r in enumerate(results()) if r["version"] != results()[0]["version"])
    assert frames[swap - 1 :] == list(range(frames[swap - 1], frames[-1] + 1))
    assert "belt" in [camera["camera"] for camera in line.status()["cameras"]]


@pytest.mark.long
def test_phrases_propose_until_a_model_does_better(backend, new_stage, toys, browser):
    dataset, config = toys["boxes"], write_config("box", ["wide", "tall"])
    stage = new_stage(backend, dataset.pool[:12], dataset, config=config)
    stage.connect().settle()
    dashboard = browser.new_page(http_credentials={"username": "nextlabel", "password": PASSWORD})
    dashboard.goto(f"{backend.url}/dashboard/{stage.id}")
    dashboard.get_by_label("wide").fill("a blue oval")
    dashboard.get_by_role("button", name="Use these phrases").click()
    [version] = stage.until(lambda status: status["versions"])
    assert (version["learner"], version["labels"]) == ("phrases", 0)
    task = stage.annotator.next_task()
    drawn = stage.control.read(task["predictions"][0]["result"], (128, 192))
    assert np.abs(drawn.xyxy[0] - dataset.truth(stage.annotator.file_name(task)).xyxy[0]).max() < 8

    stage.label(*stage.split[:2])
    assert stage.settle(verified=2)["serving"] == "v1"
    stage.label(*stage.split[2:])
    status = stage.until(lambda status: status["serving"] != "v1" and status)
    assert "against the phrases'" in status["versions"][1]["reason"]
