"""Loading the next items in threads, while the device works on this one."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Loaded = TypeVar("Loaded")


def ahead(load: Callable[[Item], Loaded], items: Iterable[Item], depth: int) -> Iterator[Loaded]:
    """`map`, with up to `depth` loads under way or waiting. `Executor.map` has no such bound."""
    if not depth:
        yield from map(load, items)
        return
    with ThreadPoolExecutor(depth) as threads:
        waiting: deque[Future[Loaded]] = deque()
        for item in items:
            due = [waiting.popleft().result()] if len(waiting) == depth else []
            waiting.append(threads.submit(load, item))
            yield from due
        while waiting:
            yield waiting.popleft().result()
