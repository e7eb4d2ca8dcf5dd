"""The version that has learned wrong labels is rejected."""

import json

import pytest

from nextlabel.labelstudio.templates import write_config
from toys import write_toys


@pytest.mark.long
def test_a_batch_of_wrong_labels_yields_a_rejected_version(tmp_path, thorough, new_stage):
    dataset = write_toys(tmp_path, "classes", 94)
    stage = new_stage(
        thorough, dataset.pool, dataset, config=write_config("choice", ["wide", "tall"])
    )

    def import_labels(tasks, swap):
        rows = []
        for task in tasks:
            [entry] = stage.annotator.answer(task)
            if swap:
                entry["value"]["choices"] = list({"wide", "tall"} - {*entry["value"]["choices"]})
            rows.append({"data": task["data"], "annotations": [{"result": [entry]}]})
        stage.call("POST", f"/api/projects/{stage.id}/import", json=rows)

    import_labels(stage.split[:40], swap=False)
    serving = stage.connect().settle(verified=40)["serving"]
    import_labels(stage.split[40:], swap=True)
    assert stage.settle(verified=90)["serving"] == serving
    candidate = stage.train()
    assert stage.settle()["serving"] == serving
    listed = json.loads(stage.run("versions", "--json").stdout)
    assert [(v["name"], v["state"]) for v in listed[-2:]] == [
        (serving, "serving"),
        (candidate["name"], "rejected"),
    ]
    assert listed[-2]["by_class"].keys() == {"label: tall", "label: wide"}
    assert "worse" in listed[-1]["reason"]
