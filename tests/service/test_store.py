import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st

from inbox import Inbox
from nextlabel.backup import back_up
from nextlabel.dashboard.app import create_dashboard
from nextlabel.errors import NextlabelError
from nextlabel.history import release, roll_back
from nextlabel.jobs.notify import tell_owner
from nextlabel.jobs.publish import _stale_head
from nextlabel.project import Project, known_project, known_projects
from nextlabel.schedule import changed_labels, training_run, training_waits_for
from nextlabel.server.metrics import measure
from nextlabel.settings import Settings
from nextlabel.store.labels import Label, label_digest
from nextlabel.store.lineage import warm_starts
from nextlabel.store.versions import Candidate
from nextlabel_model.acquisition.batch import Pick
from nextlabel_model.promotion import Verdict
from nextlabel_model.tasks.masks import Masks


@pytest.fixture
def project(tmp_path):
    return Project(Settings(data_dir=tmp_path), "3.1000")


def labels(*digests):
    return [label(int(where[0]), a=where) for where in digests]


def label(task, **classes):
    return Label(task, 1, f"image {task}", 4, 4, label_digest(f"image {task}", classes), classes, 1)


def add(project, digests=(), promoted=True, against=..., classes="a", trained_on=()):
    description = {"learner": "finetuned", "figures": {}, **Masks(tuple(classes)).describe()}
    trained_on = trained_on or labels(*digests)
    candidate = Candidate(description, {"w": np.ones(2)}, 0, None, trained_on, [])
    against = project.versions.serving() if against is ... else against
    return project.versions.add(candidate, Verdict(promoted, True, "", 0.5, 0.5, 5), against)


def test_a_rejected_version_is_kept_and_does_not_serve(project):
    assert [add(project), add(project, promoted=False)] == ["v1", "v2"]
    assert project.versions.serving() == "v1"
    assert project.versions.weights("v2")["w"].tolist() == [1, 1]


def test_of_many_promotions_against_one_version_one_wins(project):
    add(project)
    with ThreadPoolExecutor(8) as threads:
        names = list(threads.map(lambda _: add(project, against="v1"), range(8)))
    assert [name for name in names if name] == ["v2"]
    assert not list(project.versions.directory.glob(".draft*"))


@pytest.mark.parametrize(
    ("now", "start"),
    [
        (["1", "2", "3", "4"], "v2"),
        (["1", "2 redrawn"], "v1"),
        (["1", "3"], "v3"),
        (["1"], "v1"),
        (["3"], "v3"),
        (["2"], None),
    ],
)
def test_training_never_starts_from_weights_that_saw_a_withdrawn_label(project, now, start):
    add(project, ["1"])
    add(project, ["1", "2"])
    add(project, ["3"], promoted=False)
    starts = [manifest["name"] for manifest, _ in warm_starts(project.versions, labels(*now))]
    assert next(iter(starts), None) == start


@pytest.mark.parametrize(
    ("now", "names"),
    [
        ([label(1, a="x", b="y"), label(2, b="z"), label(3, d="w")], ["a", "b", "c"]),
        ([label(1, a="x", new="y"), label(2, new="z")], ["a", "new", "c"]),
        ([label(1, p="y", q="x"), label(2, p="z")], ["q", "p", "c"]),
        ([label(1, a="x", c="y"), label(2, c="z")], ["a", "c", ""]),
        ([label(1, a="x", new="y"), label(2, b="z")], None),  # one region was corrected
        ([label(1, a="x", new="y"), label(2, new="moved")], None),
        ([label(1, a="y", b="x"), label(2, a="z")], None),  # the two were swapped
    ],
)
def test_a_renamed_label_keeps_its_weights_and_a_corrected_one_does_not(project, now, names):
    add(project, classes="abc", trained_on=[label(1, a="x", b="y"), label(2, b="z")])
    assert next((classes for _, classes in warm_starts(project.versions, now)), None) == names


def test_added_edited_and_deleted_labels_all_count_as_changes():
    assert (
        changed_labels({x.task: x.digest for x in labels(*"123")}, labels("1", "2 redrawn", "4"))
        == 3
    )


def test_training_is_due_after_enough_changes_and_pauses_after_a_failure(project, monkeypatch):
    project.db.set_note("task", Masks(("a",)).describe())
    first = labels(*"0123456789")
    assert training_waits_for(project, first[:9]).startswith("1 more")
    assert training_waits_for(project, first) is None
    with pytest.raises(ZeroDivisionError), training_run(project):
        raise ZeroDivisionError
    assert "after an unfinished run" in training_waits_for(project, first)
    monkeypatch.setattr("nextlabel.schedule.FIRST_PAUSE", 0)
    assert training_waits_for(project, first) is None
    with training_run(project):
        add(project, "0123456789")
    assert training_waits_for(project, first).startswith("20 more")
    project.db.set_note("task", Masks(("a", "b")).describe())
    assert training_waits_for(project, first) is None


