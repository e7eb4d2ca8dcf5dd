"""The commands. Each imports what it needs when it runs, to keep `--help` and `status` quick."""

import json
import os
import signal
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from nextlabel.cli import folders, line, lineage, scans, synth
from nextlabel.errors import NextlabelError
from nextlabel.settings import BACKEND_URL, base_url, load_settings

# Typer's tracebacks can show local variables, and some of those are secrets.
app = typer.Typer(
    help="An active-learning backend for Label Studio.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(lineage.app)
app.add_typer(line.app)
app.add_typer(folders.app)
app.add_typer(scans.app)
app.add_typer(synth.app, name="synth")

ProjectId = Annotated[int, typer.Option("--project", min=1, help="The number in its address.")]
BackendUrl = Annotated[
    str | None,
    typer.Option(
        parser=base_url,
        metavar="URL",
        help="Where Label Studio reaches `serve`. By default as before, or port 9090 here.",
    ),
]
Labels = Annotated[str, typer.Option(help="Label names, separated by commas.")]
Review = Annotated[
    bool | None,
    typer.Option(help="Train only on what a second person approves.", show_default="as it is"),
]
Unusable = Annotated[
    bool, typer.Option(help="Add a flag for blurred or empty frames to the config.")
]
Shape = Annotated[str, typer.Option(help="brush, polygon, box or choice.")]


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(version("nextlabel"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, is_eager=True)] = False,
) -> None:
    pass


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="Any but loopback needs a password.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 9090,
) -> None:
    """Run the backend and, unless REDIS_URL is set, its own Redis and workers."""
    from nextlabel.server.serve import serve

    serve(load_settings(), host, port)


