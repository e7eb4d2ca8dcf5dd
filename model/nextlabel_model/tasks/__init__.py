"""Kinds of task. To add one, write its module and put it in `TASKS`."""

from collections.abc import Callable

from nextlabel_model.tasks.masks import Masks
from nextlabel_model.tasks.task import Task

TASKS: dict[str, Callable[[tuple[str, ...]], Task]] = {"masks": Masks}

__all__ = ["TASKS", "Task"]
