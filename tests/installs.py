"""The loop from a new venv outside the checkout. Slow, so only `make test-install` runs it."""

import shutil
import subprocess
import sys

import pytest

from nextlabel.demo.services import local_backend
from stage import ROOT


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_the_loop(source, studio, new_stage, panels, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    requirement, venv = f"git+{ROOT.as_uri()}", tmp_path / "venv"
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--outdir", "dist", ROOT], check=True)
        [requirement] = tmp_path.glob("dist/*.whl")
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    pip = [venv / "bin/pip", "install", "-q", "-c", ROOT / "constraints.txt", requirement]
    subprocess.run(pip, check=True)
    where = "import nextlabel, nextlabel_model; print(nextlabel.__file__, nextlabel_model.__file__)"
    assert (
        subprocess.check_output([venv / "bin/python", "-c", where], text=True).count(str(venv)) == 2
    )

    command, variables = [str(venv / "bin/nextlabel")], {"NEXTLABEL_TRAIN_STEPS": "70"}
    with local_backend(studio, tmp_path / "data", variables, command) as backend:
        stage = new_stage(backend, dataset=panels).connect(command=command)
        stage.settle()
        for _ in range(8):
            stage.label(stage.annotator.next_task())
        assert stage.settle(verified=8)["serving"]
        assert stage.train()["verdict"]["promoted"]
        status = stage.settle()
        task = stage.annotator.next_task()
        assert task["id"] == status["queue"]["next"][0]["task"]
        assert task["predictions"][0]["model_version"].endswith(status["serving"])
    shutil.rmtree(venv)
