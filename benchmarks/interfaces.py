"""The seconds that each command, route and dashboard page takes on a running project."""

import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import httpx
from timing import seconds

from nextlabel.demo.services import LocalBackend
from nextlabel.processes import NEXTLABEL
from nextlabel.project import Project


def time_routes(backend: LocalBackend, project: Project, image: bytes) -> dict[str, float]:
    """The slowest of three calls. A proposal or a picture is another task's each time."""
    queue, labels = iter(project.tasks.unranked(6)), iter(project.labels.verified())
    about, config = {"project": project.key}, project.db.note("config")
    home, (*_, older, newer) = f"/dashboard/{project.id}", project.versions.names()

    def predicted() -> dict[str, Any]:
        task = {"id": (id := next(queue)), "data": {"image": project.tasks.url(id)}}
        return about | {"tasks": [task], "label_config": config}

    with httpx.Client(base_url=backend.url, timeout=600) as http:
        event = {"action": "ANNOTATION_CREATED", "project": {"id": project.id}}
        calls: dict[str, Callable[[], httpx.Response]] = {
            **{path: partial(http.get, path) for path in ("/health", "/versions", "/metrics")},
            "/setup": partial(http.post, "/setup", json=about | {"schema": config}),
            "/predict": lambda: http.post("/predict", json=predicted()),
            "overview": partial(http.get, home),
            **{
                page: partial(http.get, f"{home}/{page}")
                for page in ("queue", "versions", "labels")
            },
            "diff": partial(http.get, f"{home}/diff?a={older}&b={newer}"),
            "a pick's picture": lambda: http.get(f"{home}/frames/{next(queue)}?show=doubts"),
            "a label's picture": lambda: http.get(f"{home}/frames/{next(labels).task}?show=label"),
            "/inspect": partial(
                http.post, f"/line/{project.id}/inspect?review=false", content=image
            ),
            "/webhook": partial(http.post, "/webhook", json=event),
        }

        def timed(call: Callable[[], httpx.Response]) -> float:
            return max(seconds(lambda: call().raise_for_status()) for _ in range(3))

        return {name: timed(call) for name, call in calls.items()}


def time_commands(backend: LocalBackend, project: Project) -> dict[str, float]:
    *_, older, newer = project.versions.names()
    with tempfile.TemporaryDirectory() as out:
        commands = {
            "--help": "--help",
            **{name: name for name in ("status", "versions", "suspects", "doctor")},
            "diff": f"diff {older} {newer}",
            "pin": f"pin {project.tasks.unranked(1)[0]}",
            "pin --similar 30": "pin --similar 30",
            "export": f"export --out {out}/export",
            "backup": f"backup --out {out}/backup",
            "rollback": f"rollback {project.versions.serving()}",
            "connect": f"connect --project {project.id} --backend-url {backend.url}",
            "disconnect": f"disconnect --project {project.id}",
        }
        run = partial(subprocess.run, env=os.environ | backend.environment, capture_output=True)
        return {
            f"`{name}`": seconds(partial(run, [*NEXTLABEL, *words.split()], check=True))
            for name, words in commands.items()
        }
