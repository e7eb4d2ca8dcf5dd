"""Label a dataset's pool through a real Label Studio, and measure how the loop keeps up.

    .venv/bin/python benchmarks/live_loop.py DATASET [--shape brush|polygon|box|choice]

A simulated annotator makes the editor's next-task and submit calls, and answers from the
dataset's labels. The backend has its default settings, but for the periodic sync, which is off:
only webhooks drive it. Labelling starts as soon as the first task is ranked.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx
import numpy as np
from rich.progress import track

from nextlabel.demo.annotator import SimulatedAnnotator
from nextlabel.demo.services import LocalBackend, free_port, local_backend, local_studio
from nextlabel.errors import LabelStudioError
from nextlabel.jobs.board import open_board
from nextlabel.labelstudio.config import parse_config
from nextlabel.labelstudio.folders import folder_project
from nextlabel.labelstudio.templates import write_config
from nextlabel.project import Project
from nextlabel.status import project_status
from nextlabel.wiring import connect
from nextlabel_model.datasets.folder import Dataset

LABEL_STUDIO = Path(__file__).parents[1] / ".venv-label-studio/bin/label-studio"
SHAPE_OF = {"masks": "brush", "boxes": "box", "classes": "choice"}


@dataclass
class Record:
    seconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    failures: list[str] = field(default_factory=list)
    submitted: list[float] = field(default_factory=list)
    rounds: dict[float, int] = field(default_factory=dict)
    """When each round's order was in Label Studio, and how many answers it had learned from."""
    training: list[float] = field(default_factory=list)
    opened: list[str] = field(default_factory=list)
    drawn: int = 0

    @contextmanager
    def timed(self, name: str) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        except (LabelStudioError, httpx.HTTPError) as error:
            self.failures.append(f"{name}: {error}")
        self.seconds[name].append(time.monotonic() - began)


def observe(project: Project, backend: LocalBackend, record: Record, stop: threading.Event) -> None:
    """Watch the rounds, and call /health and /setup with Label Studio's own timeouts."""
    setup = {"project": project.key, "schema": project.db.note("config")}
    with httpx.Client(base_url=backend.url) as http:
        while not stop.wait(0.25):
            if round := project.db.note("round"):
                record.rounds[round["time"]] = round["answers"]
            if any(worker.job == "train" for worker in open_board(backend.settings).workers()):
                record.training.append(time.time())
            with record.timed("/health"):
                http.get("/health", timeout=1).raise_for_status()
            if len(record.seconds["/health"]) % 8 == 0:
                with record.timed("/setup"):
                    http.post("/setup", json=setup, timeout=3).raise_for_status()


def label(
    annotator: SimulatedAnnotator, project: Project, record: Record, count: int, pace: float
) -> None:
    due = time.monotonic()
    for _ in track(range(count), "Labelling"):
        task, serving = None, project.versions.serving()
        with record.timed("next task"):
            task = annotator.next_task()
        if task is None:
            record.failures.append("next task: none came")
            continue
        if serving and not task["predictions"]:
            record.failures.append(f"task {task['id']} opened without a prediction")
        record.opened.append(annotator.file_name(task))
        record.drawn += any(row["result"] for row in task["predictions"])
        due += pace
        time.sleep(max(0, due - time.monotonic()))
        began = time.time()
        with record.timed("submit"):
            annotator.submit(task)
            record.submitted.append(began)


