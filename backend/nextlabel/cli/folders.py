"""The commands that need no running backend."""

import time
from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer

from nextlabel.errors import NextlabelError
from nextlabel_model.acquisition.strategy import PRESETS

app = typer.Typer()

Images = Annotated[Path, typer.Argument(help="A folder of images, a dataset folder or one file.")]
NewFolder = Annotated[Path, typer.Option(help="A new or empty folder.")]
Committee = Annotated[str, typer.Option(help="scout, or finetuned for whole networks (slow).")]
STRATEGY = f"{', '.join(PRESETS)}; or ESTIMATOR/SCORE/RULE."


@app.command()
def train(
    out: NewFolder,
    dataset: Annotated[
        Path | None, typer.Argument(help="images/ with masks/, boxes.json or labels.csv.")
    ] = None,
    synthetic: Annotated[
        str | None, typer.Option(help="A folder, well-logs, panels, or FILE.py:FUNCTION.")
    ] = None,
    minutes: Annotated[float | None, typer.Option(help="For everything; 3 by default.")] = None,
    labels: Annotated[int | None, typer.Option(min=1, help="Use so many random images.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, max=2**32 - 1)] = None,
    learner: Annotated[
        str | None, typer.Option(help="scout or finetuned. By default, the better of the two.")
    ] = None,
) -> None:
    """Train a model on a dataset folder."""
    began = time.monotonic()
    from nextlabel.offline import train

    manifest = train(
        dataset,
        out,
        minutes=minutes,
        labels=labels,
        seed=seed,
        learner=learner,
        synthetic=synthetic,
        began=began,
    ).manifest
    images, scores = manifest["validation"]["images"], manifest["validation"]["scores"]
    for name, score in scores.items():
        typer.echo(f"{name}: {manifest['metric']} {score:.3f} on {images} validation image(s)")
    if made := manifest["settings"].get("synthetic"):
        score = manifest["validation"]["synthetic_score"]
        typer.echo(
            f"It drew on {made['source']}"
            + (f": {manifest['metric']} {score:.3f} there." if score else ".")
        )
    kept, used, count = manifest["learner"], len(manifest["trained_on"]), manifest["labels"]
    if used < count:
        why = "more --minutes would read them" if kept == "scout" else "they validate"
        typer.echo(f"{count - used:,} of the {count:,} labels were not trained on: {why}.")
    typer.echo(
        f"Wrote the {kept} model, trained on {used:,}{' real' * bool(made)} images, to {out}."
    )
    typer.echo(f"See {out / 'sheet.jpg'}")


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="What `train` or `export` wrote, or a version.")],
    images: Images,
    out: NewFolder,
) -> None:
    """Label images with a model: writes masks/, boxes.json or labels.csv."""
    from nextlabel.offline import load

    done = load(model).predict(images, out)
    for name, count in done.found.most_common():
        typer.echo(f"{name}: in {count:,} image(s)")
    typer.echo(f"Wrote labels for {done.images:,} image(s) to {out}. See {out / 'sheet.jpg'}")
    if done.skipped:
        raise NextlabelError(f"{len(done.skipped):,} file(s), named above, could not be read.")


@app.command()
def rank(
    images: Images,
    out: Annotated[Path, typer.Option(help="A CSV file.")],
    labelled: Annotated[Path | None, typer.Option(help="A dataset of the labels so far.")] = None,
    top: Annotated[str, typer.Option(metavar="N", help="A count, or a share such as 10%.")] = "100",
    strategy: Annotated[str | None, typer.Option(help=STRATEGY)] = None,
    learner: Committee = "scout",
    model: Annotated[Path | None, typer.Option(help="Pick where this one is weakest.")] = None,
) -> None:
    """Choose the images to label next."""
    from nextlabel.offline.ranking import rank, sheet_of

    count = len(
        rank(images, labelled, top=top, out=out, strategy=strategy, learner=learner, model=model)
    )
    short = top.isdecimal() and count < int(top)
    fewer = " Labelled and unreadable images, and near-duplicates, are left out." * short
    typer.echo(f"Wrote {count:,} picks to {out}.{fewer} See {sheet_of(out)}")


@app.command()
def simulate(
    out: NewFolder,
    dataset: Annotated[Path | None, typer.Argument(help="A dataset folder.")] = None,
    project: Annotated[int | None, typer.Option(min=1, help="Or Label Studio's labels.")] = None,
    strategy: Annotated[list[str] | None, typer.Option(help=f"Repeatable. {STRATEGY}")] = None,
    start: Annotated[str, typer.Option(metavar="N", help="Random labels to begin with.")] = "0",
    batch: Annotated[
        str | None,
        typer.Option(
            metavar="N",
            help="Picks a round, or a share such as 10%. By default, an eighth of the picks.",
        ),
    ] = None,
    budget: Annotated[
        str | None,
        typer.Option(
            metavar="N",
            help="Labels in all, or a share. By default a quarter of the pool, up to 200.",
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(help="Runs of each strategy.")] = 5,
    learner: Committee = "scout",
) -> None:
    """Replay the loop on labelled data, and report the labels that it saves."""
    from nextlabel.offline.report import findings
    from nextlabel.offline.simulation import simulate

    study = simulate(
        dataset,
        project=project,
        strategies=strategy or (),
        start=start,
        batch=batch,
        budget=budget,
        seeds=seeds,
        learner=learner,
        out=out,
    )
    for row in findings(study):
        typer.echo(f"{row.name}: {row.score.value:.3f}, label saving {row.saved}, {row.verdict}")
    typer.echo(f"random: {fmean(study.scores(None)):.3f}, all with {study.budget:,} label(s)")
    typer.echo(f"See {out / 'report.html'}")


@app.command()
def weights(
    out: Annotated[Path, typer.Option(help="It becomes NEXTLABEL_WEIGHTS_DIR.")],
    phrases: Annotated[bool, typer.Option("--phrases", help="And their detector.")] = False,
) -> None:
    """Fetch the pretrained weights, for a machine with no internet."""
    from nextlabel.models import encoders_in_use
    from nextlabel.settings import load_settings
    from nextlabel_model.files import write_whole
    from nextlabel_model.learners.phrases import fetch_detector
    from nextlabel_model.learners.pretrained import FILE, weights_file

    for name in encoders_in_use(load_settings()):
        write_whole(out / name / FILE, weights_file(name, None).read_bytes())
        typer.echo(f"Wrote {out / name / FILE}")
    if phrases:
        typer.echo(f"Wrote {fetch_detector(out)}")
