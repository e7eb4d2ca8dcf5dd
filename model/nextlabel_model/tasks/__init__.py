"""Kinds of task. To add one, write its module and put it in `TASKS`."""

from collections.abc import Callable, Mapping
from typing import Any

from nextlabel_model.tasks.boxes import Boxes
from nextlabel_model.tasks.classes import Classes
from nextlabel_model.tasks.masks import Masks
from nextlabel_model.tasks.task import Located, Task

TASKS: dict[str, Callable[[Mapping[str, Any]], Task]] = {
    kind.name: kind.restore for kind in (Masks, Boxes, Classes)
}

__all__ = ["TASKS", "Located", "Task"]
