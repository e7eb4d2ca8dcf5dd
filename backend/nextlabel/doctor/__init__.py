"""Checking a set-up, and saying how to mend it."""

from collections.abc import Iterator
from pathlib import Path

from nextlabel.doctor.findings import Finding, attempt, describe_config
from nextlabel.doctor.machine import check_machine
from nextlabel.doctor.studio import check_studio
from nextlabel.labelstudio.config import parse_config
from nextlabel.settings import Settings
from nextlabel_model.datasets.text import read_text


def examine_config(path: Path) -> Finding:
    return attempt("config", lambda: describe_config(parse_config(read_text(path))))


def examine(settings: Settings, project: int | None) -> Iterator[Finding]:
    """Of that project, or else of every connected one."""
    yield from check_studio(settings, project)
    yield from check_machine(settings, project)