def run(
    dataset: Dataset, shape: str, count: int, pace: float, work: Path, quick: bool
) -> dict[str, Any]:
    images, record = work / "files" / "pool", Record()
    images.mkdir(parents=True)
    for name in dataset.pool:
        shutil.copyfile(dataset.image_path(name), images / name)
    config = write_config(shape, dataset.task.classes)
    with ExitStack() as stack:
        print("Starting Label Studio and nextlabel ...", file=sys.stderr)
        studio = stack.enter_context(
            local_studio(
                LABEL_STUDIO, work / "label-studio", images.parent, free_port(), quick_imports=quick
            )
        )
        no_sync = {"NEXTLABEL_SYNC_SECONDS": "86400"}
        backend = stack.enter_context(local_backend(studio, work / "nextlabel", no_sync))
        id = folder_project(studio.api, "Live loop (simulated labels)", config, str(images))
        # Far quicker than a storage sync, which makes its tasks one by one.
        tasks = [{"image": f"/data/local-files/?d=pool/{quote(name)}"} for name in dataset.pool]
        for start in track(range(0, len(tasks), 5000), "Importing"):
            studio.api.call("POST", f"/api/projects/{id}/import", json=tasks[start : start + 5000])
        began, project = time.monotonic(), connect(backend.settings, id, backend.url)
        while not project.picks.queue():
            if time.monotonic() > began + 600:
                sys.exit(f"No queue came: {project_status(project)['alerts']}")
            time.sleep(0.1)
        record.seconds["connect to first queue"].append(time.monotonic() - began)

        stop = threading.Event()
        threading.Thread(target=observe, args=(project, backend, record, stop), daemon=True).start()
        control = parse_config(config).control
        annotator = SimulatedAnnotator(studio.api, id, control, dataset, dataset.task.classes)
        label(annotator, project, record, count, pace)
        deadline = time.monotonic() + 60
        while max(record.rounds.values()) < len(record.submitted) and time.monotonic() < deadline:
            time.sleep(0.2)
        stop.set()
        record.failures += project_status(project)["alerts"]
        rows = len(studio.api.call("GET", "/api/predictions", params={"project": id}))
        return summarise(dataset, project, record) | {"prediction rows": rows}


def summarise(dataset: Dataset, project: Project, record: Record) -> dict[str, Any]:
    for count, submitted in enumerate(record.submitted, 1):
        ends = [when for when, answers in record.rounds.items() if answers >= count]
        if not ends:
            record.failures.append(f"no round followed submit {count}")
            continue
        training = any(submitted <= when <= min(ends) for when in record.training)
        for name in ("submit to reordered queue", *["the same, while training"] * training):
            record.seconds[name].append(min(ends) - submitted)
    defective = {name for name in dataset.pool if dataset.example(name).present}
    versions = [project.versions.manifest(name) for name in project.versions.names()]
    return {
        "labelled": len(record.submitted),
        "pool": len(dataset.pool),
        "read by the end": project.tasks.counts()["read"],
        "defective met": len(defective.intersection(record.opened)),
        "defective in the pool": len(defective),
        "random order would meet": round(
            len(defective) * len(record.opened) / len(dataset.pool), 1
        ),
        "order (X is defective)": "".join(".X"[name in defective] for name in record.opened),
        "reasons": project.picks.answered(),
        "promoted": [f"{v['name']} {v['learner']}" for v in versions if v["verdict"]["promoted"]],
        "rejected": [v["name"] for v in versions if not v["verdict"]["promoted"]],
        "opened with a proposal drawn": record.drawn,
        "last validation score": next((v["verdict"]["score"] for v in versions[::-1]), None),
        "failures": record.failures,
        "seconds": record.seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=str(__doc__).splitlines()[0])
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--shape", help="by default, the dataset's own")
    parser.add_argument("--labels", type=int, default=90)
    parser.add_argument("--pace", type=float, default=3, help="seconds per label")
    parser.add_argument("--keep", type=Path, help="a new folder for the logs and the data")
    parser.add_argument("--quick-imports", action="store_true", help="Label Studio's flag for that")
    options = parser.parse_args()
    dataset = Dataset.open(options.dataset)
    shape = options.shape or SHAPE_OF[dataset.task.name]
    if parse_config(write_config(shape, ["a"])).control.task.name != dataset.task.name:
        parser.error(f"{options.dataset} holds {dataset.task.name}, which {shape} does not draw")
    count = min(options.labels, len(dataset.pool))
    with tempfile.TemporaryDirectory() as scratch:
        work = (options.keep or Path(scratch)).absolute()
        result = run(dataset, shape, count, options.pace, work, options.quick_imports)

    out = Path(__file__).parent / "results" / f"live-{dataset.root.name}-{shape}.json"
    out.parent.mkdir(exist_ok=True)
    out.write_text(json.dumps(result | {"cores": os.cpu_count()}, indent=1), encoding="utf-8")
    seconds = result.pop("seconds")
    for name, value in result.items():
        print(f"{name:28}{value}")
    print(f"\n{'seconds':28}{'count':>6}{'median':>9}{'p95':>9}{'max':>9}")
    for name, times in seconds.items():
        figures = "".join(f"{figure:9.3f}" for figure in np.percentile(times, [50, 95, 100]))
        print(f"{name:28}{len(times):6}{figures}")
    sys.exit(bool(result["failures"]))


if __name__ == "__main__":
    main()