@app.command()
def worker(
    queues: Annotated[
        list[str] | None, typer.Argument(metavar="[QUEUE]...", help="rank, read, train; or all.")
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Only test that they run here.")] = False,
) -> None:
    """Run a worker for each queue, on the backend's Redis and data directory."""
    from redis import RedisError

    from nextlabel.jobs.board import QUEUES, no_redis, open_board
    from nextlabel.jobs.embedded import own_workers
    from nextlabel.labelstudio.client import configured_studio

    settings, queues = load_settings(), queues or list(QUEUES)
    if unknown := set(queues) - set(QUEUES):
        raise NextlabelError(f"There is no queue {min(unknown)!r}. Use {', '.join(QUEUES)}.")
    configured_studio(settings)
    board = open_board(settings)
    try:
        running = board.queues_served_here()
    except RedisError:
        raise no_redis(settings) from None
    if check:
        if missing := set(queues) - running:
            raise NextlabelError(f"No worker on this machine serves: {', '.join(sorted(missing))}.")
    elif len(queues) == 1:
        from nextlabel.jobs.worker import work

        work(board, queues[0])
    else:
        with own_workers(queues):
            signal.pause()


@app.command()
def connect(
    project: ProjectId,
    backend_url: BackendUrl = None,
    review: Review = None,
    unusable: Unusable = True,
) -> None:
    """Wire a Label Studio project to the running backend."""
    from nextlabel.wiring import connect

    connected = connect(load_settings(), project, backend_url, review=review, unusable=unusable)
    home = (connected.wiring or {}).get("url", BACKEND_URL)
    typer.echo(
        f"Project {project} is connected. Annotators press Label All Tasks at "
        f"{connected.link()}\n"
        f"To follow it: nextlabel status --project {project}, or {home}/dashboard"
    )
    if connected.db.note("review_waived"):
        typer.echo("Labels need no approval. The review control stays, and rejections still count.")
    elif "review" in connected.config().marks:
        typer.echo(
            "Labels, earlier ones too, wait in the tab To review for a second person. The scout "
            "learns afresh from the approved ones; `nextlabel rollback` holds an earlier version."
        )


@app.command()
def disconnect(project: ProjectId) -> None:
    """Put a project's settings back. Its labels and nextlabel's versions stay."""
    from nextlabel.project import known_project
    from nextlabel.wiring import disconnect

    disconnect(known := known_project(load_settings(), project))
    typer.echo(f"Project {project} is disconnected, and its settings are as they were.")
    if kept := known.db.note("marks"):
        typer.echo(f"Kept in the config, since annotations use it: {', '.join(kept)}.")


@app.command()
def status(project: lineage.AnyProject = None, as_json: lineage.AsJson = False) -> None:
    """Show labels, queue, jobs, versions, and what nextlabel waits for."""
    from nextlabel.cli.report import print_status
    from nextlabel.status import project_status

    found = project_status(lineage.open_project(project))
    if as_json:
        typer.echo(json.dumps(found, indent=1))
    else:
        print_status(found)


@app.command()
def backup(out: Annotated[Path, typer.Option(help="A new folder.")]) -> None:
    """Copy the data directory without its cache. The backend may go on running."""
    from nextlabel.backup import back_up

    back_up(load_settings(), out.expanduser(), typer.echo)
    typer.echo(f"To restore, stop the backend and put a copy of {out} in its directory's place.")


@app.command()
def doctor(
    project: Annotated[int | None, typer.Option(min=1, help="By default, all connected.")] = None,
    config: Annotated[Path | None, typer.Option(help="Check only this labelling config.")] = None,
) -> None:
    """Check a set-up or a labelling config, and say how to mend it."""
    from nextlabel.cli.report import print_findings
    from nextlabel.doctor import examine, examine_config

    findings = [examine_config(config)] if config else examine(load_settings(), project)
    raise typer.Exit(print_findings(findings))


@app.command()
def create(
    images: Annotated[
        str | None, typer.Argument(help="A folder, as Label Studio's machine names it.")
    ] = None,
    title: Annotated[str | None, typer.Option(help="After the folder by default.")] = None,
    labels: Labels = "defect",
    shape: Shape = "brush",
    backend_url: BackendUrl = None,
    review: Review = None,
    unusable: Unusable = True,
) -> None:
    """Make a connected project, empty or on a folder. Run again on that, it adds new images."""
    from rich.console import Console

    from nextlabel.labelstudio.client import configured_studio
    from nextlabel.labelstudio.folders import folder_project, import_folder
    from nextlabel.labelstudio.templates import split_labels, write_config
    from nextlabel.wiring import connect

    settings, config = load_settings(), write_config(shape, split_labels(labels))
    studio = configured_studio(settings)
    if images is None:
        facts = {"title": title or "Scans", "label_config": config}
        id = studio.call("POST", "/api/projects", json=facts)["id"]
        connect(settings, id, backend_url, review=review, unusable=unusable)
        typer.echo(f"Project {id} is connected, and empty. `nextlabel import` or `watch` fill it.")
        return
    images = os.path.normpath(Path(images).absolute())
    id = folder_project(studio, title or f"{Path(images).name} images"[-50:], config, images)
    connect(settings, id, backend_url, review=review, unusable=unusable)
    typer.echo(f"Project {id} is connected. Importing {images} ...")
    with Console().status("") as line:
        count = import_folder(studio, id, images, lambda done: line.update(f"{done:,} tasks"))
    typer.echo(f"It has {count:,} tasks.")


@app.command()
def demo(
    label_studio: Annotated[Path, typer.Option(help="The label-studio program.")],
    images: Annotated[Path | None, typer.Option(help="Instead of generated panels.")] = None,
    labels: Annotated[str | None, typer.Option(help="Label names, separated by commas.")] = None,
    shape: Shape = "brush",
    auto: Annotated[bool, typer.Option(help="Add a simulated annotator.")] = False,
    port: Annotated[int, typer.Option(min=1, max=65535, help="Label Studio's.")] = 8080,
    directory: Annotated[Path, typer.Option(help="Where the demo keeps its data.")] = Path(".demo"),
) -> None:
    """Start a Label Studio and a backend on a ready project. `make demo` runs this."""
    from nextlabel.demo.run import run_demo

    run_demo(label_studio, directory, port, images, labels, shape, auto=auto)
