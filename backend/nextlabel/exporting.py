"""A project's versions as ONNX."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nextlabel.models import features
from nextlabel.project import Project
from nextlabel.settings import Settings
from nextlabel.store.versions import Manifest, labels_of, read_weights
from nextlabel_model.device import choose_device
from nextlabel_model.files import write_whole
from nextlabel_model.frames import Frame
from nextlabel_model.learners.registry import restore
from nextlabel_model.portable.export import FRAMES, export


def write_export(
    settings: Settings,
    source: Path,
    manifest: Manifest,
    frames: Sequence[Frame],
    out: Path,
    **options: Any,
) -> None:
    """Of the model in the folder `source`. The options are `export`'s."""
    plain = replace(features(settings), device=choose_device("cpu", half=False))
    learner = restore(manifest, read_weights(source), plain)
    name = manifest.get("name") or source.resolve().name
    for file, data in export(
        learner, frames, name, listed=manifest.get("listed_classes"), **options
    ).items():
        write_whole(out / file, data)


def export_version(project: Project, name: str, out: Path, **options: Any) -> None:
    manifest = project.versions.manifest(name)
    labels = labels_of(manifest)
    # The newest show the line as it is now, and the others how it has been.
    newest = sorted(labels, key=lambda label: -label.annotation)[: FRAMES // 2]
    others = sorted((label for label in labels if label not in newest), key=lambda x: x.image)
    chosen = sorted([*newest, *others][:FRAMES], key=lambda label: not label.classes)
    frames = [example.frame for example in project.examples(chosen, project.config().control)]
    write_export(
        project.settings, project.versions.directory / name, manifest, frames, out, **options
    )


def prepare_for_runners(project: Project, tick: Callable[[], None]) -> None:
    """Export the version that serves. The one before stays, for those who are fetching it."""
    name, before = project.versions.serving(), project.db.note("exported")
    if not name or name == before or not project.has_trained_model():
        return
    export_version(project, name, project.exports / name, tick=tick)
    project.db.set_note("exported", name)
    for old in project.exports.iterdir():
        if old.name not in (name, before):
            shutil.rmtree(old)
