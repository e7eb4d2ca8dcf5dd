"""What the offline commands share: settings, and folders of images."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import torch

from nextlabel.settings import Settings, load_settings
from nextlabel_model.datasets.images import list_images
from nextlabel_model.errors import ImageError

log = logging.getLogger(__name__)

Place = str | PathLike[str]


def offline_settings() -> Settings:
    """The service's settings, with their limit on threads put in force."""
    settings = load_settings()
    if settings.threads:
        torch.set_num_threads(settings.threads)
    return settings


def find_images(place: Place) -> dict[str, Path]:
    """By name: one file, those below a folder, or those of a dataset folder."""
    path = Path(place).expanduser()
    if path.is_file():
        return {path.name: path}
    folder = path / "images" if (path / "images").is_dir() else path
    return {name: folder / name for name in list_images(folder)}


@contextmanager
def skipping(name: str, skipped: dict[str, str] | None = None) -> Iterator[None]:
    """One bad file must not cost the work on all the others."""
    try:
        yield
    except ImageError as error:
        if skipped is not None:
            skipped[name] = str(error)
        log.warning("Skipped %s", error)
