"""The commands for tall scans, and for a budget of two kinds of label."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from nextlabel.cli.folders import NewFolder
from nextlabel.cli.lineage import AnyProject, open_project
from nextlabel.errors import NextlabelError

app = typer.Typer()


@app.command("import")
def import_scans(
    scans: Annotated[list[Path], typer.Argument(help="Image files, or folders of them.")],
    project: AnyProject = None,
    rows: Annotated[
        int | None, typer.Option(min=128, help="Of a strip. By default, the width, up to 1,024.")
    ] = None,
) -> None:
    """Cut tall or multi-page scans into overlapping strips, and make a task of each."""
    from nextlabel.progress import bar
    from nextlabel.strips import import_scan
    from nextlabel_model.datasets.images import list_images
    from nextlabel_model.errors import ImageError
    from nextlabel_model.scans import Scan

    opened, faults = open_project(project), 0
    paths = [p for s in scans for p in ([s / n for n in list_images(s)] if s.is_dir() else [s])]
    for path in paths:
        try:
            scan = Scan.open(path)
        except ImageError as error:
            faults += 1
            typer.echo(f"Skipped {error}", err=True)
            continue
        with bar("Importing", len(scan.strips(rows))) as (progress, row):
            count = import_scan(opened, path.name, scan, rows, partial(progress.advance, row))
        typer.echo(f"{path.name}: {scan.size[1]:,} x {scan.size[0]:,} pixels, {count:,} task(s)")
    if faults:
        raise NextlabelError(f"{faults:,} file(s), named above, could not be read.")


@app.command()
def digitise(
    path: Annotated[Path, typer.Argument(metavar="SCAN")],
    model: Annotated[Path | None, typer.Option(help="What `train` or `export` wrote.")] = None,
    project: Annotated[
        int | None, typer.Option(min=1, help="Or its model, and its labels of this scan.")
    ] = None,
    layout: Annotated[
        Path | None, typer.Option(help="Ties and scales. By default, SCAN's name with .toml.")
    ] = None,
    out: Annotated[Path, typer.Option(help="A folder.")] = Path(),
) -> None:
    """Follow a scanned well log's curves, and write LAS, CSV and an overlay."""
    import numpy as np

    from nextlabel_model.curves import digitise as curves
    from nextlabel_model.curves.layout import Layout
    from nextlabel_model.scans import Scan

    if bool(model) == bool(project):
        raise NextlabelError("Give either --model or --project.")
    if not (layout := layout or path.with_suffix(".toml")).is_file():
        raise NextlabelError(
            f"There is no {layout}. Write the ties and the scales in it as docs/well-logs.md "
            "shows, or name another file with --layout."
        )
    read, scan, stem = Layout.read(layout), Scan.open(path), out / path.stem
    if taken := [own for suffix in ("las", "csv") if (own := Path(f"{stem}.{suffix}")).exists()]:
        raise NextlabelError(f"{taken[0]} exists. Remove it, or give another folder with --out.")
    out.mkdir(parents=True, exist_ok=True)

    from nextlabel.offline import load
    from nextlabel.offline.digitising import read_scan, write_curves
    from nextlabel.pictures.overlay import write_overlays
    from nextlabel.progress import bar
    from nextlabel.strips import labelled_strips, own_rows
    from nextlabel_model.tasks.masks import Masks

    opened = open_project(project) if project else None
    if opened and not (serving := opened.versions.serving()):
        raise NextlabelError(f"Project {project} has no model yet. `nextlabel status` says why.")
    learner = load(opened.versions.directory / str(serving) if opened else str(model)).learner
    if not isinstance(learner.task, Masks):
        raise NextlabelError(f"Curves need a model of masks, and this is for {learner.task.name}.")
    curves.check(read, scan.size, learner.task.classes)
    same = opened and opened.config().control.task == learner.task
    strips = labelled_strips(opened).get(scan.key[:16], []) if opened and same else []
    output = read_scan(learner, scan, own_rows(opened, strips) if opened else ())
    with bar("Following them", len(read.curve)) as (progress, row):
        tick, grey = partial(progress.advance, row), scan.grey
        found = curves.digitise(grey, output, read, learner.task.classes, tick)
    del output
    write_curves(found, read, stem, f"{path.name} with {serving if opened else model}")
    (_, first), (_, last), step = read.ties[0], read.ties[-1], found.depths[1] - found.depths[0]
    way = "down" if first < last else "UP"
    typer.echo(f"{first:g} to {last:g} {read.depth_unit}, deeper {way} the page, every {step:g}")
    for curve in read.curve:
        values = found.values[curve.name]
        reach = f"{np.nanmin(values):.4g} to {np.nanmax(values):.4g} {curve.unit}"
        typer.echo(f"{curve.name}: {reach}, {np.isnan(values).mean():.1%} null")
    overlay, *_ = write_overlays(found, read, grey, stem)
    used = f", with {len(strips):,} labelled strip(s)" * bool(strips)
    typer.echo(f"Wrote {stem}.las and {stem}.csv{used}. Check them against {overlay}")


@app.command()
def budget(
    dataset: Annotated[Path, typer.Argument(help="The real labels so far.")],
    total: Annotated[float, typer.Option("--budget", help="In any currency.")],
    real_price: Annotated[float, typer.Option(help="Of one label.")],
    synthetic_price: Annotated[float, typer.Option(help="Of one label.")],
    out: NewFolder,
    synthetic: Annotated[str | None, typer.Option(help="By default, the setting.")] = None,
    steps: Annotated[int, typer.Option(min=1, help="Of each pilot run.")] = 150,
) -> None:
    """Measure how to split a budget between synthetic and real labels."""
    from dataclasses import replace

    from nextlabel.models import features, training_recipe
    from nextlabel.offline import budgeting
    from nextlabel.offline.folders import offline_settings
    from nextlabel.progress import track
    from nextlabel.settings import MAX_MINUTES
    from nextlabel_model.datasets.folder import Dataset, new_folder
    from nextlabel_model.synthetic.source import Synthetic

    settings, data = offline_settings(), Dataset.open(dataset)
    if not (named := synthetic or settings.synthetic):
        raise NextlabelError("Name the synthetic source with --synthetic or NEXTLABEL_SYNTHETIC.")
    source = Synthetic.open(named, data.task, settings.synthetic_count or 10**9)
    prices, out = (
        budgeting.checked_prices(total, real_price, synthetic_price, source),
        new_folder(out),
    )
    labels = budgeting.pilot_labels(data, prices.split(1).real, settings)
    recipe = replace(training_recipe(settings, settings), steps=steps, minutes=MAX_MINUTES)
    scores = {
        split: budgeting.run_pilot(split, source, labels, recipe, features(settings), settings.seed)
        for split in track(prices.pilots(len(labels[0])), "Pilot runs")
    }
    budgeting.write_report(curve := budgeting.fitted(prices, scores), data.task.metric, out)
    typer.echo("\n".join([*budgeting.advice(curve, data.task.metric), f"See {out / 'yield.png'}"]))
