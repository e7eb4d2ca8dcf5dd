"""A line whose lamp changes, as its owner sees it: the alert, the commands and the dashboard."""

import json
import re

import httpx
import pytest
from PIL import Image
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from nextlabel.labelstudio.templates import write_config
from nextlabel_model.datasets.folder import Dataset, describe_dataset
from nextlabel_model.synthetic.panels import draw_panel
from stage import HANGS, PASSWORD, eventually

NAME = "<script>alert(1)</script>"
LOGIN = ("nextlabel", PASSWORD)


@pytest.fixture(scope="module")
def line(tmp_path_factory, backend, new_stage, inbox):
    root, names = tmp_path_factory.mktemp("line"), [f"{index:03d}.png" for index in range(120)]
    for index, name in enumerate(names):
        panel = draw_panel(2, 9 * index, 0.3, new_lamp=index >= 100)
        for folder, pixels in (("images", panel.pixels), ("masks", panel.mask)):
            (root / folder).mkdir(exist_ok=True)
            Image.fromarray(pixels).reduce(3).save(root / folder / name)
    describe_dataset(
        root, task="segmentation", classes=["background", "split"], pool=names, test=[]
    )
    dataset = Dataset.open(root)
    stage = new_stage(
        backend, names[:100], dataset, config=write_config("brush", [NAME]), labels=[NAME]
    )
    stage.label(*stage.split[:3])
    stage.first = stage.connect().settle(verified=3)["serving"]
    stage.missed = max(
        stage.split[17:], key=lambda t: dataset.truth(stage.annotator.file_name(t)).sum()
    )
    with stage.project.lock("rank"):
        stage.call("POST", f"/api/tasks/{stage.missed['id']}/annotations", json={"result": []})
        stage.label(*stage.split[3:12], *stage.clean[:6])
    assert stage.settle(verified=19)["alerts"] == []
    for name in names[100:]:
        (stage.folder / name).write_bytes(dataset.image_path(name).read_bytes())
    stage.import_images()
    stage.until(lambda _: stage.project.db.note("suspects") is not None)
    stage.settle()
    return stage


@pytest.fixture
def board(browser, backend):
    login = {"username": LOGIN[0], "password": LOGIN[1]}
    page = browser.new_page(base_url=backend.url, http_credentials=login)
    faults = []
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("pageerror", faults.append)
    page.on("console", lambda said: said.type == "error" and faults.append(said.text))
    page.on("request", lambda r: r.url.startswith((backend.url, "data:")) or faults.append(r.url))
    yield page
    assert faults == []


def visit(page, line, path=""):
    """At a tablet's width, where every picture must load and nothing stick out."""
    page.set_viewport_size({"width": 768, "height": 4000})
    page.goto(f"/dashboard/{line.id}{path}")
    eventually(lambda: page.evaluate("[...document.images].every(i => i.naturalWidth)"), 60)
    assert page.evaluate("document.documentElement.scrollWidth") <= 768
    assert page.locator("script").count() == 1
    return page.locator("main")


def test_a_new_lamp_alerts_the_owner_once_and_brings_training_forward(line, inbox):
    [message] = eventually(lambda: inbox.about(line.id))
    assert "the line has changed" in message["title"]
    assert message["message"].startswith("Quality: The line may have changed: frames among")
    assert line.finetuned()


def test_the_overview_says_what_is_wrong_and_what_is_next(board, line):
    main = visit(board, line)
    expect(main.get_by_role("alert")).to_contain_text("The line may have changed")
    expect(main.locator(".tiles b").first).to_have_text("19")
    expect(main.locator(".chart")).to_be_visible()
    expect(main.locator("figure").first).to_contain_text(
        f"task {line.status()['queue']['next'][0]['task']}"
    )


def test_the_queue_shows_reasons_and_doubts(board, line):
    first = line.status()["queue"]["next"][0]
    card = visit(board, line, "/queue").locator("figure").first
    expect(card).to_contain_text(first["reason"])
    expect(card.get_by_role("link")).to_have_attribute("href", re.compile(f"task={first['task']}$"))
    picks = line.status()["queue"]["next"]
    assert max(line.project.picks.doubt_map(pick["task"]).max() for pick in picks) > 50


