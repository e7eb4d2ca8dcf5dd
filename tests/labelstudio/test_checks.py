"""Who may approve, which annotation counts, and the controls that say so."""

import numpy as np
import pytest

from nextlabel.labelstudio.config import parse_config, with_mark
from nextlabel.labelstudio.marks import MARKS
from nextlabel.labelstudio.projects import Answer
from nextlabel.labelstudio.review import Checks
from nextlabel.labelstudio.templates import SHAPES, write_config
from nextlabel_model.tasks.masks import Masks

AUTHOR, REVIEWER, THIRD = 1, 2, 3
REVIEWED = Checks("review", False, 0.5)
TASK = Masks(("a",))


def annotation(id=1, author=AUTHOR, editor=None, tick=None, saved=0, **more):
    result = [{"from_name": "review", "value": {"choices": [tick]}}] * bool(tick)
    fields = {"completed_by": author, "updated_by": editor or author, "updated_at": str(saved)}
    return {"id": id, "result": result, "ground_truth": False} | fields | more


def state(checks, annotations, seen=None, widths=(8, 8), overlap=1):
    truths = {
        a["id"]: np.uint8(np.arange(9) < w)[None] for a, w in zip(annotations, widths, strict=False)
    }
    seen = seen or {a["id"]: checks.see(a, "", None) for a in annotations}
    return checks.settle(TASK, Answer(1, {}, overlap, annotations, [], []), truths, seen)[0]


@pytest.mark.parametrize(
    ("editor", "tick", "expected"),
    [
        (AUTHOR, None, "verified"),
        (AUTHOR, "rejected", "verified"),
        (REVIEWER, "rejected", "rework"),
    ],
)
def test_with_review_turned_off_only_a_rejection_counts(editor, tick, expected):
    waived = Checks("review", False, 0.5, waived=True)
    assert state(waived, [annotation(editor=editor, tick=tick)]) == expected


@pytest.mark.parametrize(
    ("saves", "expected"),
    [
        ([(AUTHOR, None, "a")], "review"),
        ([(AUTHOR, "approved", "a")], "review"),
        ([(AUTHOR, None, "a"), (REVIEWER, None, "b")], "review"),
        ([(AUTHOR, None, "a"), (REVIEWER, "Approved", "a")], "verified"),
        ([(AUTHOR, None, "a"), (REVIEWER, "approved", "b")], "verified"),
        ([(REVIEWER, "approved", "a"), (AUTHOR, "approved", "a")], "verified"),
        ([(REVIEWER, "approved", "a"), (AUTHOR, "approved", "b")], "review"),
        ([(REVIEWER, "approved", "a"), (THIRD, "approved", "b")], "review"),
        (
            [(REVIEWER, "approved", "a"), (THIRD, "approved", "b"), (THIRD, "approved", "c")],
            "review",
        ),
        (
            [(REVIEWER, "approved", "a"), (AUTHOR, "approved", "b"), (REVIEWER, "approved", "b")],
            "verified",
        ),
        ([(REVIEWER, "approved", "a"), (REVIEWER, None, "a")], "review"),
        ([(REVIEWER, "rejected", "a")], "rework"),
        ([(REVIEWER, "rejected", "a"), (AUTHOR, "rejected", "b")], "review"),
        ([(REVIEWER, "rejected", "a"), (AUTHOR, "rejected", "a")], "review"),
        ([(REVIEWER, "rejected", "a"), (THIRD, "rejected", "b")], "review"),
        ([(REVIEWER, "rejected", "a"), (AUTHOR, "approved", "b")], "review"),
    ],
)
def test_a_verdict_is_a_second_persons_on_the_drawing_as_it_is(saves, expected):
    seen = None
    for saved, (editor, tick, drawing) in enumerate(saves):
        last = annotation(editor=editor, tick=tick, saved=saved)
        for _ in range(2):  # reading it again changes nothing
            seen = REVIEWED.see(last, drawing, seen)
    assert state(REVIEWED, [last], {1: seen}) == expected


@pytest.mark.parametrize(
    ("action", "by", "expected"),
    [
        ("accepted", REVIEWER, "verified"),
        ("fixed_and_accepted", REVIEWER, "verified"),
        ("accepted", AUTHOR, "review"),
        ("rejected", REVIEWER, "rework"),
        ("updated", REVIEWER, "review"),
    ],
)
def test_enterprises_reviews_count(action, by, expected):
    reviewed = annotation(last_action=action, last_created_by=by)
    assert state(Checks(None, True, 0.5), [reviewed]) == expected


def test_agreement_counts_between_two_people_alone():
    plain, pair = Checks(None, False, 0.5), [annotation(), annotation(2, REVIEWER)]
    assert state(plain, pair, widths=(8, 1)) == "verified"
    assert state(plain, pair, widths=(8, 1), overlap=2) == "agreement"
    assert state(plain, pair, widths=(8, 5), overlap=2) == "verified"
    assert [state(REVIEWED, pair, overlap=n) for n in (1, 2)] == ["review", "verified"]
    assert state(plain, [annotation(), annotation(2)], overlap=2) == "overlap"
    assert state(plain, [annotation(ground_truth=True)], overlap=2) == "verified"
    assert state(REVIEWED, [annotation(ground_truth=True)]) == "review"


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", ["label", "review"])
def test_the_marks_are_never_learned_and_come_out_as_they_went_in(shape, name):
    config = write_config(shape, ["a", "b"]).replace('name="label"', f'name="{name}"')
    config = "<!-- <x> -->" + config.replace("<View>", '<View style="a>b">')
    marked = with_mark(with_mark(config, "unusable"), "review")
    before, after = parse_config(config), parse_config(marked)
    assert (after.control, after.unserved, after.marks.keys()) == (before.control, (), MARKS.keys())
    assert name not in after.marks.values()
    assert with_mark(marked, "review") == marked
    assert MARKS["review"].removed_from(MARKS["unusable"].removed_from(marked)) == config
