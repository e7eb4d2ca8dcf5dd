"""The outcome of one check."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from nextlabel.errors import NextlabelError
from nextlabel.labelstudio.config import Config
from nextlabel_model.errors import LearningError


class Finding(NamedTuple):
    check: str
    state: Literal["ok", "note", "failed", "skipped"]
    text: str


class Note(Exception):
    """The loop works, but not as well as it could."""


def attempt(check: str, run: Callable[[], str]) -> Finding:
    """A check returns what it saw, or raises an error that gives the fix."""
    try:
        return Finding(check, "ok", run())
    except Note as note:
        return Finding(check, "note", str(note))
    except (NextlabelError, LearningError) as error:
        return Finding(check, "failed", str(error))


def describe_config(config: Config) -> str:
    task = config.control.task
    text = f"Serves {', '.join(config.served)} as {task.name}: {', '.join(task.classes)}."
    if config.unserved:
        raise Note(f"{text} No proposals for {'; '.join(config.unserved)}.")
    return text
