"""Loading what needs torch: the device, the feature cache and a project's versions."""

import threading
from functools import cache
from pathlib import Path

from cachetools import LRUCache
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from nextlabel.errors import NextlabelError
from nextlabel.project import Project
from nextlabel.settings import Settings, Tuning
from nextlabel_model.device import Device, choose_device
from nextlabel_model.files import write_whole
from nextlabel_model.learners.features import BACKBONE, Features, Projection
from nextlabel_model.learners.finetuned import ON_GPU, Recipe
from nextlabel_model.learners.learner import Learner
from nextlabel_model.learners.pretrained import full_name
from nextlabel_model.learners.registry import restore

LOADED_PER_PROJECT = 3  # the one that serves, and two that are compared
_learners: LRUCache[tuple[Path, str], Learner] = LRUCache(8)
_loading = threading.Lock()


def features(settings: Settings) -> Features:
    device = _device(settings.device, settings.half_precision)
    return Features(settings.data_dir / "features", device, settings.weights_dir)


def training_recipe(settings: Settings, tuning: Tuning) -> Recipe:
    return Recipe.choose(
        features(settings).device,
        architecture=tuning.architecture,
        encoder=tuning.encoder,
        steps=tuning.train_steps,
        minutes=tuning.train_minutes,
    )


def load_version(project: Project, name: str) -> Learner:
    """Versions never change, so each is loaded once."""
    with _loading:
        if (key := (project.directory, name)) not in _learners:
            own = [known for known in _learners if known[0] == project.directory]
            for oldest in own[: 1 - LOADED_PER_PROJECT]:
                del _learners[oldest]
            manifest, weights = project.versions.manifest(name), project.versions.weights(name)
            _learners[key] = restore(manifest, weights, features(project.settings))
        return _learners[key]


def encoders_in_use(settings: Settings) -> list[str]:
    """The timm names of all the pretrained networks that these settings need, on any device."""
    chosen = [tuning.encoder for tuning in (settings, *settings.project.values())]
    usual = [] if settings.encoder else [Recipe().encoder, ON_GPU.encoder]
    return sorted({full_name(name) for name in (BACKBONE, *usual, *chosen) if name})


def read_projection(folder: Path) -> Projection | None:
    try:
        return Projection.restore(load_file(folder / "projection.safetensors"))
    except (FileNotFoundError, SafetensorError):  # one that is cut short is fitted again
        return None


def write_projection(folder: Path, projection: Projection) -> None:
    write_whole(folder / "projection.safetensors", save(projection.weights()))


@cache
def _device(name: str, half: bool) -> Device:
    try:
        return choose_device(name, half=half)
    except ValueError as error:
        raise NextlabelError(str(error)) from None
