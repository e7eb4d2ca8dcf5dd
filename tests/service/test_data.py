"""The data directory: its format, and backups of it."""

import shutil
import tarfile
from pathlib import Path

import pytest

from nextlabel.backup import back_up
from nextlabel.errors import NextlabelError
from nextlabel.models import load_version, read_projection
from nextlabel.project import known_projects
from nextlabel.settings import Settings
from nextlabel.status import project_status
from nextlabel.store.database import FORMAT
from nextlabel.wiring import connect
from stage import nextlabel

SAMPLES = Path(__file__).parents[1] / "formats"


def unpacked(number, folder):
    with tarfile.open(SAMPLES / f"{number}.tar.xz") as sample:
        sample.extractall(folder, filter="data")
    [project] = known_projects(Settings(data_dir=folder))
    return project


@pytest.mark.parametrize(
    "number", {FORMAT, *(int(p.name.split(".")[0]) for p in SAMPLES.iterdir())}
)
def test_a_stored_sample_of_each_format_opens_whole(tmp_path, number):
    """A backup of a project on `toys`, with a simulated annotator's labels."""
    project = unpacked(number, tmp_path)
    status, control = project_status(project), project.config().control
    assert (status["tasks"]["total"], status["labels"]["verified"]) == (20, 12)
    assert [pin.note for pin in project.pins.waiting()] == ["scrapped"]
    assert status["corrections"] and read_projection(project.directory)
    assert {version["learner"] for version in status["versions"]} == {"scout", "finetuned"}
    model, examples = (
        load_version(project, status["serving"]),
        project.examples(project.labels.verified(), control),
    )
    tally = sum(control.task.tally(model.predict(e.frame), e.truth()) for e in examples[:4])
    assert control.task.score(tally, model.thresholds) > 0.6


def test_serve_refuses_a_newer_format_and_leaves_it_as_it_is(tmp_path):
    (project := unpacked(FORMAT, tmp_path)).db.rows(f"PRAGMA user_version = {FORMAT + 1}")
    before = (project.directory / "state.sqlite").read_bytes()
    variables = {"LABEL_STUDIO_URL": "http://studio.test", "LABEL_STUDIO_API_KEY": "k"}
    done = nextlabel("serve", variables=variables | {"NEXTLABEL_DATA_DIR": str(tmp_path)})
    assert f"has format {FORMAT + 1}, and this nextlabel reads {FORMAT}. Upgrade" in done.stderr
    assert (project.directory / "state.sqlite").read_bytes() == before


def test_a_restored_backup_catches_up_and_a_second_backend_is_refused(backend, new_stage, tmp_path):
    stage = new_stage(backend)
    stage.label(*stage.split[:2], stage.clean[0])
    saved = stage.connect().settle(verified=3)["serving"]
    back_up(backend.settings, tmp_path / "backup", print)
    stage.label(*stage.clean[1:5])
    later = stage.project.version_label(stage.settle(verified=7)["serving"])

    project, projection = stage.project, read_projection(stage.project.directory)
    with project.lock("rank"), project.lock("list"):
        for name in ("versions", "images"):
            shutil.rmtree(project.directory / name)
        shutil.rmtree(backend.settings.data_dir / "features" / projection.key)
        shutil.copytree(
            tmp_path / "backup/projects" / project.key, project.directory, dirs_exist_ok=True
        )
    assert (stage.status()["serving"], stage.status()["labels"]["verified"]) == (saved, 3)
    stage.label(stage.clean[5])
    stage.until(lambda status: status["labels"]["verified"] == 8 and status["tasks"]["read"] == 16)
    status = stage.settle()
    assert status["alerts"] == []
    assert later not in map(project.version_label, project.versions.names())
    assert stage.annotator.next_task()["id"] == status["queue"]["next"][0]["task"]

    other = backend.settings.model_copy(update={"data_dir": tmp_path / "other"})
    with pytest.raises(NextlabelError, match="has a nextlabel already"):
        connect(other, stage.id, "http://second.test")


@pytest.mark.parametrize("file", ["serving.json", "v1/manifest.json", "v2/weights.safetensors"])
def test_a_damaged_version_is_named_and_makes_no_backup(tmp_path, file):
    project = unpacked(FORMAT, tmp_path / "data")
    (project.versions.directory / file).write_text("[]")
    with pytest.raises(NextlabelError, match=f"{file} .* Restore it.*No backup was made"):
        back_up(project.settings, tmp_path / "backup", print)
    assert not (tmp_path / "backup/projects").exists()
