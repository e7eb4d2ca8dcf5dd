import numpy as np
import pytest
from faster_coco_eval import COCO, COCOeval_faster
from hypothesis import given
from hypothesis import strategies as st

from nextlabel_model.acquisition.scores import entropy
from nextlabel_model.tasks.boxes import Boxes, Detections
from nextlabel_model.tiling import cut_tiles

TASK, SIZE = Boxes(("a", "b")), (200, 320)


def answer(truth, grid):
    return TASK.output(TASK.target(truth, grid)[:-1], truth.size)


@given(
    st.floats(0, 300),
    st.floats(0, 180),
    st.floats(1, 300),
    st.floats(1, 200),
    st.sampled_from([(25, 40), (7, 9), (1, 1)]),
)
def test_a_box_of_any_size_survives_a_grid_of_any_size(x, y, width, height, grid):
    truth = Detections.of([([x, y, x + width, y + height], 2)], SIZE)
    found = TASK.propose(answer(truth, grid), [0.5, 0.5])
    assert found.channel.tolist() == [2]
    assert found.xyxy == pytest.approx(truth.xyxy, abs=0.01)


def test_touching_and_nested_objects_each_get_a_box():
    boxes = [([20, 20, 70, 70], 1), ([65, 20, 115, 70], 1), ([10, 10, 300, 190], 2)]
    truth = Detections.of(boxes, SIZE)
    assert TASK.score(TASK.tally(answer(truth, (25, 40)), truth), []) == 1
    assert len(TASK.propose(answer(truth, (25, 40)), [0.5, 0.5])) == 3


def test_a_sure_answer_is_not_doubted_on_its_flanks():
    sure = TASK.target(Detections.of([([40, 40, 200, 160], 1)], SIZE), (25, 40))[:-1]
    unsure = sure.copy()
    unsure[0], unsure[1] = 1 - sure[1] / 2, sure[1] / 2
    assert TASK.doubt(sure[None], entropy).max() < 0.01
    assert TASK.doubt(unsure[None], entropy).max() > 0.5


def test_a_sliver_at_a_crops_edge_is_neither_object_nor_background():
    truth = Detections.of([([0, 0, 40, 40], 1), ([60, 0, 100, 40], 2)], SIZE)
    crop = TASK.warp(truth, np.array([[-1.0, 0, 160], [0, 1, 0]]), (128, 128))
    assert (crop.channel.tolist(), crop.xyxy[1].tolist()) == ([0, 2], [60, 0, 100, 40])
    assert not TASK.target(crop, (16, 16))[:3, :5, 15].any()


def test_an_object_on_a_seam_between_tiles_is_found_once():
    truth = Detections.of([([140, 80, 180, 120], 1), ([5, 5, 30, 30], 2)], SIZE)
    parts = []
    for tile in cut_tiles(SIZE, 160, 40):
        rows, columns = tile.seen
        shift = np.array([[1.0, 0, -columns.start], [0, 1, -rows.start]])
        part = TASK.warp(truth, shift, (rows.stop - rows.start, columns.stop - columns.start))
        parts.append((tile, TASK.certain(part)))
    assert sorted(TASK.join(parts, SIZE).xyxy.tolist()) == sorted(truth.xyxy.tolist())


def test_ap50_agrees_with_cocos():
    rng, tally, true, found = np.random.default_rng(0), 0, [], []
    for image in range(60):
        xywh = np.column_stack([rng.uniform(20, 120, (4, 2)), rng.uniform(20, 60, (4, 2))])
        guesses, channels = xywh + rng.normal(0, 4, xywh.shape), rng.integers(1, 3, 4)
        confidence = np.sort(rng.uniform(0.1, 1, 4).astype(np.float32))[::-1]
        truth, output = (
            Detections.of(
                zip(b.reshape(-1, 2, 2).cumsum(1).reshape(-1, 4), channels, strict=True), SIZE
            )
            for b in (xywh, guesses)
        )
        tally += TASK.tally(Detections(output.xyxy, channels, confidence, size=SIZE), truth)
        for box, guess, channel, score in zip(xywh, guesses, channels, confidence, strict=True):
            shared = {"image_id": image, "category_id": int(channel), "area": 1, "iscrowd": 0}
            true.append(shared | {"id": len(true) + 1, "bbox": box.tolist()})
            found.append(shared | {"bbox": guess.tolist(), "score": float(score)})
    images, categories = [{"id": id} for id in range(60)], [{"id": 1}, {"id": 2}]
    coco = COCO({"images": images, "categories": categories, "annotations": true})
    scorer = COCOeval_faster(coco, coco.loadRes(found), "bbox")
    scorer.run()
    assert 0.2 < scorer.stats[1] < 0.9
    assert TASK.score(tally, []) == pytest.approx(scorer.stats[1], abs=0.02)
