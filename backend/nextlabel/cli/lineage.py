"""The commands about a project's versions, and the labels behind them."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextlabel.errors import NextlabelError
from nextlabel.settings import load_settings

if TYPE_CHECKING:
    from nextlabel.project import Project

app = typer.Typer()

AnyProject = Annotated[
    int | None, typer.Option("--project", min=1, help="Needed where there are several.")
]
AsJson = Annotated[bool, typer.Option("--json")]


@app.command()
def versions(project: AnyProject = None, as_json: AsJson = False) -> None:
    """List the versions, with their scores and why each was promoted or rejected."""
    from nextlabel.cli.report import print_versions
    from nextlabel.history import describe_versions

    described = describe_versions(open_project(project))
    if as_json:
        typer.echo(json.dumps(described, indent=1))
    else:
        print_versions(described)


@app.command()
def diff(
    first: Annotated[str, typer.Argument(metavar="A", help="Such as v6.")],
    second: Annotated[str, typer.Argument(metavar="B")],
    project: AnyProject = None,
    out: Annotated[Path | None, typer.Option(help="A JPEG file for the pictures.")] = None,
) -> None:
    """Show the labels that differ from A to B, and the validation frames fixed or broken."""
    from rich.progress import Progress

    from nextlabel.cli.report import print_lines
    from nextlabel.diff import compare, draw_sheet
    from nextlabel.history import cannot_run, changed_frames, known_version

    opened = open_project(project)
    first, second = known_version(opened, first), known_version(opened, second)
    lines = {
        f"{how.title()} ({len(labels):,})": [
            f"task {label.task}: {', '.join(label.classes) or 'clean'}" for label in labels
        ]
        or ["none"]
        for how, labels in changed_frames(opened, first, second).items()
    }
    if obstacle := cannot_run(opened, first, second):
        return print_lines(lines | {"Validation": [obstacle]})
    with Progress(transient=True) as progress:
        row = progress.add_task("Comparing")

        def tick(done: int, total: int) -> bool:
            progress.update(row, completed=done, total=total)
            return True

        found = compare(opened, first, second, tick)
    scores = [
        "{} misses {missed} of {defective} defective frames, "
        "and stops {false_alarms} of {good} good ones".format(name, **figures)
        + (
            f"; mean overlap on the defective {figures['overlap']:.2f}"
            if figures["defective"]
            else ""
        )
        for name, figures in zip((first, second), found.figures, strict=True)
    ]
    for how, frames in {"Fixed": found.fixed, "Broken": found.broken}.items():
        listed = [f"task {one.label.task}: {one}  {opened.link(one.label.task)}" for one in frames]
        lines[f"{how} ({len(frames):,})"] = listed or ["none"]
    if out or found.fixed or found.broken:
        out = out or opened.directory / "diff.jpg"
        out.parent.mkdir(parents=True, exist_ok=True)
        draw_sheet(out, opened, first, second, found)
        lines["Pictures"] = [str(out)]
    return print_lines({"Validation": scores} | lines)


@app.command()
def rollback(
    version: Annotated[str | None, typer.Argument(help="By default, the one before.")] = None,
    project: AnyProject = None,
    release: Annotated[bool, typer.Option("--release", help="Let training promote again.")] = False,
) -> None:
    """Serve an earlier version, at once and until it is released."""
    from nextlabel import history

    opened = open_project(project)
    if release and version:
        raise NextlabelError("Give a version to hold, or --release, and not both.")
    if release:
        typer.echo(f"Released. {history.release(opened)} serves, until a successor is promoted.")
    else:
        before, name = opened.versions.serving(), history.roll_back(opened, version)
        typer.echo(f"{name} serves, and nothing replaces it until `nextlabel rollback --release`.")
        if before not in (None, name):
            typer.echo(f"To undo this, roll back to {before}.")


@app.command()
def suspects(
    project: AnyProject = None,
    top: Annotated[int, typer.Option(min=1)] = 20,
    as_json: AsJson = False,
) -> None:
    """List the verified labels that are most likely wrong, with links to their tasks."""
    from nextlabel.cli.report import print_lines
    from nextlabel.suspects import list_suspects

    found = list_suspects(open_project(project))
    if as_json:
        typer.echo(json.dumps((found or [])[:top], indent=1))
    elif found:
        typer.echo("How strongly the model objects, from 0 to 1. It may be the one that is wrong.")
        line = "{suspicion:.2f}  {link}  {why}"
        print_lines({f"task {one['task']}": [line.format(**one)] for one in found[:top]})
    else:
        typer.echo(
            "Each training run lists them, and none has ended yet."
            if found is None
            else "No label is suspect."
        )


def open_project(id: int | None) -> "Project":
    from nextlabel.project import known_keys, known_project

    settings = load_settings()
    if id is None and len(ids := sorted(known_keys(settings))) != 1:
        there = f"projects {', '.join(map(str, ids))}. Name one with --project"
        none = "no project. Run `nextlabel connect`, or set NEXTLABEL_DATA_DIR to the backend's"
        raise NextlabelError(f"{settings.data_dir} holds {there if ids else none}.")
    return known_project(settings, id or ids[0])
