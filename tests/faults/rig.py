"""The services as Compose lays them out, each of which can be killed alone, and a project."""

import os
import shutil
import sqlite3
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from faults.crew import Crew
from faults.relay import Relay
from nextlabel.demo.annotator import SimulatedAnnotator
from nextlabel.demo.services import free_port, service, settings_of
from nextlabel.jobs.board import open_board
from nextlabel.jobs.embedded import own_redis
from nextlabel.labelstudio.config import parse_config
from nextlabel.labelstudio.folders import folder_project
from nextlabel.labelstudio.templates import write_config
from nextlabel.processes import NEXTLABEL, Child
from nextlabel.settings import Settings
from nextlabel.wiring import connect
from stage import PASSWORD, eventually, personal_token
from toys import CLASSES, write_toys

WORKERS = ("rank", "read", "train", "read 2")
OTHER_MODEL = "someone else's"


class Rig(ExitStack):
    def start(self, studio, files, folder, images, seed, task="masks"):
        self.studio, self.folder, self.log = studio, folder, folder / "nextlabel.log"
        self.dataset = write_toys(folder / "toys", task, images + 4)
        self.images = shutil.copytree(folder / "toys/images", files / folder.name)
        self.config = write_config({"masks": "brush", "classes": "choice"}[task], CLASSES)
        self.to_studio = self.enter_context(Relay(studio.url))
        self.enter_context(own_redis(Settings(data_dir=folder)))
        self.login = {"BASIC_AUTH_PASS": PASSWORD}
        self.variables = self.login | {
            "LABEL_STUDIO_URL": self.to_studio.url,
            "LABEL_STUDIO_API_KEY": personal_token(studio),
            "REDIS_URL": (folder / "redis.url").read_text(),
            "NEXTLABEL_DATA_DIR": str(folder / "data"),
            "NEXTLABEL_TRAIN_STEPS": "20",
        }
        self.settings, output = settings_of(self.variables), self.enter_context(self.log.open("ab"))
        self.board, self.children = open_board(self.settings), {}
        worker = [sys.executable, str(Path(__file__).with_name("worker.py")), str(folder), "worker"]
        for name in WORKERS:
            options = {"environment": os.environ | self.variables, "output": output}
            child = Child(name, [*worker, name.split()[0]], restart=True, **options)
            self.children[name] = self.enter_context(child)
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        serve = [*NEXTLABEL, "serve", "--port", str(port)]
        self.children["server"] = self.enter_context(
            service("nextlabel", serve, self.variables, self.log, self.url)
        )
        self.to_backend = self.enter_context(Relay(self.url))
        eventually(lambda: len(self.board.workers()) == len(WORKERS))

        self.annotator = self.new_project("Faults", self.dataset.pool)
        self.id, self.crew = self.annotator.project, Crew(self.annotator, seed)
        self.callback(self.crew.rest)
        tasks = self.studio_rows("SELECT id FROM task WHERE project_id = ? LIMIT 10", self.id)
        rows = [
            {"task": id, "model_version": OTHER_MODEL, "score": 0, "result": []} for (id,) in tasks
        ]
        studio.api.call("POST", f"/api/projects/{self.id}/import/predictions", json=rows)
        self.others_rows, self.truncated = self.rows_of_others(), set()
        self.project = connect(self.settings, self.id, self.to_backend.url)
        self.callback(studio.api.call, "DELETE", f"/api/projects/{self.id}")
        return self

    def new_project(self, title, names):
        api = self.studio.api
        id = folder_project(api, title, self.config, str(self.images))
        tasks = [{"image": f"/data/local-files/?d={self.images.name}/{name}"} for name in names]
        api.call("POST", f"/api/projects/{id}/import", json=tasks)
        control = parse_config(self.config).control
        return SimulatedAnnotator(api, id, control, self.dataset, tuple(CLASSES))

    def studio_rows(self, query, *values):
        """From its database itself, since its API would take longer than the faults."""
        address = f"file:{self.studio.directory / 'label_studio.sqlite3'}?mode=ro"
        with closing(sqlite3.connect(address, timeout=60, uri=True)) as connection:
            return connection.execute(query, values).fetchall()

    def rows_of_others(self):
        query = "SELECT * FROM prediction WHERE project_id = ? AND model_version = ? ORDER BY id"
        return self.studio_rows(query, self.id, OTHER_MODEL)

    def pids(self):
        return {name: pid_of(child) for name, child in self.children.items()}


def pid_of(child):
    """Of the command under its tether, once that runs."""

    def found():
        listing = Path(f"/proc/{child.pid}/task/{child.pid}/children")
        return child.running and listing.read_text().split()

    return int(eventually(found)[0])
