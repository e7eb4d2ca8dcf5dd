"""Finished measurements, kept so that a benchmark resumes."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nextlabel.offline.folders import offline_settings
from nextlabel.settings import Settings
from nextlabel_model.files import write_whole

RESULTS = Path(__file__).parent / "results"


def kept(name: str, measure: Callable[[], dict[str, Any]] | None = None) -> dict[str, Any]:
    """Empty if it has not been measured, and there is no way to."""
    path = RESULTS / f"{name}.json"
    if measure and not path.exists():
        write_whole(path, json.dumps(measure()).encode())
    return dict(json.loads(path.read_bytes())) if path.exists() else {}


def settings_in(name: str) -> Settings:
    """With a data directory among the results, so that features are kept too."""
    return offline_settings().model_copy(update={"data_dir": RESULTS / name})
