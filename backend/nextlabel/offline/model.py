"""A trained model in a folder: what `train` or `export` wrote, or a project's version."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from PIL import Image

from nextlabel.errors import DamagedProject, NextlabelError
from nextlabel.models import features
from nextlabel.offline.folders import Place, find_images, offline_settings, skipping
from nextlabel.pictures import sheet
from nextlabel.progress import track
from nextlabel.store.versions import Manifest, read_manifest, read_weights
from nextlabel_model.datasets.folder import LAYOUTS, describe_dataset, new_folder
from nextlabel_model.datasets.images import open_frame
from nextlabel_model.datasets.mask_files import BACKGROUND
from nextlabel_model.learners.learner import Predictor
from nextlabel_model.learners.registry import restore
from nextlabel_model.portable.exported import FACTS, Exported
from nextlabel_model.tasks import Located
from nextlabel_model.tasks.masks import Masks


@dataclass
class Predicted:
    folder: Path
    images: int = 0
    found: Counter[str] = field(default_factory=Counter)
    """For each class, the number of images that it was found in."""
    skipped: dict[str, str] = field(default_factory=dict)
    """The files that could not be read, and why."""


@dataclass(frozen=True, repr=False)
class Model:
    learner: Predictor
    manifest: Manifest

    def predict(self, images: Place, out: Place) -> Predicted:
        """Write labels for the images, as in a dataset folder, and `sheet.jpg`."""
        task, thresholds, paths = self.learner.task, self.learner.thresholds, find_images(images)
        masks, located = isinstance(task, Masks), isinstance(task, Located)
        stems = Counter(Path(name).with_suffix("") for name in paths)
        if masks and (twice := [stem for stem, count in stems.items() if count > 1]):
            raise NextlabelError(f"Two images are called {twice[0]}, so one must be renamed.")
        done = Predicted(new_folder(out))
        shown: list[tuple[bool, str, str, Image.Image]] = []

        def outputs() -> Iterator[tuple[str, Any]]:
            for name in track(list(paths), "Predicting"):
                with skipping(name, done.skipped):
                    frame = open_frame(paths[name])
                    frame = replace(frame, pixels=cache(frame.pixels))
                    output = self.learner.predict(frame)
                    proposal = task.propose(output, thresholds)
                    present = task.present(task.accept(proposal))
                    done.images += 1
                    done.found.update(task.classes[channel - 1] for channel in present)
                    # A fair sample, by digest, of the images in which something was found.
                    place = (bool(present), frame.key, name)
                    if len(shown) < sheet.MOST or place > shown[0][:3]:
                        cell = sheet.cell(frame.pixels(), name, proposal, task.classes)
                        push = heapq.heappush if len(shown) < sheet.MOST else heapq.heapreplace
                        push(shown, (*place, cell))
                    yield name, output

        listed = self.manifest.get("listed_classes") or [*[BACKGROUND] * masks, *task.classes]
        layout = LAYOUTS[task.name](done.folder, listed)
        layout.write(task, thresholds, outputs())
        facts = {"task": layout.kind, "classes": listed, "source": "nextlabel predict"}
        describe_dataset(done.folder, **facts, **layout.facts(task), notes="Model-labelled.")
        sheet.save_sheet(
            done.folder / "sheet.jpg",
            f"{len(shown)} of {done.images:,} images" + ", those with findings first" * located,
            [cell for *_, cell in sorted(shown, reverse=True)],
            task,
        )
        return done

    def __repr__(self) -> str:
        return f"<nextlabel model: {self.learner.name}, for {self.learner.task.name}>"


def load(model: Place) -> Model:
    folder = Path(model).expanduser()
    if (folder / FACTS).exists():
        exported = Exported.open(folder, offline_settings().threads)
        return Model(exported, dict(exported.facts))
    try:
        manifest = read_manifest(folder)
        keeping_nothing = replace(features(offline_settings()), directory=None)
        return Model(restore(manifest, read_weights(folder), keeping_nothing), manifest)
    except (DamagedProject, NotADirectoryError, KeyError, TypeError, ValueError):
        raise NextlabelError(
            f"{folder} holds no model, or a damaged one. Give a folder that "
            "`nextlabel train` or `export` wrote, or one of a project's versions."
        ) from None
