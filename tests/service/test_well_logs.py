"""docs/well-logs.md, at a small scale."""

import re
import shlex
import sys

import lasio
import numpy as np
import pytest
from PIL import Image

from nextlabel.demo.annotator import SimulatedAnnotator
from nextlabel.demo.services import local_backend
from nextlabel.project import known_project
from nextlabel.status import project_status
from nextlabel_model.synthetic.well_logs import CLASSES
from stage import ROOT, eventually, nextlabel

sys.path.append(str(ROOT / "benchmarks"))
from stand_in import scan


@pytest.mark.long
def test_the_guide_goes_from_nothing_to_a_las_file(studio, tmp_path):
    guide, made = (ROOT / "docs/well-logs.md").read_text(), scan(0, 1, 640)
    (tmp_path / "scans").mkdir()
    first, second = (Image.fromarray(half).convert("L") for half in np.split(made.pixels, 2))
    first.save(tmp_path / "scans/well-7.tif", save_all=True, append_images=[second])
    Image.fromarray(scan(0, 2, 256).pixels).save(tmp_path / "scans/well-8.png")
    (tmp_path / "scans/well-7.toml").write_text(re.search(r"```toml\n(.*?)```", guide, re.S)[1])
    create, cut, digitise = re.findall(r"^nextlabel ((?:create|import|digitise) .*)", guide, re.M)
    small = {"SYNTHETIC_COUNT": "800", "TRAIN_STEPS": "12", "RETRAIN_LABELS": "2"}
    small |= {"SYNTHETIC": "well-logs", "VALIDATION_IMAGES": "Well-8*"}
    variables = {f"NEXTLABEL_{name}": value for name, value in small.items()}

    with local_backend(studio, tmp_path / "data", variables) as backend:

        def run(line, *more):
            done = nextlabel(*shlex.split(line), *more, variables=backend.environment, cwd=tmp_path)
            assert done.returncode == 0, done.stderr
            return done.stdout

        def until(condition):
            return eventually(
                lambda: condition(status := project_status(project)) and status,
                300,
                backend.log.read_text,
            )

        id = int(re.search(r"Project (\d+)", run(create, "--backend-url", backend.url))[1])
        project = known_project(backend.settings, id)
        assert "560 x 640 pixels, 3 task(s)" in run(cut, "--project", id, "--rows", 256)
        status = until(lambda status: status["queue"]["ranked"])
        assert (status["serving"], status["queue"]["next"][0]["reason"]) == ("v1", "uncertain")

        control = project.config().control
        annotator = SimulatedAnnotator(studio.api, id, control, None, CLASSES)
        assert annotator.next_task()["predictions"][0]["result"]
        tasks = studio.api.call("GET", "/api/tasks", params={"project": id})["tasks"]
        for task in (tasks[3], tasks[0]):
            mask = made.mask if task["data"]["source"] == "well-7.tif" else scan(0, 2, 256).mask
            rows = slice(task["data"]["top"], min(task["data"]["own_rows"][1] + 32, len(mask)))
            answer = control.write(control.task.certain(mask[rows]), CLASSES)
            studio.api.call("POST", f"/api/tasks/{task['id']}/annotations", json={"result": answer})
        last = until(lambda status: len(status["versions"]) == 2)["versions"][1]
        assert "cross-validation" in last["reason"] and last["synthetic_score"] > 0.2
        manifest = project.versions.manifest("v2")
        assert [label["task"] for label in manifest["trained_on"]] == [tasks[0]["id"]]
        assert (manifest["parent"], manifest["settings"]["synthetic"]["source"]) == (
            "v1",
            "well-logs",
        )
        assert "with 1 labelled strip(s)" in run(digitise, "--project", id)

    las = lasio.read(tmp_path / "las/well-7.las")
    assert (las.version["VERS"].value, las.curves["RD"].unit, las.index[0]) == (2, "OHMM", 3000)
    true, known = np.interp(las.index, made.depths, made.values["GR"]), np.isfinite(las["GR"])
    assert known.mean() > 0.8 and np.median(np.abs(las["GR"] - true)[known]) < 1.5
