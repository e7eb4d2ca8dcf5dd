"""The demo: Label Studio, a backend and a project, until Ctrl-C."""

import hashlib
import json
import re
import shlex
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from rich.console import Console
from rich.progress import track
from rich.text import Text

from nextlabel.demo.annotator import SimulatedAnnotator
from nextlabel.demo.services import USER, LocalBackend, free_port, local_backend, local_studio
from nextlabel.errors import NextlabelError
from nextlabel.labelstudio.config import parse_config
from nextlabel.labelstudio.folders import IMAGE_NAMES, folder_project, import_folder
from nextlabel.labelstudio.templates import split_labels, write_config
from nextlabel.processes import Child
from nextlabel.project import Project
from nextlabel.status import project_status
from nextlabel.wiring import connect
from nextlabel_model.datasets.folder import Dataset
from nextlabel_model.errors import DatasetError
from nextlabel_model.files import write_whole
from nextlabel_model.synthetic.writing import write_panels

PANELS, SECONDS_PER_LABEL = 400, 3
console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def run_demo(
    program: Path,
    root: Path,
    port: int,
    images: Path | None,
    labels: str | None,
    shape: str,
    *,
    auto: bool,
) -> None:
    names = split_labels(labels or ("defect" if images else "split"))
    config = write_config(shape, names)
    title = "Your images" if images else "Steel panels"
    images = _checked(images) if images else _panels(root.absolute() / "panels")
    dataset = _answers(images, names, config) if auto else None
    # A simulated annotator's labels never mix with a person's.
    digest = hashlib.sha256(f"{images} {config} {auto}".encode()).hexdigest()[:8]
    directory = root.absolute() / digest

    with ExitStack() as stack:
        stack.callback(console.print, "Stopped.")
        console.print("Starting Label Studio (about half a minute, the first time) ...")
        studio = stack.enter_context(
            local_studio(
                program,
                directory / "label-studio",
                images.parent,
                free_port(port),
                quick_imports=True,
            )
        )
        console.print("Starting nextlabel ...")
        backend = stack.enter_context(local_backend(studio, directory / "nextlabel", port=9090))
        id = folder_project(studio.api, title + " (simulated labels)" * auto, config, str(images))
        project = connect(backend.settings, id, backend.url)
        with console.status("Importing the images") as line:
            import_folder(studio.api, id, str(images), lambda n: line.update(f"Imported {n:,}"))
        settings = _settings_file(directory / "nextlabel.toml", backend)
        variables = f"NEXTLABEL_DATA_DIR= NEXTLABEL_CONFIG={shlex.quote(str(settings))}"
        path = shlex.quote(str(Path(sys.executable).parent))
        console.print(
            f"\nOpen      {studio.url}/projects/{id}/data and press Label All Tasks\n"
            f"Log in    {USER}\nPassword  {studio.password}\n"
            f"Dashboard {backend.url}/dashboard\n"
            f'Commands  export {variables} PATH={path}:"$PATH"; nextlabel status\n'
            "Ctrl-C stops the demo. Started again, it goes on where it was.\n"
        )
        control = parse_config(config).control
        annotator = None
        if dataset:
            annotator = SimulatedAnnotator(studio.api, id, control, dataset, tuple(names))
        _watch(project, backend.process, annotator)
        raise NextlabelError(f"The backend stopped. See {backend.log}.")


def _settings_file(path: Path, backend: LocalBackend) -> Path:
    """With it, the commands work on the demo. It holds the token."""
    names = ("LABEL_STUDIO_URL", "LABEL_STUDIO_API_KEY", "NEXTLABEL_DATA_DIR")
    lines = (
        f"{name.removeprefix('NEXTLABEL_').lower()} = "
        f"{json.dumps(backend.environment[name], ensure_ascii=False)}\n"
        for name in names
    )
    write_whole(path, "".join(lines).encode(), mode=0o600)
    return path


def _watch(project: Project, backend: Child, annotator: SimulatedAnnotator | None) -> None:
    """Keep one line of progress up to date, and print new versions and alerts above it."""
    old, shown = set(project.versions.names()), set[str]()
    with console.status("") as progress:
        while backend.running:
            status = project_status(project)
            counts = (
                "{tasks[read]} of {tasks[total]} images read; {labels[verified]} labelled, "
                "{labels[with_objects]} with objects".format(**status)
            )
            training = status["running"].get("train")
            progress.update(Text(f"{counts}; {training}" if training else counts))
            news = [
                f"{v['name']} ({v['learner']}) {'promoted' if v['promoted'] else 'rejected'}: "
                + v["reason"]
                for v in status["versions"]
                if v["name"] not in old
            ] + status["alerts"]
            for line in news:
                if line not in shown:
                    console.print(line)
            shown = set(news)
            task = annotator.next_task() if annotator and status["queue"]["ranked"] else None
            time.sleep(SECONDS_PER_LABEL)
            if annotator and task:
                annotator.submit(task)


def _panels(root: Path) -> Path:
    if not (root / "dataset.json").exists():
        for _ in track(write_panels(root, PANELS, seed=0), "Drawing panels", total=PANELS):
            pass
    return root / "images"


def _checked(images: Path) -> Path:
    images = images.expanduser().resolve()
    if not any(re.match(IMAGE_NAMES, path.name) for path in images.rglob("*")):
        raise NextlabelError(
            f"{images} is not a folder with JPEG, PNG, WebP, BMP or GIF files. Mend IMAGES."
        )
    return images


def _answers(images: Path, labels: list[str], config: str) -> Dataset:
    try:
        dataset = Dataset.open(images.parent)
    except DatasetError:
        raise NextlabelError(
            f"The simulated annotator answers from labels, and {images.parent} is not a dataset "
            "folder. Leave out AUTO."
        ) from None
    task = dataset.task
    if task.name != parse_config(config).control.task.name:
        raise NextlabelError(
            f"The simulated annotator answers from {task.name}. Change SHAPE, or leave out AUTO."
        )
    if len(task.classes) != len(labels):
        raise NextlabelError(
            f"The simulated annotator needs a label per class: LABELS={','.join(task.classes)}"
        )
    return dataset
