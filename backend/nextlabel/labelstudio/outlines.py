"""Brush and polygon controls, to and from masks."""

from collections.abc import Sequence

import cv2
import numpy as np

from nextlabel.labelstudio.drawing import Drawing, Pen, require_cover
from nextlabel.labelstudio.projects import Json
from nextlabel.labelstudio.rle import mask_to_rle
from nextlabel.labelstudio.shapes import Shape, in_percent
from nextlabel_model.frames import Bytes, Size
from nextlabel_model.tasks.masks import IGNORE, MaskProposal, Masks
from nextlabel_model.tasks.regions import Region, confidence, find_objects, region_to_polygon

MAX_POLYGONS = 200
MAX_BRUSH_REGIONS = 40  # each costs the editor a canvas as large as the image
BRUSH_GAP = 6


class Outlines(Drawing):
    tools = ("brush", "polygon")

    @property
    def task(self) -> Masks:
        return Masks(self.classes)

    def read(self, results: list[Json], size: Size) -> Bytes:
        """Polygons have no holes, so the smaller lies on top. Brush strokes lie on those."""
        truth, shapes = np.zeros(size, np.uint8), list(self.shapes(results, size))
        shapes.sort(key=lambda shape: -_area(shape[1]))
        for channel, shape in shapes:
            if shape.kind not in ("rectangle", "keypoint"):
                _paint(truth, channel, shape.region())
        # A box around an outlined object is its prompt. Any other is all that we know of one.
        boxes = [
            (channel, shape)
            for channel, shape in shapes
            if shape.kind == "rectangle" and not _holds(truth, channel, shape.region())
        ]
        for channel, shape in reversed(boxes):
            window, inside = shape.region()
            _paint(truth, channel, Region(window, inside & (truth[window] == 0)))
        for channel, shape in shapes:
            if shape.kind == "keypoint":
                require_cover(channel, _holds(truth, channel, shape.region()), shape)
        return truth

    def write(self, proposal: MaskProposal, classes: Sequence[str]) -> list[Json]:
        pens, present = self.pens_for(classes), Masks(tuple(classes)).present(proposal.mask)
        rims = [
            rim
            for channel in sorted(present & pens.keys())
            for rim in find_objects(proposal, channel, BRUSH_GAP * (pens[channel].tool == "brush"))
        ]
        rims.sort(key=lambda rim: -rim.area)
        polygons = [rim for rim in rims if pens[rim.channel].tool == "polygon"]
        strokes = [rim for rim in rims if pens[rim.channel].tool == "brush"]
        entries = []
        for rim in polygons[:MAX_POLYGONS] + strokes[:MAX_BRUSH_REGIONS]:
            entries += self._write(pens[rim.channel], proposal, rim.region(proposal))
        crumbs = strokes[MAX_BRUSH_REGIONS:]
        for channel in sorted({rim.channel for rim in crumbs}):
            rest = np.zeros(proposal.mask.shape, np.bool_)
            for window, inside in (r.region(proposal) for r in crumbs if r.channel == channel):
                rest[window] |= inside
            entries += self._write(pens[channel], proposal, Region((slice(0, None),) * 2, rest))
        return entries

    def _write(self, pen: Pen, proposal: MaskProposal, region: Region) -> list[Json]:
        size = len(proposal.mask), proposal.mask.shape[1]
        if pen.tool == "brush":
            rows, columns = region.window
            rle = mask_to_rle(region.inside, size, (rows.start, columns.start))
            value: Json = {"format": "rle", "rle": rle}
        else:
            value = {"points": in_percent(region_to_polygon(region), size).tolist(), "closed": True}
        return self.entries(pen, value, confidence(proposal, region), size)


def _area(shape: Shape) -> float:
    return 0 if shape.kind == "brush" else cv2.contourArea(shape.points().astype(np.float32))


def _paint(truth: Bytes, channel: int, region: Region) -> None:
    truth[region.window][region.inside] = channel or IGNORE


def _holds(truth: Bytes, channel: int, region: Region) -> bool:
    return bool((truth[region.window][region.inside] == (channel or IGNORE)).any())
