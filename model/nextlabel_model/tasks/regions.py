"""From a mask to one region per object, and between regions and polygons."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from nextlabel_model.frames import Bytes, Size
from nextlabel_model.tasks.masks import MaskProposal
from nextlabel_model.tiling import Window

SPECK_PIXELS, SURE = 8, 0.9
CRUMB_PIXELS, CRUMB_SHARE, LIKELY = 200, 0.1, 0.6
MAX_POINTS = 40
GAP = 6
FAITHFUL, MAX_CUTS = 0.65, 4  # the IoU of a polygon with its region; halvings to reach that
_SQUARE = np.ones((2, 2), np.uint8)


class Region(NamedTuple):
    window: Window
    inside: NDArray[np.bool_]
    """Of the window."""


class Rim(NamedTuple):
    """Where an object lies. It takes little memory, however large the object is."""

    channel: int
    contour: NDArray[Any]
    area: int

    def region(self, proposal: MaskProposal) -> Region:
        left, top, width, height = cv2.boundingRect(self.contour)
        window = slice(top, top + height), slice(left, left + width)
        within = np.zeros((height, width), np.uint8)
        cv2.fillPoly(within, [self.contour], (1,), offset=(-left, -top))
        return Region(window, within.view(np.bool_) & (proposal.mask[window] == self.channel))


def find_objects(proposal: MaskProposal, channel: int, gap: int) -> Iterator[Rim]:
    """Pieces up to about `gap` pixels apart are one object, as those of a faint crack are.

    Specks are left out, and so are doubtful crumbs beside a far larger object: each would cost
    the annotator two clicks.
    """
    inside = np.equal(proposal.mask, channel).view(np.uint8)
    if gap:
        cv2.dilate(inside, np.ones((gap // 2 * 2 + 1,) * 2, np.uint8), inside)
    contours = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    rims = [Rim(channel, contour, round(cv2.contourArea(contour))) for contour in contours]
    crumb = min(CRUMB_SHARE * max((rim.area for rim in rims), default=0), CRUMB_PIXELS)
    for rim in rims:
        region = rim.region(proposal)
        needed = SURE if region.inside.sum() < SPECK_PIXELS else LIKELY * (rim.area < crumb)
        if confidence(proposal, region) >= needed:
            yield rim


def confidence(proposal: MaskProposal, region: Region) -> float:
    """The mean probability of its pixels."""
    return float(proposal.level[region.window][region.inside].mean()) / 255


def polygons_of(
    region: Region, mask: Bytes, cuts: int = MAX_CUTS
) -> Iterator[tuple[Region, NDArray[np.float64]]]:
    """One polygon if that is faithful. A ring or a long winding crack is cut into parts."""
    points = _outer_edge(region)
    (rows, columns), inside = region
    drawn = np.zeros_like(inside)
    window, covered = polygon_to_region(
        points - [columns.start, rows.start], (len(inside), inside.shape[1])
    )
    drawn[window] = covered
    # Other objects that it covers get polygons of their own, on top.
    extra = drawn & (mask[region.window] == 0)
    if not cuts or (drawn & inside).sum() >= FAITHFUL * (inside | extra).sum():
        yield region, points
        return
    axis = int(inside.shape[1] > len(inside))
    first = np.expand_dims(np.arange(inside.shape[axis]) < inside.shape[axis] // 2, 1 - axis)
    for half in (inside & first, inside & ~first):
        for part in pieces(half, (rows.start, columns.start)):
            if part.inside.sum() >= SPECK_PIXELS:
                yield from polygons_of(part, mask, cuts - 1)


def pieces(inside: NDArray[np.bool_], corner: tuple[int, int] = (0, 0)) -> Iterator[Region]:
    """The connected parts of a window whose top and left are `corner`."""
    count, parts, boxes, _ = cv2.connectedComponentsWithStats(inside.view(np.uint8))
    for index in range(1, count):
        left, top, width, height, _ = boxes[index].tolist()
        own = parts[top : top + height, left : left + width] == index
        top, left = top + corner[0], left + corner[1]
        yield Region((slice(top, top + height), slice(left, left + width)), own)


def _outer_edge(region: Region) -> NDArray[np.float64]:
    """(points, 2), as x and y: its outer edge, as closely as `MAX_POINTS` allow."""
    corners = cv2.dilate(np.pad(region.inside, ((0, 1), (0, 1))).view(np.uint8), _SQUARE)
    edge = max(cv2.findContours(corners, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)
    thickness = 2 * cv2.contourArea(edge) / cv2.arcLength(edge, True)
    tolerance = min(max(0.03 * thickness, 0.9), 0.45 * thickness)
    while len(points := cv2.approxPolyDP(edge, tolerance, True)) > MAX_POINTS:
        tolerance *= 1.2
    if len(points) < 3:
        points = cv2.boxPoints(cv2.minAreaRect(edge))
    start = [region.window[1].start, region.window[0].start]
    return np.add(points.reshape(-1, 2), start, dtype=np.float64)


def polygon_to_region(points: NDArray[np.float64], size: Size) -> Region:
    """The pixels that it covers, and at least one if it touches the image."""
    low = np.floor(points.min(0)).clip(0, size[::-1]).astype(int)
    high = np.ceil(points.max(0) + 1e-6).clip(0, size[::-1]).astype(int)
    corners = np.zeros(high[::-1] - low[::-1] + 1, np.uint8)
    cv2.fillPoly(corners, [(points - low).round().astype(np.int32)], (1,))
    inside = cv2.erode(corners, _SQUARE)[1:, 1:]
    if not inside.any():
        inside = cv2.dilate(corners, _SQUARE)[1:, 1:]
    return Region((slice(low[1], high[1]), slice(low[0], high[0])), inside.astype(np.bool_))
