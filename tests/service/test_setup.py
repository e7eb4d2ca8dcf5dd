"""The two ways to start: `make demo` and `docker compose up`."""

import json
import os
import re
import subprocess

import pytest
from PIL import Image

from nextlabel.demo.services import free_port
from nextlabel.processes import NEXTLABEL, Child
from nextlabel.project import known_project
from nextlabel.settings import Settings
from stage import ROOT, eventually, need


@pytest.mark.long
def test_the_demo_learns_by_itself_with_a_simulated_annotator(
    tmp_path, panels, label_studio_program
):
    options = [
        "--label-studio",
        label_studio_program,
        "--directory",
        tmp_path,
        "--port",
        free_port(),
    ]
    options += ["--images", panels.root / "images", "--labels", "Riss <1>", "--auto"]
    log = tmp_path / "demo.log"
    with (
        log.open("wb") as output,
        Child("demo", [*NEXTLABEL, "demo", *map(str, options)], output=output),
    ):
        eventually(lambda: "v2 (scout) promoted" in log.read_text(), explain=log.read_text)
        Image.new("RGB", (512, 384)).save(tmp_path / "foreign.png")
        commands = re.search(r"Commands +(.*)", log.read_text())[1]
        commands += " && nextlabel doctor && nextlabel pin foreign.png"
        done = subprocess.run(["sh", "-c", commands], capture_output=True, cwd=tmp_path)
        assert done.returncode == 0, done.stdout + done.stderr
        [folder] = tmp_path.glob("*/nextlabel")
        project = known_project(Settings(data_dir=folder), 1)
        eventually(lambda: project.labels.counts()["skipped"], explain=log.read_text)
    assert re.search(r"Open +http://127.0.0.1:\d+/projects/1/data", log.read_text())
    assert "Error" not in log.read_text()


@pytest.fixture(scope="module")
def compose():
    command = [os.environ["COMPOSE"]] if "COMPOSE" in os.environ else ["docker", "compose"]
    found = subprocess.run(["sh", "-c", '"$@" version', "-", *command], capture_output=True)
    need(found.returncode == 0, "Docker Compose")

    def config(*files):
        named = [word for file in ("docker-compose.yml", *files) for word in ("-f", file)]
        environment = os.environ | {"IMAGES": "/srv/my frames", "LABELS": "a,b"}
        text = subprocess.check_output(
            [*command, *named, "config", "--format", "json"], cwd=ROOT, env=environment
        )
        return json.loads(text)["services"]

    return config


def test_compose_publishes_two_ports_on_loopback_and_holds_no_password(compose):
    services = compose()
    published = {
        name: [p["host_ip"] for p in s["ports"]] for name, s in services.items() if "ports" in s
    }
    assert published == {"label-studio": ["127.0.0.1"], "backend": ["127.0.0.1"]}
    for name, service in services.items():
        assert "healthcheck" in service or name == "project"
        assert not [
            key
            for key in service.get("environment", {})
            if re.search("PASS|KEY$|TOKEN$", key) and "ENABLE" not in key
        ]
    assert not services["redis"]["networks"].keys() & services["label-studio"]["networks"].keys()
    [images] = [v for v in services["label-studio"]["volumes"] if v["type"] == "bind"]
    assert (images["source"], images["read_only"]) == ("/srv/my frames", True)
    assert {images["target"], "--labels=a,b"} <= set(services["project"]["command"])


def test_the_gpu_override_reaches_the_backend_and_the_workers(compose):
    services = compose("docker-compose.gpu.yml")
    assert {name for name, service in services.items() if "deploy" in service} == {
        "backend",
        "workers",
    }
