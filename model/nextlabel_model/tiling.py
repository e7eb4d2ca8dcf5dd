"""Cutting an image of any size into tiles, for a network to see one at a time."""

from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

from nextlabel_model.frames import Size

Window = tuple[slice, slice]
"""Rows and columns."""


class Tile(NamedTuple):
    own: Window
    """What the tile answers for."""
    seen: Window
    """That, with a margin of its neighbours."""

    @property
    def own_in_seen(self) -> Window:
        rows, columns = (
            slice(own.start - seen.start, own.stop - seen.start)
            for own, seen in zip(self.own, self.seen, strict=True)
        )
        return rows, columns


def cut_tiles(size: Size, side: int, margin: int) -> Iterator[Tile]:
    for own in product(_spans(size[0], side), _spans(size[1], side)):
        rows, columns = (
            slice(max(span.start - margin, 0), min(span.stop + margin, length))
            for span, length in zip(own, size, strict=True)
        )
        yield Tile(own, (rows, columns))


def _spans(length: int, side: int) -> Iterator[slice]:
    count = -(-length // side)
    edges = [length * index // count for index in range(count + 1)]
    return (slice(start, stop) for start, stop in pairwise(edges))
