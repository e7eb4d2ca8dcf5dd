"""`train`, `predict` and `rank`, from the command line and from Python."""

import csv
import json
import shutil
import subprocess
import sys

import pytest
from PIL import Image
from typer.testing import CliRunner

import nextlabel
from nextlabel.cli.commands import app
from nextlabel.errors import NextlabelError
from nextlabel_model.datasets.folder import Dataset, describe_dataset
from nextlabel_model.errors import LearningError
from nextlabel_model.tasks import TASKS
from stage import nextlabel as command
from toys import CLASSES


@pytest.mark.parametrize("name", TASKS)
def test_the_better_learner_is_kept_and_its_predictions_are_a_dataset(tmp_path, toys, name):
    dataset = toys[name]
    model = nextlabel.train(dataset.root, "model", labels=16)
    assert model.manifest["learner"] == "scout"  # three steps teach the other nothing
    assert model.manifest["validation"]["scores"].keys() == {"scout", "finetuned"}
    assert {e["image"] for e in model.manifest["trained_on"]} == set(dataset.sample(16, 0))

    assert nextlabel.load("model").predict(dataset.root, out="results").images == 24
    (tmp_path / "results/images").symlink_to(dataset.root / "images")
    predicted = Dataset.open(tmp_path / "results")
    assert predicted.task == dataset.task
    right = [dataset.example(n).present == predicted.example(n).present for n in dataset.test]
    assert sum(right) >= 3
    for sheet in ("model/sheet.jpg", "results/sheet.jpg"):
        assert Image.open(sheet).convert("L").getextrema()[1] > 100


@pytest.mark.long
def test_the_commands_work_with_no_internet_and_go_past_a_bad_file(tmp_path, toys, monkeypatch):
    monkeypatch.setenv("NEXTLABEL_ENCODER", "mobilenetv3_large_100")
    monkeypatch.setenv("NEXTLABEL_ARCHITECTURE", "FPN")
    assert command("weights", "--out", "weights").returncode == 0
    monkeypatch.setenv("NEXTLABEL_WEIGHTS_DIR", "weights")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    root = toys["boxes"].root
    done = command("train", root, "--out", "model", "--learner", "finetuned", "--minutes", 5)
    assert "Wrote the finetuned model, trained on 16 images" in done.stdout, done.stderr
    assert "Fine-tuning" in done.stderr
    recipe = json.loads((tmp_path / "model/manifest.json").read_bytes())["settings"]["recipe"]
    assert (recipe["architecture"], recipe["encoder"]) == ("fpn", "mobilenetv3_large_100.ra_in1k")

    shutil.copytree(root / "images", "frames/line 1")
    (tmp_path / "frames/cut.png").write_bytes(b"\x89PNG")
    done = command("predict", "model", "frames", "--out", "results")
    assert (done.returncode, "cut.png" in done.stderr) == (1, True)
    images = json.loads((tmp_path / "results/boxes.json").read_bytes())["images"]
    assert (len(images), images[1]["file_name"], images[1]["width"]) == (24, "line 1/01.jpg", 192)

    shutil.copytree(root, "so far")
    describe_dataset(
        tmp_path / "so far", task="detection", classes=CLASSES, pool=toys["boxes"].pool
    )
    done = command("rank", "frames", "--labelled", "so far", "--top", 9, "--out", "next.csv")
    assert "Wrote 4 picks" in done.stdout, done.stderr
    with (tmp_path / "next.csv").open() as file:
        header, *rows = csv.reader(file)
    assert header == ["image", "rank", "reason", "uncertainty"]
    assert {row[0] for row in rows} == {f"line 1/{name}" for name in toys["boxes"].test}
    assert (tmp_path / "next.sheet.jpg").exists()