def test_a_fresh_label_studios_project_does_not_inherit_an_old_ones_versions(project):
    add(project)
    fresh = Project(project.settings, "3.2000")
    assert known_project(project.settings, 3).versions.serving() is None
    assert fresh.version_label("v1") != project.version_label("v1")


def test_a_newer_format_is_refused(project):
    project.db.rows("PRAGMA user_version = 99")
    with pytest.raises(NextlabelError, match=r"format 99.*Upgrade"):
        Project(project.settings, project.key)


orders = st.lists(st.tuples(st.integers(0, 9), st.just("uncertain")), unique=True)


@given(orders, orders)
def test_appending_the_stale_head_puts_the_batch_in_front(batch, queue):
    picks = [Pick(*pick) for pick in batch]
    head = batch[: len(_stale_head(picks, queue))]
    after = head + [pick for pick in queue if pick not in head]
    assert after[: len(batch)] == batch
    assert not _stale_head(picks, after)


def test_a_rollback_holds_until_released_and_what_it_left_is_not_built_on(project):
    project.db.set_note("task", Masks(("a",)).describe())
    for digests in (["1"], ["1", "2"], ["1", "2", "3"]):
        add(project, digests)
    assert [roll_back(project, None), roll_back(project, None)] == ["v2", "v1"]
    with pytest.raises(NextlabelError, match="No version served before"):
        roll_back(project, None)
    assert next(warm_starts(project.versions, labels("1", "2", "3")))[0]["name"] == "v1"
    project.versions.retire("v1")
    assert (add(project), add(project, promoted=False)) == ("v4", "v5")
    assert project.versions.serving() == "v1"
    assert release(project) == "v4"
    assert add(project) == project.versions.serving()


def test_pruning_keeps_manifests_and_whatever_serves(project):
    for promoted in (True, True, True, False, False, False, True):
        add(project, promoted=promoted)
    project.versions.prune(3)
    project.versions.hold(lambda _: "v2")
    project.versions.prune(1)
    names = project.versions.names()
    assert (len(names), list(filter(project.versions.has_weights, names))) == (
        7,
        ["v2", "v6", "v7"],
    )
    with pytest.raises(NextlabelError, match="v1 have been pruned"):
        roll_back(project, "1")
    project.db.set_note("task", Masks(("a",)).describe())
    with pytest.raises(NextlabelError, match="v6 was rejected"):
        roll_back(project, "V6")


def test_claims_are_shared_out_and_an_image_that_kills_its_worker_holds_up_no_other(project):
    tasks = project.tasks
    tasks.add((id, f"{id}.png") for id in range(9))
    first, second = tasks.claim(3), tasks.claim(3)
    tasks.mark_read(*second[0], "key", (1, 1), "p")
    tasks.mark_failed(*second[0], "a slower worker's timeout", if_unread=True)
    project.db.rows("UPDATE tasks SET due = 0")  # the claims lapse
    assert len({*first, *second, *tasks.claim(3)}) == 9
    assert {*tasks.claim(9)} == {*first, *second[1:]}
    assert tasks.counts() == {"total": 9, "read": 1, "unreadable": 0}


def test_an_image_that_is_being_read_holds_back_the_drift_check(project):
    tasks = project.tasks
    tasks.add((id, f"{id}.png") for id in range(1, 7))
    claimed = dict(tasks.claim(6))
    for id in (1, 3, 5, 6):
        tasks.mark_read(id, claimed[id], f"key {id}", (1, 1), "p")
    tasks.mark_failed(2, claimed[2], "it is no image")
    assert tasks.read_until() == 1
    project.db.rows("UPDATE tasks SET failures = 3 WHERE id = 2")
    assert tasks.read_until() == 3
    assert set(tasks.some_read("p", 400)) == {"key 1", "key 3", "key 5", "key 6"}
    tasks.mark_read(4, claimed[4], "key 4", (1, 1), "p")
    assert tasks.read_until() == 6


@pytest.mark.parametrize(
    ("file", "kept"),
    [("state.sqlite", kept) for kept in (0, 10, 5000)]
    + [("versions/serving.json", 5), ("versions/v1/manifest.json", 5)],
)
def test_a_damaged_file_is_named_and_stops_no_other_project(project, tmp_path_factory, file, kept):
    add(project)
    other, out = Project(project.settings, "4.1000"), tmp_path_factory.mktemp("backup")
    project.versions.summary("v1")
    os.truncate(project.directory / file, kept)
    with Inbox() as inbox:
        owned = Settings(data_dir=project.settings.data_dir, notify=inbox.address)
        tell_owner(owned, project.key, time.time())
    assert f"{file} is damaged" in inbox.messages[0]["message"]
    assert other.key in [own.key for own in known_projects(project.settings)]
    assert f'nextlabel_problems{{project="{project.id}"}} 1' in measure(project.settings).decode()
    index = TestClient(create_dashboard(project.settings, None)).get("/").text
    assert f"{file} is damaged" in index
    assert 'href="/dashboard/4"' in index
    with pytest.raises(NextlabelError, match=rf"{file} is damaged.*holds the other"):
        back_up(project.settings, out, print)
    assert [path.name for path in out.glob("projects/*")] == [other.key]