def test_the_labels_page_has_corrections_and_the_missed_object(board, line):
    main = visit(board, line, "/labels")
    expect(main.locator(".rates").first).to_contain_text(NAME)
    expect(main.locator(".rates").nth(1)).to_contain_text(line.first)
    expect(main.locator("figure", has_text=f"Task {line.missed['id']} ")).to_contain_text(
        f"may lack a “{NAME}”"
    )
    links = [one["link"] for one in json.loads(line.run("suspects", "--json").stdout)]
    assert line.project.link(line.missed["id"]) in links[:3]


def test_two_versions_are_compared_on_the_page_and_by_the_command(board, line, tmp_path):
    last = line.finetuned()[-1]["name"]
    expect(visit(board, line, "/versions").locator(f"#{last}")).to_contain_text(NAME)
    board.get_by_label("From").select_option(line.first)
    board.locator("select[name=b]").select_option(last)
    board.get_by_role("button", name="Compare").click()
    expect(board.get_by_text("Added: 16")).to_be_visible()
    expect(visit(board, line, f"/diff?a={last}&b={line.first}")).to_contain_text("Removed: 16")
    said = line.run("diff", line.first, last, "--out", tmp_path / "diff.jpg").stdout
    assert re.search(rf"(?s){last} misses \d of 2 defective.*overlap.*Added \(16\).*Broken", said)
    assert Image.open(tmp_path / "diff.jpg").width > 1000
    assert "no version 'v99'" in line.run("diff", "v99", last).stderr


def test_metrics_and_pages_need_the_password_and_refuse_other_sites(backend, line):
    home = f"{backend.url}/dashboard/{line.id}"
    for url in (home, f"{home}/frames/{line.missed['id']}?show=label", f"{backend.url}/metrics"):
        assert httpx.get(url, timeout=HANGS).status_code == 401
    elsewhere = {"Origin": "http://example.com"}
    with httpx.Client(auth=LOGIN, timeout=HANGS) as http:
        assert http.post(f"{home}/rollback/v1", headers=elsewhere).status_code == 403
        families = text_string_to_metric_families(http.get(f"{backend.url}/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    ours = {
        (s.name, *(v for k, v in s.labels.items() if k != "project")): s.value
        for s in samples
        if s.labels["project"] == str(line.id)
    }
    assert (ours["nextlabel_labels", "verified"], ours["nextlabel_alert", "drift"]) == (19, 1)
    assert ("nextlabel_validation_class_score", NAME) in ours


def test_a_rollback_takes_effect_at_once_and_holds_until_released(board, line, inbox):
    visit(board, line, "/versions")
    board.get_by_role("button", name=f"Roll back to {line.first}", exact=True).click()
    expect(board.get_by_text(f"Held at {line.first}")).to_be_visible()
    assert line.run("rollback", "--release").returncode == 0
    assert line.settle()["serving"] == line.first  # what was rolled back does not come back
    assert line.run("rollback", line.first).returncode == 0
    assert line.annotator.next_task()["predictions"][0]["model_version"].endswith(line.first)
    with line.project.lock("train"):
        line.label(*line.split[12:17], *line.clean[-5:])
        visit(board, line)
        board.get_by_role("button", name="Retrain now").click()
        expect(board.get_by_role("button", name="Retraining is requested")).to_be_disabled()
    expect(board.locator(".jobs tr", has_text="training on").locator("progress")).to_be_visible()
    assert line.settle(verified=29)["serving"] == line.first
    assert line.finetuned()[-1]["parent"] is None

    board.get_by_role("button", name="Release").click()
    line.until(lambda status: status["serving"] != line.first and not status["alerts"])
    eventually(lambda: len(inbox.about(line.id)) > 1)
    assert [message["type"] for message in inbox.about(line.id)] == ["warning", "success"]
    assert "nothing to release" in line.run("rollback", "--release").stderr


def test_an_empty_project_says_what_to_do_on_every_page(board, backend, new_stage):
    stage = new_stage(backend, []).connect()
    stage.call("PATCH", f"/api/projects/{stage.id}", json={"title": NAME})
    stage.until(lambda status: status["title"] == NAME)
    advice = {
        "": "Label All Tasks",
        "/queue": "import images",
        "/versions": "Label All Tasks",
        "/labels": "Retrain now",
    }
    for path, words in advice.items():
        expect(visit(board, stage, path).locator(".empty", has_text=words)).to_be_visible()
    board.get_by_role("link", name="nextlabel").click()
    expect(board.get_by_text(NAME)).to_be_visible()
