"""A project in the real Label Studio, and ways to act on it and wait for it."""

import os
import re
import subprocess
import time
from functools import cache
from pathlib import Path

import pytest

from nextlabel.demo.annotator import SimulatedAnnotator
from nextlabel.demo.services import sign_up
from nextlabel.jobs.board import QUEUES, open_board
from nextlabel.jobs.events import SYNCED
from nextlabel.labelstudio.config import parse_config
from nextlabel.labelstudio.folders import folder_project, import_folder
from nextlabel.labelstudio.projects import list_tasks, project_key
from nextlabel.labelstudio.templates import write_config
from nextlabel.processes import NEXTLABEL
from nextlabel.project import Project
from nextlabel.status import project_status

ROOT = Path(__file__).parents[1]
PASSWORD, SECOND = "a-test-password", "second@example.com"
CONFIG = write_config("brush", ["split"])
HANGS = 420  # seconds that end a wait. They are no claim about speed


def need(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is missing")


def eventually(condition, seconds=HANGS, explain=lambda: ""):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"It never came true. {explain()}"
        time.sleep(0.2)
    return found


def nextlabel(*words, variables=None, command=NEXTLABEL, cwd=None):
    environment = {**os.environ, "COLUMNS": "300", **(variables or {})}
    return subprocess.run(
        [*command, *map(str, words)], env=environment, capture_output=True, text=True, cwd=cwd
    )


@cache
def personal_token(studio):
    switches = {"api_tokens_enabled": True, "legacy_api_tokens_enabled": True}
    studio.api.call("POST", "/api/jwt/settings", json=switches)
    return studio.api.call("POST", "/api/token/")["token"]


@cache
def second_user(studio):
    return sign_up(studio, SECOND, PASSWORD)


def log_in(browser, studio, user, password):
    page = browser.new_page(base_url=studio.url, viewport={"width": 1400, "height": 950})
    page.set_default_timeout(90_000)
    page.route(lambda url: url.startswith("https:"), lambda route: route.abort())
    page.goto("/user/login")
    page.fill("#email", user)
    page.fill("#password", password)
    page.get_by_role("button", name="Log in").click()
    page.wait_for_url(lambda url: "login" not in url)
    return page


class Stage:
    sync_seconds = 60

    def __init__(self, studio, backend, dataset, folder, config=CONFIG, labels=None):
        self.studio, self.backend, self.dataset, self.folder = studio, backend, dataset, folder
        self.call = studio.api.call
        self.id = folder_project(studio.api, f"Line {folder.name}", config, str(folder))
        self.control = parse_config(config).control
        labels = labels or dataset.task.classes
        self.annotator = SimulatedAnnotator(studio.api, self.id, self.control, dataset, labels)
        self.import_images()

    def import_images(self):
        import_folder(self.studio.api, self.id, str(self.folder))
        tasks = list_tasks(self.studio.api, self.id)
        self.tasks = {self.annotator.file_name(task): task for task in tasks}
        known = [name for name in sorted(self.tasks) if self.dataset.layout.has(name)]
        self.split = [self.tasks[name] for name in known if self.dataset.example(name).present]
        self.clean = [self.tasks[name] for name in known if self.tasks[name] not in self.split]

    @property
    def facts(self):
        return self.call("GET", f"/api/projects/{self.id}")

    @property
    def project(self):
        if not hasattr(self, "_project"):
            self._project = Project(self.backend.settings, project_key(self.facts))
        return self._project

    def run(self, *words, **options):
        return nextlabel(
            *words, "--project", self.id, variables=self.backend.environment, **options
        )

    def connect(self, *words, **options):
        done = self.run("connect", "--backend-url", self.backend.url, *words, **options)
        assert done.returncode == 0, done.stderr
        return self

    def status(self):
        return project_status(self.project)

    def until(self, condition):
        """A long wait gets the periodic sync, which takes up what a stalled process let drop."""
        due = time.monotonic() + self.sync_seconds

        def holds():
            nonlocal due
            if time.monotonic() > due and self.project.wiring:
                due = time.monotonic() + self.sync_seconds
                for job in SYNCED:
                    open_board(self.backend.settings).ask(job, self.project.key)
            return condition(self.status())

        def explain():
            return f"{self.status()}\n{self.backend.log.read_text()[-3000:]}"

        return eventually(holds, explain=explain)

    def settle(self, verified=None):
        """Wait until no job runs or waits."""
        board, calm = open_board(self.backend.settings), []
        ours = f"rq:job:*-{self.project.key.replace('.', '_')}-*"

        def taken():
            """A worker reports its job a moment after it has left the queue."""
            jobs = board.redis.scan_iter(ours, count=1000, _type="hash")
            return any(board.redis.hget(job, "status") in (b"queued", b"started") for job in jobs)

        def idle(status):
            busy = status["running"] or any(board.waiting(queue) for queue in QUEUES) or taken()
            ready = status["queue"]["seconds_since_round"] is not None
            counted = verified in (None, status["labels"]["verified"])
            calm.append(ready and counted and not busy)
            return calm[-6:] == [True] * 6

        self.until(idle)
        return self.status()

    def label(self, *tasks):
        return [self.annotator.submit(task) for task in tasks]

    def rows(self, task=None):
        params = {"task": task} if task else {"project": self.id}
        return self.call("GET", "/api/predictions", params=params)

    def open(self, page, task, button="Submit current annotation"):
        """From a link. If the table's request ends after the task's, Label Studio's page forgets
        the task's predictions, and must be loaded again."""
        for _ in range(5):
            with page.expect_response(lambda reply: "/api/tasks?" in reply.url):
                page.goto(f"/projects/{self.id}/data?task={task['id']}")
            page.get_by_role("button", name=re.compile(button, re.I)).first.wait_for()
            if page.get_by_text("nextlabel").count():
                return

    def start_training(self):
        [backend] = self.call("GET", "/api/ml", params={"project": self.id})
        self.call("POST", f"/api/ml/{backend['id']}/train", json={})

    def finetuned(self):
        """Manifests, oldest first."""
        return list(self.project.versions.newest_first("finetuned"))[::-1]

    def train(self):
        count = len(self.finetuned())
        self.start_training()
        self.until(lambda _: len(self.finetuned()) > count)
        return self.finetuned()[-1]
