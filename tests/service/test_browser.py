"""What annotators and admins see, in Chromium."""

import io
import re
import shutil

import numpy as np
from PIL import Image, ImageFilter
from playwright.sync_api import expect

from stage import PASSWORD, eventually


def red_pixels(page, size):
    """Where the picture on screen is red. The panels are grey, and the label is red."""
    box = page.locator(".konvajs-content canvas").first.bounding_box()
    shot = Image.open(io.BytesIO(page.screenshot(clip=box))).convert("RGB").resize(size[::-1])
    red, green, _ = np.asarray(shot, int).transpose(2, 0, 1)
    return red - green > 25


def assert_mask_is_drawn(page, stage, task):
    truth = stage.dataset.truth(stage.annotator.file_name(task))
    near = np.asarray(Image.fromarray(truth).filter(ImageFilter.MaxFilter(25))) > 0

    def drawn():
        red = red_pixels(page, truth.shape)
        return (red & near).sum() >= 15 and (red & near).sum() > 0.5 * red.sum()

    eventually(
        drawn, 30, lambda: page.screenshot(path=stage.folder / "screen.png") and stage.folder
    )


def opens_next(page):
    return page.expect_response(lambda response: "id=next_task" in response.url)


def test_an_annotator_works_the_queue_across_a_rerank_and_a_promotion(
    page, backend, new_stage, panels
):
    stage = new_stage(backend, panels.pool, panels)
    stage.label(*stage.split[:5], *stage.clean[:5])
    before = stage.connect().settle(verified=10)
    failures = []
    page.on("response", lambda r: "/api/" in r.url and r.status >= 400 and failures.append(r.url))

    page.goto(f"/projects/{stage.id}/data")
    with opens_next(page) as opened:
        page.get_by_text("Label All Tasks").click()
    task = opened.value.json()
    assert task["id"] == before["queue"]["next"][0]["task"]
    assert task["id"] in [split["id"] for split in stage.split]
    assert_mask_is_drawn(page, stage, task)

    # A colleague labels on, while this task stays open.
    others = [t for t in stage.split[5:] if t["id"] != task["id"]][:2] + stage.clean[5:8]
    stage.label(*others)
    after = stage.settle(verified=15)
    assert after["serving"] != before["serving"]
    assert after["queue"]["next"] != before["queue"]["next"]
    assert_mask_is_drawn(page, stage, task)

    first = next(pick["task"] for pick in after["queue"]["next"] if pick["task"] != task["id"])
    # With the lock held, the round that this submit starts cannot overtake the next task.
    with stage.project.lock("rank"), opens_next(page) as opened:
        page.get_by_role("button", name="Submit current annotation").click()
    following = opened.value.json()
    assert following["id"] == first
    assert following["predictions"][0]["model_version"].endswith(after["serving"])
    assert failures == []

    [annotation] = stage.call("GET", f"/api/tasks/{task['id']}/annotations")
    assert annotation["parent_prediction"] == task["predictions"][0]["id"]
    size = panels.truth(panels.pool[0]).shape
    submitted = stage.control.read(annotation["result"], size)
    assert (submitted == stage.control.read(task["predictions"][0]["result"], size)).all()
    assert stage.settle(verified=16)["labels"]["with_objects"] == 8


def test_a_task_opened_from_the_table_shows_an_editable_proposal(page, backend, new_stage, panels):
    # Ranked before any model exists, so its first rows hold no proposal.
    stage = new_stage(backend, panels.pool[:24], panels).connect()
    stage.settle()
    stage.label(*stage.split[:4], *stage.clean[:4])
    stage.settle(verified=8)
    ranked = stage.split[4]
    assert stage.rows(ranked["id"])[0]["result"] == []

    # A task with no rows at all, which Label Studio asks the backend about.
    with stage.project.lock("rank"):
        name = next(name for name in panels.pool[24:] if panels.truth(name).sum() > 150)
        shutil.copyfile(panels.image_path(name), stage.folder / name)
        stage.import_images()
        for task in (stage.tasks[name], ranked):
            stage.open(page, task)
            assert_mask_is_drawn(page, stage, task)

    # As the manual says: select the region, and delete it. Undo brings it back.
    regions = page.locator(".lsf-outliner-item")
    count = regions.count()
    for left in reversed(range(count)):
        regions.first.click()
        page.keyboard.press("Backspace")
        expect(regions).to_have_count(left)
    eventually(lambda: not red_pixels(page, panels.truth(name).shape).any(), 30)
    for _ in range(count):
        page.get_by_role("button", name="Undo").click()
    assert_mask_is_drawn(page, stage, ranked)

    with page.expect_response(re.compile(f"/api/tasks/{ranked['id']}/annotations")) as saved:
        page.get_by_role("button", name="Submit current annotation").click()
    assert saved.value.status == 201
    assert saved.value.json()["result"][0]["value"]["brushlabels"] == ["split"]


def test_an_admin_connects_under_settings_and_is_told_what_is_wrong(page, backend, new_stage):
    stage = new_stage(backend)

    def save(password):
        page.goto(f"/projects/{stage.id}/settings/ml")
        page.get_by_role("button", name=re.compile("(add|connect).*model", re.I)).first.click()
        page.fill("input[name=title]", "Our model")
        page.fill("input[name=url]", backend.url)
        if password:
            page.get_by_text("No Authentication").first.click()
            page.get_by_text("Basic Authentication", exact=True).last.click()
            page.fill("input[name=basic_auth_user]", "nextlabel")
            page.fill("input[name=basic_auth_pass]", password)
        with page.expect_response(re.compile("/api/ml/?$")) as saved:
            page.get_by_role("button", name="Save machine learning form").click()
        return saved.value

    save(None)
    expect(page.get_by_text("nextlabel needs a login").first).to_be_visible()

    reply = save(PASSWORD)
    assert reply.ok, reply.text()
    first = stage.settle()["queue"]["next"][0]["task"]
    assert stage.annotator.next_task()["id"] == first
    assert {row["model_version"] for row in stage.rows()} == {"Our model"}
