"""`simulate` on folders."""

import json
import shutil
from pathlib import Path

import pytest

import nextlabel
from nextlabel.errors import NextlabelError
from nextlabel_model.datasets.folder import describe_dataset
from stage import nextlabel as command


@pytest.mark.long
def test_the_command_shows_the_saving_on_rare_defects(tmp_path, panels):
    strategies = ["--strategy", "default", "--strategy", "random"]
    sizes = ["--start", 2, "--batch", "8%", "--budget", 10, "--seeds", 2]
    done = command("simulate", panels.root, *strategies, *sizes, "--out", "out")
    assert "label saving" in done.stdout, done.stderr
    written = json.loads((tmp_path / "out/runs.json").read_bytes())
    runs = {(run["strategy"], run["seed"]): run for run in written["runs"]}
    assert (written["metric"], len(runs)) == ("IoU", 4)
    for run in runs.values():
        assert (run["labelled"], len(run["score"])) == ([2, 6, 10], 3)
        assert len(set(run["picked"]) & set(panels.pool)) == 10
    assert runs["default", 0]["picked"][:2] == runs["random", 0]["picked"][:2]
    assert runs["default", 0]["picked"][:2] != runs["default", 1]["picked"][:2]
    found = {key: sum(panels.truth(n).any() for n in run["picked"]) for key, run in runs.items()}
    assert all(found["default", seed] > found["random", seed] for seed in (0, 1))
    assert written["reference"][0]["labelled"][-1] == len(panels.pool)


def test_the_report_draws_everything_itself_and_names_stay_text(tmp_path, toys, browser):
    shutil.copytree(toys["boxes"].root, "<b>line")
    describe_dataset(tmp_path / "<b>line", task="detection", classes=["<script>$x^$", "tall"])
    study = nextlabel.simulate("<b>line", budget=6, batch=3, seeds=1, out="out")
    assert (list(study.runs), study.random[0].labelled[-1]) == (["default", "random"], 20)
    page, asked = browser.new_page(), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((tmp_path / "out/report.html").as_uri())
    assert page.get_by_role("heading", name="<b>line: labels saved").is_visible()
    assert page.get_by_role("cell", name="<script>$x^$").is_visible()
    assert page.locator("figcaption b").first.inner_text() == "1. varied"
    widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
    assert (len(widths), min(widths) > 0, len(asked)) == (8, True, 1)


@pytest.mark.long
def test_whole_networks_can_be_simulated_and_can_rank(toys):
    root = toys["classes"].root
    options = {"start": 4, "batch": 14, "budget": 18, "seeds": 1, "learner": "finetuned"}
    [run] = nextlabel.simulate(root, strategies=["entropy"], **options).runs["entropy"]
    assert (run.labelled, run.picks[4].reason) == ([4, 18], "uncertain")
    unlabelled = shutil.copytree(root, "unlabelled")
    for name in toys["classes"].test:
        with Path(unlabelled, "images", name).open("ab") as file:
            file.write(b"a new file")
    ranked = nextlabel.rank(
        unlabelled, root, top="50%", strategy="dropout:2/bald/top", learner="finetuned"
    )
    assert [pick.reason for pick in ranked] == ["uncertain"] * 2


def test_no_test_image_is_picked_under_its_own_name_or_another(tmp_path, toys, caplog):
    dataset = toys["classes"]
    root = shutil.copytree(dataset.root, tmp_path / "leaky")
    shutil.copyfile(dataset.image_path(dataset.test[0]), root / "images" / dataset.pool[0])
    pool = [*dataset.pool, *dataset.test]
    describe_dataset(root, task="classification", pool=pool, test=dataset.test)
    study = nextlabel.simulate(root, strategies=["random"], seeds=1, out="out")
    assert study.random[0].labelled[-1] == len(dataset.pool) - 1
    for note in ("4 image(s) are in both", "1 image(s) of the pool are copies", "Only 4 test"):
        assert note in caplog.text
    assert "Only 4 test" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"project": 1}, "either a dataset folder or --project"),
        ({"strategies": ["defualt"]}, "no strategy 'defualt'"),
        ({"budget": 21}, "pool has 20 labels"),
        ({"start": 9, "budget": 9}, "leaves none"),
        ({"batch": "0.1"}, "a share such as 10%"),
        ({"seeds": 0}, "1 to 100 seeds"),
        ({"learner": "big"}, "scout or finetuned"),
    ],
)
def test_each_mistake_is_named(toys, options, message):
    with pytest.raises(NextlabelError, match=message):
        nextlabel.simulate(toys["classes"].root, **options)
