"""A strategy and a budget by setting, and `simulate` on a project's labels."""

import json

import pytest

from nextlabel.demo.services import local_backend
from nextlabel.labelstudio.templates import write_config
from stage import nextlabel


@pytest.mark.long
def test_a_budget_begins_at_random_and_status_forecasts_the_rest(tmp_path, studio, new_stage, toys):
    variables = {
        "NEXTLABEL_STRATEGY": "bald",
        "NEXTLABEL_BUDGET": "40",
        "NEXTLABEL_BATCH_SIZE": "30%",
        "NEXTLABEL_RETRAIN_LABELS": "16",
        "NEXTLABEL_TRAIN_STEPS": "2",
    }
    dataset = toys["classes"]
    config = write_config("choice", dataset.task.classes)
    with local_backend(studio, tmp_path, variables) as backend:
        stage = new_stage(backend, dataset.pool, dataset, config=config)
        stage.label(*stage.split[1:3])
        status = stage.connect().settle(verified=2)
        reasons = [pick["reason"] for pick in status["queue"]["next"][:6]]
        assert reasons == ["start"] * 2 + ["uncertain"] * 4
        assert "The next 2 are random" in stage.run("status").stdout

        for _ in range(14):
            stage.label(stage.annotator.next_task())
        stage.until(lambda status: status["budget"]["forecast"])
        budget = stage.settle(verified=16)["budget"]
        assert (budget["left"], budget["forecast"]["labels"]) == (24, [4, 8, 16])
        assert stage.status()["queue"]["answered"]["start"] == 2
        assert "100 more labels should bring" in stage.run("status").stdout


def test_simulate_reads_a_project_and_changes_nothing(tmp_path, studio, backend, new_stage, toys):
    dataset = toys["classes"]
    stage = new_stage(
        backend, dataset.pool, dataset, config=write_config("choice", dataset.task.classes)
    )
    stage.label(*stage.split[:15])
    variables, before = backend.environment | {"NEXTLABEL_DATA_DIR": str(tmp_path)}, stage.facts
    sizes = ["--budget", 6, "--batch", 3, "--seeds", 2]
    done = nextlabel(
        "simulate", "--project", stage.id, *sizes, "--out", tmp_path / "out", variables=variables
    )
    assert "default: " in done.stdout, done.stderr
    [run, _] = json.loads((tmp_path / "out/runs.json").read_bytes())["reference"]
    assert set(run["picked"]) < {f"task {task['id']}" for task in stage.split[:15]}
    assert len(run["picked"]) >= 12  # up to a fifth are held out
    assert run["score"][-1] > 0.4
    assert (stage.facts, stage.rows(), (tmp_path / "projects").exists()) == (before, [], False)
