"""Comparing labels, suspecting them, sinking bad frames, and noticing drift."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextlabel_model import drift
from nextlabel_model.acquisition.unusable import Unusable
from nextlabel_model.capture import capture
from nextlabel_model.comparison import Outcome, agreement, change, plant_figures
from nextlabel_model.synthetic.panels import draw_panel
from nextlabel_model.tasks import TASKS
from nextlabel_model.tasks.boxes import Boxes, Detections
from nextlabel_model.tasks.classes import Classes, Question


@pytest.mark.parametrize("kind", TASKS)
@given(first=st.integers(0, 19), second=st.integers(0, 19))
def test_change_is_symmetric_and_is_none_only_for_the_same_label(toys, kind, first, second):
    task, (a, b) = (
        toys[kind].task,
        (toys[kind].truth(toys[kind].pool[at]) for at in (first, second)),
    )
    assert change(task, a, b) == pytest.approx(change(task, b, a))
    assert 0 <= agreement(task, a, b) <= 1 - change(task, a, b) + 1e-6 <= 1 + 1e-6
    assert change(task, a, a) == pytest.approx(0, abs=1e-6)
    if task.present(a) != task.present(b):
        assert change(task, a, b) == 1


def boxes(*rows):
    return Detections.of([((x, 0, x + 10, 10), channel) for x, channel in rows], (10, 100))


@pytest.mark.parametrize(
    ("label", "kinds"),
    [
        ([(0, 1)], set()),
        ([], {"missing"}),
        ([(0, 2)], {"confused", "unfounded"}),
        ([(7, 1)], {"missing", "shifted", "unfounded"}),
        ([(0, 0)], set()),
    ],
)
def test_objections_name_what_is_wrong_with_a_box(label, kinds):
    found = Boxes(("a", "b")).objections(boxes((0, 1)), boxes(*label))
    assert {objection.kind for objection in found if objection.strength > 0.5} == kinds


def test_a_plant_counts_frames_and_knows_a_good_choice():
    task = Classes(("state: OK", "state: dent", "state: split"), (Question(3, False),))
    ok, dent, split = np.eye(3, dtype=np.uint8)
    pairs = [(ok, ok), (dent, ok), (ok, dent), (split, dent), (dent, dent)]
    outcomes = [Outcome.between(task, *pair) for pair in pairs]
    assert outcomes == [
        Outcome.of(task, task.tally(p * np.float32(0.4), t), [0.5] * 3) for p, t in pairs
    ]
    assert plant_figures(outcomes) == {"defective": 3, "missed": 1, "good": 2, "false_alarms": 1}
    assert outcomes[4].lead_over(outcomes[2]) > outcomes[4].lead_over(outcomes[3]) > 0


def test_frames_sink_for_blur_or_emptiness_and_never_for_a_defect():
    panels = [panel for index in range(70) if not (panel := draw_panel(0, 31 * index, 0.4)).blurred]

    def captures(panels, spoil=lambda pixels: pixels):
        return np.stack([capture(spoil(p.pixels)[..., None].repeat(3, 2)) for p in panels])

    sharp, splits = captures(panels), captures([p for p in panels if p.mask.any()])
    clean = captures([panel for panel in panels if not panel.mask.any()])
    for spoil in (lambda pixels: cv2.blur(pixels, (11, 3)), lambda pixels: pixels // 40):
        spoilt = captures(panels[:20], spoil)
        unusable = Unusable(np.vstack([spoilt[:2], splits[:2]]), clean[:20])
        assert all(map(unusable.sinks, spoilt))
        assert not any(map(unusable.sinks, sharp))


def corrections(rng, uncertainties, extra=0):
    return [drift.Correction(float(rng.random() < 0.6 * u + extra), u, True) for u in uncertainties]


def test_corrections_alarm_beyond_what_uncertainty_predicts_and_not_for_hard_picks():
    rng = np.random.default_rng(0)
    past = corrections(rng, rng.random(300) ** 2)
    assert drift.evidence(past + corrections(rng, rng.uniform(0.9, 1, 100))) < 1
    changed = past + corrections(rng, rng.uniform(0, 0.3, 40), extra=0.5)
    assert drift.evidence(changed) > 1
    assert drift.evidence(changed, since=len(changed)) == 0


@pytest.mark.parametrize("begins", [200, 209, 211, 240])
def test_a_step_in_the_features_is_a_shift_wherever_it_begins_and_a_slow_swing_is_none(begins):
    rng, time = np.random.default_rng(0), np.arange(260)[:, None]
    frames = np.float32(rng.normal(0, 0.1, (260, 96)) + 0.3 * np.sin(time / 60 + np.arange(96)))
    assert drift.shift(frames, 200) < 1
    assert drift.shift(frames + np.float32(0.6) * (time >= begins), 200) > 1
