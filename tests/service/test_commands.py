"""Settings, and the commands' answers to bad input."""

import json
import sys

import pytest

from nextlabel.demo.services import free_port
from nextlabel.errors import NextlabelError
from nextlabel.project import Project
from nextlabel.settings import load_settings
from stage import nextlabel


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NEXTLABEL_DATA_DIR", str(tmp_path / "data"))


def test_the_environment_beats_the_file_and_a_project_beats_both(tmp_path, monkeypatch):
    text = 'batch_size = 5\r\nseed = 7\r\nlabel_studio_url = "http://a"\r\n[project.3]\r\nseed = 9'
    (tmp_path / "nextlabel.toml").write_text(text, encoding="utf-8-sig")
    monkeypatch.setenv("NEXTLABEL_SEED", "8")
    monkeypatch.setenv("LABEL_STUDIO_URL", " http://b:8080/ ")
    settings = load_settings()
    assert settings.label_studio_url == "http://b:8080"
    assert (settings.tuning(1).seed, settings.tuning(1).batch_size) == (8, 5)
    assert (settings.tuning(3).seed, settings.tuning(3).batch_size) == (9, 5)


def test_a_mistyped_variable_is_named(monkeypatch, caplog):
    monkeypatch.setenv("NEXTLABEL_BATCHSIZE", "5")
    load_settings()
    assert "NEXTLABEL_BATCHSIZE is ignored" in caplog.text
    assert "Is it NEXTLABEL_BATCH_SIZE?" in caplog.text


def test_secrets_can_come_from_files(tmp_path, monkeypatch):
    (tmp_path / "basic_auth_pass").write_text("from-a-file\n")
    monkeypatch.setenv("NEXTLABEL_SECRETS_DIR", str(tmp_path))
    assert load_settings().password() == "from-a-file"
    assert "from-a-file" not in repr(load_settings())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("random_share = 10", "random_share: .*less than or equal to 1"),
        ("strategy = 'entropie'", "strategy: There is no strategy 'entropie'. Use one of"),
        ("batch_size = 0.1", "batch_size: .*a share such as 10%"),
        ("batch_size = 501", "batch_size: give at most 500"),
        ("batchsize = 3", "batchsize: no such setting. Is it batch_size"),
        ("[project.3]\ndevice = 'cpu'", "project.3.device: no such setting"),
        ("label_studio_url = 'localhost:8080'", "starts with http://"),
        ("label_studio_url = 'http://me:hunter2@host'", "no login"),
        ("redis_url = 'hunter2@host'", "redis://localhost"),
        ("seed = ", "nextlabel.toml cannot be read"),
    ],
)
def test_a_wrong_setting_is_named_and_not_quoted(tmp_path, text, message):
    (tmp_path / "nextlabel.toml").write_text(text)
    with pytest.raises(NextlabelError, match=message) as error:
        load_settings()
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("words", "configured", "message"),
    [
        (["serve"], False, "Set LABEL_STUDIO_URL"),
        (["connect", "--project", 1], True, "cannot be reached"),
        (["connect", "--project", 1, "--backend-url", "host:9090"], True, "http://"),
        (["status", "--project", 1], False, "nextlabel connect --project 1"),
        (["worker", "fast"], True, "Use rank, read, train"),
        (["worker"], True, "No backend is running"),
        (["create", "/files", "--shape", "star"], True, "Use brush, polygon, box, choice"),
        (["demo", "--label-studio", "none", "--images", "nowhere"], False, "Mend IMAGES"),
    ],
)
def test_a_command_names_the_cause_and_the_fix(words, configured, message):
    studio = {"LABEL_STUDIO_URL": f"http://127.0.0.1:{free_port()}", "LABEL_STUDIO_API_KEY": "k"}
    done = nextlabel(*words, variables=studio if configured else {})
    assert done.returncode != 0
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_status_needs_no_torch_and_no_running_service():
    Project(load_settings(), "4.1000")
    traced = (sys.executable, "-X", "importtime", "-m", "nextlabel")
    done = nextlabel("status", "--project", 4, "--json", command=traced)
    assert "nextlabel.status" in done.stderr
    assert " torch\n" not in done.stderr + nextlabel("--help", command=traced).stderr
    assert "Start `nextlabel serve`" in json.loads(done.stdout)["alerts"][0]


def test_synth_writes_a_dataset_and_overwrites_nothing(tmp_path):
    words = ("synth", "panels", "--count", 5, "--seed", 2, "--out", "set")
    assert nextlabel(*words).returncode == 0
    assert len(list((tmp_path / "set/masks").iterdir())) == 5
    assert "is not empty" in nextlabel(*words).stderr
