"""Cutting an image of any size into tiles, for a network to see one at a time."""

import math
from collections.abc import Iterable, Iterator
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
    def seen_size(self) -> Size:
        rows, columns = self.seen
        return rows.stop - rows.start, columns.stop - columns.start

    def scaled(self, zoom: Iterable[float]) -> "Tile":
        """Its place on the image resized by a factor for each axis. It keeps at least one pixel."""
        own, seen = list[slice](), list[slice]()
        for inner, outer, factor in zip(self.own, self.seen, zoom, strict=True):
            for span, spans in ((inner, own), (outer, seen)):
                spans.append(slice(int(span.start * factor), math.ceil(span.stop * factor - 1e-6)))
        return Tile((own[0], own[1]), (seen[0], seen[1]))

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
