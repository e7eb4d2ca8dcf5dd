"""An active-learning backend for Label Studio. These functions work without one."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nextlabel.offline import Model, load, rank, simulate, train

__all__ = ["Model", "load", "rank", "simulate", "train"]


def __getattr__(name: str) -> Any:
    """On first use, since they import torch."""
    if name not in __all__:
        raise AttributeError(f"module 'nextlabel' has no attribute {name!r}")
    return getattr(import_module("nextlabel.offline"), name)
