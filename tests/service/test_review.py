"""Two people in Chromium: label, flag, reject, rework, approve."""

import re
from contextlib import suppress

from playwright.sync_api import expect

from nextlabel.labelstudio.templates import write_config
from stage import PASSWORD, SECOND, eventually, log_in, second_user

SAVED = re.compile("/annotations")


def tick(verdict):
    return {
        "from_name": "review",
        "to_name": "image",
        "type": "choices",
        "value": {"choices": [verdict]},
    }


def open_tab(page, stage, title, tasks):
    """It must list those tasks, in that order."""
    page.goto(f"/projects/{stage.id}/data")
    page.get_by_text(title, exact=True).click()
    ids = page.locator(".lsf-table-row .lsf-table__cell:nth-child(2)")
    expect(ids).to_have_text([str(task["id"]) for task in tasks])
    return ids


def press(page, key, name):
    """A key does nothing until the task's page has bound it."""

    def ticked():
        page.keyboard.press(key)
        with suppress(AssertionError):
            expect(page.locator(f'input[name="{name}"]')).to_be_checked(timeout=10_000)
            return True

    eventually(ticked, 90)


def save(page, button):
    with page.expect_response(lambda r: SAVED.search(r.url) and r.request.method != "GET") as saved:
        page.get_by_role("button", name=re.compile(button, re.I)).first.click()
    assert saved.value.ok
    return saved.value.json()


def choose(page, name):
    page.locator(f'input[name="{name}"]').check()


def test_only_what_a_second_person_approves_is_trained_on(browser, page, backend, new_stage, toys):
    dataset = toys["classes"]
    stage = new_stage(
        backend, dataset.pool[:14], dataset, config=write_config("choice", ["wide", "tall"])
    )
    second, earlier = second_user(stage.studio), stage.label(*stage.split[:6])
    assert stage.connect("--review").settle()["labels"]["review"] == 6
    assert "6 waiting for a second person's approval" in stage.run("status").stdout

    def approve(api, annotation):
        body = {"result": [*annotation["result"], tick("approved")]}
        api.call("PATCH", f"/api/annotations/{annotation['id']}", json=body)

    *approved, own, _ = earlier
    approve(stage.studio.api, own)
    for annotation in approved:
        approve(second, annotation)
    assert stage.settle(verified=4)["labels"]["review"] == 2

    # The author gets one wrong, and flags the next.
    page.goto(f"/projects/{stage.id}/data")
    with page.expect_response(re.compile("id=next_task")) as opened:
        page.get_by_text("Label All Tasks").click()
    task = opened.value.json()
    [right] = stage.annotator.answer(task)[0]["value"]["choices"]
    assert {entry["from_name"] for entry in task["predictions"][0]["result"]} == {"label"}
    choose(page, {"wide": "tall", "tall": "wide"}[right])
    with page.expect_response(re.compile("id=next_task")):
        wrong = save(page, "Submit current")
    expect(page.get_by_role("button", name="Submit current annotation")).to_be_enabled()
    page.wait_for_load_state("networkidle")
    press(page, "x", "unusable")
    save(page, "Submit current")
    stage.until(lambda status: status["labels"]["unusable"] == 1)
    assert stage.settle(verified=4)["labels"]["review"] == 3

    doubts = stage.project.reviews.doubts()
    others = sorted(stage.split[4:6], key=lambda one: -doubts[one["id"]].doubt)
    reviewer = log_in(browser, stage.studio, SECOND, PASSWORD)
    open_tab(reviewer, stage, "To review", [task, *others]).first.click()
    expect(reviewer.locator('input[name="rejected"]')).to_be_in_viewport()
    reviewer.wait_for_load_state("networkidle")
    press(reviewer, "n", "rejected")
    save(reviewer, "^(submit|update)$")
    stage.until(lambda status: status["labels"]["rework"] == 1)
    stage.settle(verified=4)

    open_tab(page, stage, "Rework", [task]).first.click()
    choose(page, right)
    save(page, "^(submit|update)$")
    stage.until(lambda status: status["labels"]["review"] == 3)
    stage.settle(verified=4)

    stage.open(reviewer, task, "^(submit|update)$")
    choose(reviewer, "approved")
    save(reviewer, "^(submit|update)$")
    stage.settle(verified=5)

    # A change after approval needs approval again, whoever makes it.
    changed, *approved = approved
    result = [*wrong["result"][:1], tick("approved")]
    result[0]["value"]["choices"] = [
        {"wide": "tall", "tall": "wide"}[changed["result"][0]["value"]["choices"][0]]
    ]
    second.call("PATCH", f"/api/annotations/{changed['id']}", json={"result": result})
    manifest = stage.project.versions.manifest(stage.settle(verified=4)["serving"])
    assert {label["annotation"] for label in manifest["trained_on"] + manifest["held_out"]} == {
        annotation["id"] for annotation in [*approved, wrong]
    }
    assert manifest["classes"] == ["label: tall", "label: wide"]

    assert stage.run("disconnect").returncode == 0
    views = stage.call("GET", "/api/dm/views/", params={"project": stage.id})
    assert [view["data"]["title"] for view in views] == ["Default"]


def test_review_can_be_turned_off_before_and_after_a_verdict(backend, new_stage, toys):
    dataset, config = toys["boxes"], write_config("box", ["wide", "tall"])
    stage = new_stage(backend, dataset.pool[:5], dataset, config=config)
    rejected, *_ = stage.label(*stage.split[:3])
    before = stage.connect("--review").facts["label_config"]
    assert stage.run("connect", "--no-review").returncode == 0  # at the address that it has
    assert "approved" in before and "approved" not in stage.facts["label_config"]

    stage.connect("--review").until(lambda status: status["labels"]["review"] == 3)
    body = {"result": [*rejected["result"], tick("rejected")]}
    second_user(stage.studio).call("PATCH", f"/api/annotations/{rejected['id']}", json=body)
    assert "rejections still count" in stage.run("connect", "--no-review").stdout
    labels = stage.settle(verified=2)["labels"]
    assert (labels["review"], labels["rework"]) == (0, 1)
    assert stage.call("GET", f"/api/annotations/{rejected['id']}")["result"] == body["result"]
    assert stage.connect("--review").settle(verified=0)["labels"]["review"] == 2


def test_overlapping_annotations_count_once_they_agree(backend, new_stage, toys):
    dataset = toys["boxes"]
    stage = new_stage(
        backend, dataset.pool[:5], dataset, config=write_config("box", ["wide", "tall"])
    )
    stage.call("PATCH", f"/api/projects/{stage.id}", json={"maximum_annotations": 2})
    agreed, disputed, _ = stage.label(*stage.split[:3])
    for task, result in ((agreed["task"], agreed["result"]), (disputed["task"], [])):
        second_user(stage.studio).call(
            "POST", f"/api/tasks/{task}/annotations", json={"result": result}
        )
    labels = stage.connect("--no-unusable").settle(verified=1)["labels"]
    assert (labels["overlap"], labels["agreement"]) == (1, 1)
    assert "unusable" not in stage.facts["label_config"]
