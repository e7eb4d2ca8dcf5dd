"""Each alert reaches the owner once, and clears itself."""

import resource
import time

import pytest

from inbox import SECRET, Inbox
from nextlabel.errors import NextlabelError
from nextlabel.jobs import alerts
from nextlabel.jobs.notify import RETRY_SECONDS, check_channels, tell_owner
from nextlabel.project import Project
from nextlabel.settings import Settings
from nextlabel.store.notices import UNDELIVERED
from nextlabel_model.acquisition.batch import Pick
from nextlabel_model.frames import Frame


@pytest.fixture
def owned(tmp_path):
    with Inbox() as inbox:
        project = Project(
            Settings(data_dir=tmp_path, notify=inbox.address, review_backlog=4), "1.1"
        )
        project.db.set_note("wiring", {"title": "nextlabel"})
        project.tasks.add([(9, "a.png")])
        project.picks.record([(Pick(9, "random"), 0.5, None)])
        yield project, inbox


def idle(project, on):
    project.db.set_note("round", {"idle_since": time.time() - 3600 * (25 if on else 23)})


def backlog(project, on):
    for task in range(4):
        state = "review" if on or not task else "verified"
        project.labels.put(task, "", "", state, task, "", Frame("key", (1, 1), None), {}, [])


def rounds(project, on):
    long_ago = time.time() - 3600 * 25 * on
    project.db.set_note("round", {"time": long_ago, "idle_since": long_ago})
    project.db.set_note("failure:rank", {"message": "The token is refused."})


def training(project, on):
    project.db.set_note("failure:train", {"message": "No memory."} if on else None)


@pytest.mark.parametrize(
    ("cause", "words"),
    [
        (idle, "25 hours"),
        (backlog, "4 labels"),
        (rounds, "token is refused"),
        (training, "No memory"),
    ],
)
def test_an_alert_fires_once_and_clears_once(owned, monkeypatch, cause, words):
    project, inbox = owned
    monkeypatch.setattr(alerts, "_worker", lambda _: None)
    for on in (False, True, True, False, False, True):
        cause(project, on)
        tell_owner(project.settings, project.key, time.time())
        tell_owner(Settings(data_dir=project.settings.data_dir), "1.1", time.time())
    assert [message["type"] for message in inbox.messages] == ["warning", "success", "warning"]
    assert words in inbox.messages[0]["message"]


def test_dead_workers_are_told_of_after_a_minute_and_a_failed_message_is_sent_again(owned, caplog):
    project, inbox = owned
    tell_owner(project.settings, project.key, 1000)
    tell_owner(project.settings, project.key, 1050)
    assert inbox.messages == []
    inbox.status = 500
    tell_owner(project.settings, project.key, 1060)
    assert project.notices.time(UNDELIVERED)
    inbox.status = 200
    for _ in range(2):
        tell_owner(project.settings, project.key, 1060 + RETRY_SECONDS)
    [message] = inbox.messages
    assert "a worker is down" in message["title"]
    assert not project.notices.time(UNDELIVERED)
    assert SECRET not in caplog.text


def test_a_damaged_database_is_told_of_once_and_clears_no_other_alert(owned, monkeypatch):
    project, inbox = owned
    monkeypatch.setattr(alerts, "_worker", lambda _: None)
    training(project, True)
    path = project.directory / "state.sqlite"
    whole = path.read_bytes()
    for content in (whole, whole[:5000], whole[:5000], whole, whole):
        path.write_bytes(content)
        tell_owner(project.settings, project.key, time.time())
    assert [message["title"] for message in inbox.messages] == [
        "Project 1: training fails",
        "Project 1: a file is damaged",
        "Cleared: Project 1: a file is damaged",
    ]
    assert "state.sqlite is damaged" in inbox.messages[1]["message"]


def test_an_address_that_was_taken_away_during_an_alert_hears_of_the_next(owned, monkeypatch):
    project, inbox = owned
    monkeypatch.setattr(alerts, "_worker", lambda _: None)
    with Inbox() as other:
        for on, listener in ((True, inbox), (False, other), (True, inbox)):
            training(project, on)
            settings = Settings(data_dir=project.settings.data_dir, notify=listener.address)
            tell_owner(settings, project.key, time.time())
    assert [message["type"] for message in inbox.messages] == ["warning", "warning"]


def test_an_alert_is_sent_once_although_the_disk_is_full(owned, monkeypatch):
    project, inbox = owned
    monkeypatch.setattr(alerts, "_worker", lambda _: None)
    rounds(project, True)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        for _ in range(3):
            tell_owner(project.settings, project.key, time.time())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(inbox.messages) == 1


def test_a_mistyped_channel_is_refused_without_being_shown():
    check_channels(
        Settings(
            notify="json://localhost/a, mailto://a:b@example.com?to=c@example.com,d@example.com"
        )
    )
    with pytest.raises(NextlabelError, match=r"Address 2 of project\.3\.notify") as error:
        check_channels(Settings(project={3: {"notify": f"json://localhost slak://{SECRET}"}}))
    assert SECRET not in str(error.value)