def test_with_no_labels_rare_defects_are_in_the_first_batch_and_features_are_kept(
    tmp_path, panels, monkeypatch
):
    splits = [name for name in panels.pool if panels.truth(name).any()]
    (folder := tmp_path / "frames").mkdir()
    for name in set(panels.pool) - set(splits[3:]):
        (folder / name).write_bytes(panels.image_path(name).read_bytes())
    first = nextlabel.rank(folder, top=10)
    assert [pick.reason for pick in first] == ["varied"] * 9 + ["random"]
    assert len({pick.image for pick in first} & set(splits)) >= 2
    monkeypatch.delattr("nextlabel_model.learners.features.Features._see")
    assert nextlabel.rank(folder, top=10) == first


def test_nothing_is_overwritten_and_each_mistake_is_named(tmp_path, toys):
    root = toys["classes"].root
    (tmp_path / "mine.csv").write_text("image,label")
    mistakes = {
        "is not empty": lambda: nextlabel.train(root, tmp_path),
        "has 20 labels, not 21": lambda: nextlabel.train(root, labels=21),
        "two labels with different choices": lambda: nextlabel.train(root, labels=1),
        "scout or finetuned": lambda: nextlabel.train(root, learner="best"),
        "more than 0 minutes": lambda: nextlabel.train(root, minutes=float("nan")),
        "holds no model": lambda: nextlabel.load(root),
        "not a folder with": lambda: nextlabel.rank("nowhere"),
        "is no ranking": lambda: nextlabel.rank(root, out="mine.csv"),
    }
    for message, mistake in mistakes.items():
        with pytest.raises((NextlabelError, LearningError), match=message):
            mistake()


SCAN = """
import resource, sys
import nextlabel
from nextlabel.labelstudio.config import parse_config
from nextlabel.labelstudio.templates import write_config
from nextlabel_model.datasets.images import open_frame
from pathlib import Path

def peak():
    shift = 20 if sys.platform == "darwin" else 10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> shift

learner = nextlabel.load("model").learner
learner.predict(open_frame(Path(sys.argv[1])))
before, task = peak(), learner.task
proposal = task.propose(learner.predict(open_frame(Path("scan.png"))), [0.5, 0.5])
proposal.mask[39_900:, 1990:] = 1
control = parse_config(write_config("brush", task.classes)).control
truth = control.read(control.write(proposal, task.classes), (40_000, 2000))
print(int(truth[-1, -1] > 0), peak() - before)
"""


@pytest.mark.long
@pytest.mark.parametrize("learner", ["scout", "finetuned"])
def test_a_scan_of_2000_by_40000_pixels_takes_bounded_memory(toys, learner):
    nextlabel.train(toys["masks"].root, "model", labels=4, learner=learner)
    Image.new("1", (2000, 40_000), 1).save("scan.png")
    small = toys["masks"].image_path("00.jpg")
    drawn, megabytes = subprocess.check_output([sys.executable, "-c", SCAN, small]).split()
    assert drawn == b"1"
    assert int(megabytes) < 1000


@pytest.mark.long
def test_synthetic_data_trains_a_model_that_ranks_and_a_budget_is_split(tmp_path, toys):
    root = str(toys["masks"].root)
    model = nextlabel.train(None, "model", synthetic=root)
    assert (model.manifest["trained_on"], model.manifest["settings"]["synthetic"]["drawn"]) == (
        [],
        20,
    )
    assert {pick.reason for pick in nextlabel.rank(root, top=3, model="model")} <= {
        "uncertain",
        "novel",
    }
    prices = ["--budget", "4", "--real-price", "2", "--synthetic-price", "2", "--steps", "8"]
    done = CliRunner().invoke(app, ["budget", root, "--synthetic", root, *prices, "--out", "plan"])
    assert "of the budget goes to people" in done.output
    plan = json.loads((tmp_path / "plan/budget.json").read_bytes())
    assert 2 * plan["recommended"]["real"] + 2 * plan["recommended"]["synthetic"] <= 4 + 1e-9
    assert (tmp_path / "plan/yield.png").exists()
