"""The commands for the live line."""

import json
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from nextlabel.cli.lineage import AnyProject, open_project
from nextlabel.errors import NextlabelError
from nextlabel.settings import BACKEND_URL, MAX_PER_HOUR, base_url, load_settings

app = typer.Typer()


@app.command()
def watch(
    source: Annotated[str, typer.Argument(help="A folder, a video file, or an RTSP or MJPEG URL.")],
    project: Annotated[int | None, typer.Option(min=1, help="Its model, and its queue.")] = None,
    backend_url: Annotated[
        str, typer.Option(parser=base_url, metavar="URL", help="Where `serve` runs.")
    ] = BACKEND_URL,
    model: Annotated[Path | None, typer.Option(help="An export, to use instead.")] = None,
    camera: Annotated[str | None, typer.Option(help="Its name; the source's by default.")] = None,
    out: Annotated[Path | None, typer.Option(help="Append the JSON lines to this file.")] = None,
    per_hour: Annotated[
        int | None, typer.Option(min=0, max=MAX_PER_HOUR, help="Frames to send at most.")
    ] = None,
    per_kind: Annotated[int | None, typer.Option(min=1, help="And of one kind.")] = None,
    spool_mb: Annotated[int, typer.Option(min=1, help="For when the backend is away.")] = 500,
    once: Annotated[bool, typer.Option("--once", help="End when a folder is done.")] = False,
) -> None:
    """Inspect a camera's frames, and send the doubtful ones to Label Studio."""
    from nextlabel.line.watch import Watch, watch

    if not project and not model:
        raise NextlabelError("Give --project, or --model to inspect with no backend.")
    limits = {"per_hour": per_hour, "per_kind": per_kind}
    asked = Watch(
        source,
        project,
        backend_url,
        model,
        camera,
        {name: limit for name, limit in limits.items() if limit is not None},
        spool_mb << 20,
        once,
    )
    with out.open("a", encoding="utf-8") if out else nullcontext(sys.stdout) as lines:
        watch(load_settings(), asked, lines)


@app.command()
def export(
    out: Annotated[Path, typer.Option(help="A new or empty folder.")],
    model: Annotated[Path | None, typer.Argument(help="A folder that `train` wrote.")] = None,
    project: AnyProject = None,
    version: Annotated[str | None, typer.Option(help="By default, the one that serves.")] = None,
    images: Annotated[Path | None, typer.Option(help="If MODEL's own have moved.")] = None,
    int8: Annotated[bool, typer.Option(help="Use 8 bits where the answers stay the same.")] = True,
) -> None:
    """Write a model as ONNX, and a project's verified labels as a dataset and as COCO."""
    from nextlabel.history import cannot_run, known_version
    from nextlabel.offline.exports import export_labels, export_model, export_project, export_scans
    from nextlabel_model.datasets.folder import new_folder
    from nextlabel_model.portable.exported import FACTS, GRAPH

    if model and (project or version):
        raise NextlabelError("Give a MODEL folder or a --project, and not both.")
    if model:
        export_model(model.expanduser(), images, out := new_folder(out), int8=int8)
    else:
        opened = open_project(project)
        name = known_version(opened, version) if version else opened.versions.serving()
        if not opened.labels.verified() and not opened.has_trained_model():
            raise NextlabelError(f"Project {opened.id} has no verified label, and so no model.")
        if name and (obstacle := cannot_run(opened, name)):
            raise NextlabelError(obstacle)
        out = new_folder(out)
        if opened.labels.verified():
            count = export_labels(opened, out / "dataset")
            typer.echo(f"Wrote {count:,} verified labels to {out / 'dataset'}, and its coco.json.")
        if count := export_scans(opened, out / "scans"):
            typer.echo(f"Put the strips of {count:,} scan(s) together in {out / 'scans'}.")
        if not name or not (version or opened.has_trained_model()):
            return typer.echo("No trained model serves yet.")
        export_project(opened, name, out, int8=int8)
    facts = json.loads((out / FACTS).read_bytes())
    typer.echo(f"Wrote the {facts['learner']} model, in {facts['precision']}, to {out / GRAPH}.")
    if not facts["knows_its_frames"]:
        typer.echo("With --images it could tell new frames from known ones, and might run faster.")
    return None


