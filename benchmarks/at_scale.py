"""A real Label Studio with 500, 5,000 and 50,000 tasks, and with images of 20 megapixels.

    .venv/bin/python benchmarks/at_scale.py [CASE...]

Each task has a file of its own. Its features are made up, at their true size, of one of a few
panels' features: reading 50,000 would take hours.
"""

import hashlib
import shutil
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from pathlib import Path
from typing import Any

from crowd import under_load
from interfaces import time_commands, time_routes
from keeping import kept, settings_in
from live_loop import LABEL_STUDIO
from made_up import panels, varied
from rich.progress import track
from timing import seconds

from nextlabel.demo.annotator import SimulatedAnnotator
from nextlabel.demo.services import LocalStudio, free_port, local_backend, local_studio
from nextlabel.jobs.board import QUEUES, open_board
from nextlabel.labelstudio.config import parse_config
from nextlabel.labelstudio.projects import list_tasks, project_key
from nextlabel.labelstudio.templates import write_config
from nextlabel.listing import sync_tasks
from nextlabel.models import features, write_projection
from nextlabel.offline.reading import kept_projection
from nextlabel.project import Project
from nextlabel.wiring import connect
from nextlabel_model.datasets.folder import Dataset
from nextlabel_model.datasets.images import open_frame
from nextlabel_model.learners.features import PROJECTION_IMAGES

CASES = {"500": 500, "5000": 5000, "50000": 50_000, "large": 500}
CONFIG, FIRST_LABELS, ROUNDS = write_config("brush", ["split"]), 16, 9
VARIABLES = {"NEXTLABEL_RETRAIN_LABELS": "10000", "NEXTLABEL_TRAIN_STEPS": "60"}


def file_of(data: Dataset, number: int) -> bytes:
    """A JPEG reader stops before the number."""
    return data.image_path(data.pool[number % len(data.pool)]).read_bytes() + str(number).encode()


@contextmanager
def image_host(data: Dataset) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.wfile.write(
                b"HTTP/1.0 200 OK\r\n\r\n" + file_of(data, int(self.path.split("/")[1]))
            )

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def make_up_features(project: Project, data: Dataset) -> None:
    real, frames = (
        settings_in("at-scale/data"),
        [open_frame(data.image_path(name)) for name in data.pool],
    )
    projection, cache = kept_projection(real, data.root.name, frames), features(project.settings)
    readings, rows = [features(real).read(frame, projection) for frame in frames], []
    for number, id in enumerate(track(sorted(project.tasks.ids()), "Making up features")):
        key = hashlib.sha256(file_of(data, number)).hexdigest()
        cache.keep(key, varied(readings[number % len(readings)], number), projection)
        rows.append((key, *frames[0].size, projection.key, id))
    project.db.each(
        "UPDATE tasks SET image = ?, height = ?, width = ?, projection = ? WHERE id = ?", rows
    )
    write_projection(project.directory, projection)
    project.db.set_note("projection_images", PROJECTION_IMAGES)


def wait_for(condition: Callable[[], object]) -> None:
    while not condition():
        time.sleep(0.05)


def measure(studio: LocalStudio, folder: Path, case: str) -> dict[str, Any]:
    data, call, found = panels(large=case == "large"), studio.api.call, dict[str, float]()
    facts = call("POST", "/api/projects", json={"title": f"Case {case}", "label_config": CONFIG})
    with image_host(data) as host, local_backend(studio, folder, VARIABLES) as backend:
        names = [f"{host}/{at}/{data.pool[at % len(data.pool)]}" for at in range(CASES[case])]
        for start in track(range(0, len(names), 5000), "Importing"):
            tasks = [{"image": name} for name in names[start : start + 5000]]
            call("POST", f"/api/projects/{facts['id']}/import", json=tasks)
        project, board = Project(backend.settings, project_key(facts)), open_board(backend.settings)
        found["listing the tasks"] = seconds(partial(sync_tasks, project))
        make_up_features(project, data)
        control = parse_config(CONFIG).control
        annotator = SimulatedAnnotator(studio.api, project.id, control, data, ("split",))
        for task in islice(list_tasks(studio.api, project.id), FIRST_LABELS):
            annotator.submit(task)

        def idle() -> bool:
            def busy() -> bool:
                time.sleep(0.3)
                return any(w.job for w in board.workers()) or any(map(board.waiting, QUEUES))

            return not any(busy() for _ in range(4))

        connect(backend.settings, project.id, backend.url)
        found["connect to first queue"] = seconds(partial(wait_for, project.picks.queue))
        found["scoring the whole pool"] = seconds(partial(wait_for, idle))

        def submit(task: dict[str, Any], answers: int) -> None:
            annotator.submit(task)
            wait_for(lambda: project.db.note("round")["answers"] == answers)

        rounds = []
        for answers in range(FIRST_LABELS + 1, FIRST_LABELS + ROUNDS + 1):
            following = annotator.next_task()
            assert following
            time.sleep(2)
            rounds.append(seconds(partial(submit, following, answers)))
        found["submit to reordered queue"] = statistics.median(rounds)
        found |= time_routes(backend, project, file_of(data, 0))
        if case == "50000":
            found |= under_load(studio, backend, project, annotator)
        found |= time_commands(backend, project)
    blocks = sum(path.stat().st_blocks for path in (folder / "features").rglob("*"))
    shutil.rmtree(folder / "features")
    return found | {"GB of features": 512 * blocks / 1e9}


def main() -> None:
    cases = sys.argv[1:] or list(CASES)
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        with local_studio(LABEL_STUDIO, work, work, free_port(), quick_imports=True) as studio:
            found = [kept(f"at-scale/{c}", partial(measure, studio, work / c, c)) for c in cases]
    print("| |", " | ".join(cases), "|")
    for name in dict.fromkeys(name for own in found for name in own):
        print(
            f"| {name} |",
            " | ".join(f"{own[name]:.3g}" if name in own else "" for own in found),
            "|",
        )


if __name__ == "__main__":
    main()
