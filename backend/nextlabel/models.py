"""Loading what needs torch: the device, the feature cache and a project's versions."""

import threading
from functools import cache
from pathlib import Path

from cachetools import LRUCache
from safetensors.numpy import load_file, save

from nextlabel.errors import NextlabelError
from nextlabel.project import Project
from nextlabel.settings import Settings
from nextlabel_model.device import choose_device
from nextlabel_model.files import write_whole
from nextlabel_model.learners import Learner, restore
from nextlabel_model.learners.features import Features, Projection

_learners: LRUCache[tuple[Path, str], Learner] = LRUCache(8)
_loading = threading.Lock()


def features(settings: Settings) -> Features:
    return _features(settings.data_dir / "features", settings.device, settings.half_precision)


def load_version(project: Project, name: str) -> Learner:
    """Versions never change, so each is loaded once."""
    with _loading:
        if (key := (project.directory, name)) not in _learners:
            manifest, weights = project.versions.manifest(name), project.versions.weights(name)
            _learners[key] = restore(manifest, weights, features(project.settings))
        return _learners[key]


def load_projection(project: Project) -> Projection | None:
    path = project.directory / "projection.safetensors"
    return Projection.restore(load_file(path)) if path.exists() else None


def save_projection(project: Project, projection: Projection) -> None:
    write_whole(project.directory / "projection.safetensors", save(projection.weights()))


@cache
def _features(directory: Path, device: str, half: bool) -> Features:
    try:
        return Features(directory, choose_device(device, half=half))
    except ValueError as error:
        raise NextlabelError(str(error)) from None