@app.command()
def pin(
    what: Annotated[
        list[str] | None, typer.Argument(help="Task numbers, image files, or a log as CSV or xlsx.")
    ] = None,
    project: AnyProject = None,
    note: Annotated[str, typer.Option(help="The reason, where a log gives none.")] = "",
    similar: Annotated[int, typer.Option(min=0, max=1000, help="Add so many like them.")] = 0,
    window: Annotated[float, typer.Option(min=0, max=86400, help="Seconds around a time.")] = 5,
    frames: Annotated[int, typer.Option(min=1, max=100, help="At most, for each time.")] = 3,
    recording: Annotated[list[Path] | None, typer.Option(help="A video; repeatable.")] = None,
    start: Annotated[str | None, typer.Option(help="When it begins: 2027-01-31 06:00:00.")] = None,
    time_zone: Annotated[str | None, typer.Option(help="Of times that name none.")] = None,
    day_first: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="How to read 02/03/2027.")
    ] = None,
    time_column: Annotated[str | None, typer.Option(help="Where a log has several.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Take all earlier pins back.")] = False,
) -> None:
    """Put known defects at the front of the queue, and report those that the model missed."""
    from nextlabel.cli.report import print_lines
    from nextlabel.history import redraw
    from nextlabel.pinning.archive import Window
    from nextlabel.pinning.matching import match, read_entries
    from nextlabel.pinning.recording import Recording
    from nextlabel.progress import bar, track
    from nextlabel.scrap.log import Reading
    from nextlabel.scrap.times import given_time, given_zone
    from nextlabel.store.pins import Pin

    if not (what or similar or clear):
        raise NextlabelError("Give task numbers, image files or a scrap log; or --similar N.")
    if start and len(recording or ()) != 1:
        raise NextlabelError("--start goes with one --recording.")
    opened = open_project(project)
    zone = given_zone(time_zone) if time_zone else opened.tuning.time_zone
    entries = read_entries(what or (), Reading(day_first, zone, time_column))
    videos = [Recording(path, given_time(start) if start else None) for path in recording or ()]
    with bar("Matching", len(entries)) as (progress, row):
        tick = partial(progress.advance, row)
        matches = match(opened, entries, Window(window, frames, zone), videos, tick)

    lines = {"Taken back": [f"{opened.pins.clear():,} pin(s)"] if clear else []}
    if not what and not similar:
        redraw(opened)
        return print_lines(lines)

    from nextlabel.pinning.pin import pin
    from nextlabel.pinning.similar import similar_tasks

    with bar("Pinning", len(matches)) as (progress, row):
        done = pin(opened, matches, note, partial(progress.advance, row))
    redraw(opened)
    named = list(dict.fromkeys(task for found in matches for task in found.tasks))
    if what:
        lines["Pinned"] = [f"{len(done.pinned):,} task(s), for {len(matches):,} row(s) or name(s)"]
    if similar and (named or not what):
        like = similar_tasks(opened, named, similar, partial(track, doing="Comparing"))
        opened.pins.add(Pin(task, "similar", "") for task in like)
        redraw(opened)
        counts = opened.tasks.counts()
        lines["Similar"] = [f"{len(like):,} more, among the {counts['read']:,} images read so far"]
        lines["Similar"] += ["tasks " + ", ".join(map(str, like))] * bool(like)
    judged = ["none"] * bool(named) if opened.versions.serving() else ["no model serves yet"]
    lines |= {"Matched nothing": done.unmatched, "Answered already": done.answered}
    print_lines(lines | {"Missed by the model": (done.misses or judged) if what else []})
    if what and not named:
        raise typer.Exit(1)
    return None
