"""Progress bars, on standard error."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress, TaskID

Item = TypeVar("Item")


@contextmanager
def bar(doing: str, total: float) -> Iterator[tuple[Progress, TaskID]]:
    with Progress(console=Console(stderr=True), refresh_per_second=2) as progress:
        task = progress.add_task(doing, total=total)
        yield progress, task
        progress.update(task, completed=total)


def track(items: Sequence[Item], doing: str) -> Iterable[Item]:
    with bar(doing, len(items)) as (progress, task):
        for item in items:
            yield item
            progress.advance(task)


@contextmanager
def fraction(doing: str) -> Iterator[Callable[[float], None]]:
    """For work that reports how far it is, from 0 to 1."""
    with bar(doing, 1) as (progress, task):
        yield lambda done: progress.update(task, completed=done)
