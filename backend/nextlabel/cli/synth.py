"""The commands that generate datasets."""

from pathlib import Path
from typing import Annotated

import typer

from nextlabel.cli.folders import NewFolder
from nextlabel.errors import NextlabelError

app = typer.Typer(help="Generate a labelled dataset.", no_args_is_help=True)

Count = Annotated[int, typer.Option(min=1, max=1_000_000)]
Seed = Annotated[int, typer.Option(min=0)]


@app.command()
def panels(
    out: NewFolder,
    count: Count = 400,
    seed: Seed = 0,
    split_share: Annotated[float, typer.Option(min=0, max=1)] = 0.05,
    hard: Annotated[bool, typer.Option(help="Varied splits, and marks like them.")] = False,
) -> None:
    """Steel panels under changing light, a few with a split flange."""
    from rich.progress import track

    from nextlabel_model.datasets.folder import new_folder
    from nextlabel_model.synthetic.writing import write_panels

    written = write_panels(new_folder(out), count, seed, split_share, hard=hard)
    for _ in track(written, "Drawing panels", total=count):
        pass
    typer.echo(f"Wrote {count:,} frames with their masks to {out}.")


@app.command()
def well_logs(
    out: NewFolder,
    count: Count = 400,
    seed: Seed = 0,
    height: Annotated[int, typer.Option(min=128, max=60_000)] = 384,
    width: Annotated[int, typer.Option(min=320, max=4000)] = 512,
    las: Annotated[list[Path] | None, typer.Option(help="Draw its curves; repeatable.")] = None,
) -> None:
    """Scans of paper well logs, with exact masks and the true curves."""
    from rich.progress import track

    from nextlabel_model.datasets.folder import new_folder
    from nextlabel_model.frames import MAX_PIXELS
    from nextlabel_model.synthetic.geology import read_las
    from nextlabel_model.synthetic.writing import write_logs

    if height * width > MAX_PIXELS:
        raise NextlabelError(f"A log may have {MAX_PIXELS:,} pixels. Lower --height or --width.")
    measured = [curve for path in las or () for curve in read_las(path)]
    written = write_logs(new_folder(out), count, seed, (height, width), measured)
    for _ in track(written, "Drawing logs", total=count):
        pass
    typer.echo(f"Wrote {count:,} logs with their masks, curves and layouts to {out}.")
