"""Telling a copy from a frame that only looks like one as a whole."""

from nextlabel_model.frames import Floats

# Sensor noise or recompression mostly moves a patch by less; a dark 12-pixel dot, by 3 or more.
TOLERANCE = 1.5


def near_duplicates(first: Floats, second: Floats) -> bool:
    """Whether two (rows, columns, d) feature grids match even in their most different patch.

    On a fixed camera a split panel differs from a good one in two or three patches, so no mean
    over the image would tell them apart. Features have unit variance.
    """
    # Most pairs differ in the middle row already.
    return first.shape == second.shape and all(
        ((first[rows] - second[rows]) ** 2).mean(-1).max() < TOLERANCE
        for rows in (len(first) // 2, slice(None))
    )
