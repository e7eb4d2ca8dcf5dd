import sqlite3
from contextlib import closing

import pytest

from nextlabel.demo.services import free_port
from nextlabel.doctor.machine import check_machine
from nextlabel.doctor.studio import check_studio
from nextlabel.labelstudio.templates import write_config
from nextlabel.settings import Settings
from stage import nextlabel

CHECKS = [
    *("reaching Label Studio", "reaching the backend", "token", "config", "webhook", "sampling"),
    *("model version", "overlap", "images", "Redis", "workers", "device", "weights"),
]


def faults(findings):
    return {f.check: f.text for f in findings if f.state in ("failed", "note")}


def test_a_sound_set_up_passes_and_each_fault_gets_its_fix(backend, new_stage, small_panels):
    stage = new_stage(backend, small_panels.pool[:3])

    def examined():
        return faults(check_studio(backend.settings, stage.id))

    assert "nextlabel connect" in examined()["reaching the backend"]
    stage.connect().settle()
    done = stage.run("doctor")
    assert [line[:32].split(maxsplit=1) for line in map(str.strip, done.stdout.splitlines())] == [
        ["ok", check.ljust(23)] for check in CHECKS
    ]
    assert done.returncode == 0

    [hook] = stage.call("GET", "/api/webhooks/", params={"project": stage.id})
    wrong = {"sampling": "Uniform sampling", "model_version": "", "maximum_annotations": 2}
    with stage.project.lock("wiring"):  # or the backend would mend the webhook itself
        stage.call("PATCH", f"/api/projects/{stage.id}", json=wrong)
        stage.call("PATCH", f"/api/webhooks/{hook['id']}/", json={"headers": {}})
        (stage.folder / small_panels.pool[1]).unlink()
        found = examined()
    assert list(found) == ["webhook", "sampling", "model version", "overlap", "images"]
    assert f"connect --project {stage.id} --backend-url {backend.url}" in found["sampling"]
    assert "1 of 3 tried fail" in found["images"]
    assert list(stage.connect() and examined()) == ["overlap", "images"]


def test_localhost_inside_a_container_is_explained_both_ways(backend, new_stage):
    stage, port = new_stage(backend, []).connect(), free_port()
    with stage.project.lock("wiring"):
        with closing(sqlite3.connect(stage.studio.directory / "label_studio.sqlite3")) as db, db:
            change = "UPDATE ml_mlbackend SET url = ? WHERE project_id = ?"
            db.execute(change, [f"http://localhost:{port}", stage.id])
        found = faults(check_studio(backend.settings, stage.id))
    assert f"--backend-url http://host.docker.internal:{port}" in found["reaching the backend"]
    refused = stage.run("connect", "--backend-url", f"http://localhost:{port}").stderr
    assert f"http://host.docker.internal:{port}" in refused
    away = backend.settings.model_copy(update={"label_studio_url": f"http://localhost:{port}"})
    assert "host.docker.internal" in faults(check_studio(away, stage.id))["reaching Label Studio"]


def test_a_wrong_token_fails_the_command_and_is_not_shown(backend):
    variables = {"LABEL_STUDIO_API_KEY": "hunter2", "NEXTLABEL_DEVICE": "tpu"}
    done = nextlabel("doctor", variables=backend.environment | variables)
    assert done.returncode == 1
    assert "refused the token" in done.stdout and "no device 'tpu'" in done.stdout
    assert "hunter2" not in done.stdout + done.stderr


def test_a_missing_backend_and_missing_weights_are_named(tmp_path):
    found = faults(check_machine(Settings(data_dir=tmp_path, weights_dir=tmp_path), None))
    assert "nextlabel serve" in found["Redis"]
    assert "nextlabel weights --out" in found["weights"]


@pytest.mark.parametrize(
    ("xml", "code", "text"),
    [
        (
            write_config("box", ["[b]", "缝"]),
            0,
            "Serves RectangleLabels 'label' as boxes: [b], 缝.",
        ),
        ('<View><Image name="i" value="$i"/><Rating name="r" toName="i"/></View>', 1, "Rating 'r'"),
    ],
    ids=["served", "nothing"],
)
def test_a_config_is_checked_alone(tmp_path, xml, code, text):
    (tmp_path / "config.xml").write_text(xml, encoding="utf-8-sig")
    done = nextlabel("doctor", "--config", tmp_path / "config.xml")
    assert (done.returncode, text in done.stdout) == (code, True), done.stdout
