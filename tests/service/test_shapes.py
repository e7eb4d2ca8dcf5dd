"""Each shape's proposals, as Chromium draws them on plain and on EXIF-rotated photos."""

import base64
import io
import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from nextlabel.labelstudio.templates import write_config
from nextlabel_model.frames import decode_image
from nextlabel_model.tasks.boxes import box_iou
from stage import eventually
from toys import CLASSES, is_turned

KINDS = {"brush": "masks", "polygon": "masks", "box": "boxes", "choice": "classes"}
TOOLS = {"brush": "Brush", "polygon": "Polygon", "box": "Rectangle"}


def red_config(shape, separate):
    config = re.sub("#[0-9a-f]{6}", "#ff0000", write_config(shape, CLASSES))
    if separate:
        tool = f'<{TOOLS[shape]} name="tool" toName="image"/>'
        config = config.replace(f"{TOOLS[shape]}Labels", "Labels").replace(
            "<Image", f"{tool}<Image"
        )
    return config.replace('value="wide"', 'value="Lying" alias="wide"').replace("$image", "$photo")


def overlap_on_screen(page):
    """Of the boxes around what is blue, which is the object, and what has red, which is ours."""
    area = page.locator(".konvajs-content canvas").first.bounding_box()
    shot = np.asarray(Image.open(io.BytesIO(page.screenshot(clip=area))).convert("RGB"), int)
    red, blue = shot[..., 0] - shot[..., 1] > 25, (shot[..., 2] > 60) & (shot[..., 1] < 50)
    boxes = [Image.fromarray(where).getbbox() for where in (red, blue)]
    return all(boxes) and box_iou(*np.float32(boxes)[:, None]).item()


@pytest.mark.parametrize(
    ("shape", "separate"),
    [
        *((shape, False) for shape in KINDS),
        *(pytest.param(shape, True, marks=pytest.mark.long) for shape in TOOLS),
    ],
)
def test_a_proposal_lies_on_the_object_and_is_learned_from_once_submitted(
    page, backend, new_stage, toys, shape, separate
):
    dataset = toys[KINDS[shape]]
    stage = new_stage(backend, dataset.pool[:18], dataset, config=red_config(shape, separate))
    stage.label(*stage.split[:16])
    assert stage.connect().settle(verified=16)["alerts"] == []
    photos = dataset.pool[16:18]
    assert list(map(is_turned, photos)) == [False, True]
    for name in photos[separate:]:
        task = stage.tasks[name]["id"]
        stage.open(page, stage.tasks[name])
        if shape == "choice":
            expect(page.get_by_role("checkbox", name="Lying")).to_be_checked()
            expect(page.get_by_role("checkbox", name="tall")).not_to_be_checked()
        else:
            expect(page.locator(".lsf-outliner-item")).to_have_count(1)
            expect(page.locator(".lsf-outliner-item")).to_contain_text(re.compile(r"Lying.*0\.\d"))
            eventually(lambda: overlap_on_screen(page) > 0.6, 20, lambda: overlap_on_screen(page))
    with page.expect_response(re.compile(f"/api/tasks/{task}/annotations")):
        page.get_by_role("button", name="Submit current annotation").click()
    stage.settle(verified=17)
    assert list(stage.project.labels.verified()[-1].classes) == [stage.control.class_of("wide")]


def test_each_format_is_turned_only_if_the_browser_turns_it(page):
    measure = (
        "async url => { const i = new Image(); i.src = url; await i.decode(); return i.height }"
    )
    page.goto("about:blank")
    for format in ("jpeg", "png", "webp"):
        file, exif = io.BytesIO(), Image.Exif()
        exif[0x0112] = 6
        Image.new("RGB", (40, 20)).save(file, format, exif=exif)
        url = f"data:image/{format};base64,{base64.b64encode(file.getvalue()).decode()}"
        assert len(decode_image(file.getvalue())) == page.evaluate(measure, url)
