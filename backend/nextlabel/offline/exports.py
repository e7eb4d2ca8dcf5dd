"""`nextlabel export`: a model as ONNX, and a project's verified labels."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image

from nextlabel.errors import NextlabelError
from nextlabel.exporting import export_version, write_export
from nextlabel.line.shots import as_file, browser_suffix
from nextlabel.offline.folders import find_images, offline_settings, skipping
from nextlabel.offline.model import load
from nextlabel.progress import bar, track
from nextlabel.project import Project
from nextlabel.store.versions import Manifest
from nextlabel.strips import labelled_strips, whole_mask
from nextlabel_model.datasets.coco_export import as_coco
from nextlabel_model.datasets.folder import LAYOUTS, describe_dataset
from nextlabel_model.datasets.images import open_frame
from nextlabel_model.datasets.mask_files import BACKGROUND
from nextlabel_model.folds import VALIDATION
from nextlabel_model.frames import Frame, Size
from nextlabel_model.portable.export import FRAMES
from nextlabel_model.tasks.masks import Masks


def export_model(model: Path, images: Path | None, out: Path, *, int8: bool) -> None:
    manifest, frames = load(model).manifest, list[Frame]()
    if "preprocessing" in manifest:
        raise NextlabelError(f"{model} is an export already.")
    for path in list(find_images(images).values()) if images else _learned_from(model, manifest):
        with skipping(str(path)):
            if len(frames) < FRAMES:
                (frame := open_frame(path)).pixels()
                frames.append(frame)
    with bar("Exporting", len(frames) + 1) as (progress, row):
        tick = partial(progress.advance, row)
        write_export(offline_settings(), model, manifest, frames, out, int8=int8, tick=tick)


def export_project(project: Project, version: str, out: Path, *, int8: bool) -> None:
    with bar("Exporting", FRAMES + 1) as (progress, row):
        export_version(project, version, out, int8=int8, tick=partial(progress.advance, row))


def export_labels(project: Project, out: Path) -> int:
    """As a dataset folder whose test images are the validation fold, with `coco.json` in it."""
    labels, control = project.labels.verified(), project.config().control
    task, named, test = control.task, {}, []
    (out / "images").mkdir(parents=True)
    pairs = list(zip(labels, project.examples(labels, control), strict=True))
    for label, example in track(pairs, "Copying images"):
        file = (project.directory / "images" / label.image).read_bytes()
        file = file if browser_suffix(file) else as_file(example.frame.pixels(), file)
        named[name := f"task-{label.task}{browser_suffix(file)}"] = example
        (out / "images" / name).write_bytes(file)
        test += [name] * (label.fold == VALIDATION)

    def truths() -> Iterator[tuple[str, Size, Any]]:
        for name, example in track(list(named.items()), "Writing labels"):
            yield name, example.frame.size, example.truth()

    listed = [BACKGROUND] * isinstance(task, Masks) + list(task.classes)
    layout = LAYOUTS[task.name](out, listed)
    layout.write_truths(task, truths())
    facts = {"name": project.title, "task": layout.kind, "classes": listed, **layout.facts(task)}
    describe_dataset(out, **facts, test=test)
    coco = as_coco(task, truths())
    (out / "coco.json").write_text(json.dumps(coco, ensure_ascii=False), encoding="utf-8")
    return len(named)


def export_scans(project: Project, out: Path) -> int:
    """The mask of each scan that has a labelled strip."""
    scans = labelled_strips(project)
    for key, strips in scans.items():
        out.mkdir(exist_ok=True)
        name = f"{Path(strips[0][0]['source']).stem}-{key[:6]}.png"
        Image.fromarray(whole_mask(project, strips)).save(out / name, compress_level=3)
    return len(scans)


def _learned_from(model: Path, manifest: Manifest) -> list[Path]:
    """Those of its images that are still where they were."""
    folder = Path(manifest["dataset"]) if "dataset" in manifest else model.resolve().parents[1]
    paths = (folder / "images" / label["image"] for label in manifest["trained_on"])
    return [path for path in paths if path.is_file()]
