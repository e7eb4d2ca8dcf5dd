"""Brush and polygon controls, to and from masks."""

from collections.abc import Sequence

import cv2
import numpy as np

from nextlabel.labelstudio.drawing import Drawing, Pen, require_cover
from nextlabel.labelstudio.projects import Json
from nextlabel.labelstudio.rle import mask_to_rle
from nextlabel.labelstudio.shapes import Shape, in_percent
from nextlabel_model.frames import Bytes, Size
from nextlabel_model.tasks.boxes import Detections
from nextlabel_model.tasks.masks import IGNORE, MaskProposal, Masks
from nextlabel_model.tasks.regions import GAP, Region, confidence, find_objects, polygons_of

MAX_POLYGONS = 200
MAX_BRUSH_REGIONS = 40  # each costs the editor a canvas as large as the image


class Outlines(Drawing):
    tools = ("brush", "polygon")

    @property
    def task(self) -> Masks:
        return Masks(self.classes)

    def read(self, results: list[Json], size: Size) -> Bytes:
        """Shapes have no holes, so the smaller lies on top. Brush strokes lie on those."""
        truth, shapes = np.zeros(size, np.uint8), list(self.shapes(results, size))
        shapes.sort(key=lambda shape: -_area(shape[1]))
        finer = [pair for pair in shapes if pair[1].kind not in ("rectangle", "keypoint")]
        boxed = any(shape.kind == "rectangle" for _, shape in shapes)
        outlined = Detections.of([(s.xyxy(), channel) for channel, s in finer if boxed], size)
        for channel, shape in shapes:
            # A box around an outlined object is its prompt. Any other is all that we know of one.
            prompt = shape.kind == "rectangle" and _encloses(shape, outlined, channel)
            if not prompt and shape.kind != "keypoint":
                window, inside = shape.region()
                truth[window][inside] = channel or IGNORE
        for channel, shape in shapes:
            if shape.kind == "keypoint":
                require_cover(channel, _holds(truth, channel, shape.region()), shape)
        return truth

    def write(self, proposal: MaskProposal, classes: Sequence[str]) -> list[Json]:
        pens, present = self.pens_for(classes), Masks(tuple(classes)).present(proposal.mask)
        rims = [
            rim
            for channel in sorted(present & pens.keys())
            for rim in find_objects(proposal, channel, GAP * (pens[channel].tool == "brush"))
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
        if pen.tool == "polygon":
            return [
                entry
                for part, points in polygons_of(region, proposal.mask)
                for entry in self.entries(
                    pen,
                    {"points": in_percent(points, size).tolist(), "closed": True},
                    confidence(proposal, part),
                    size,
                )
            ]
        rle = mask_to_rle(region.inside, size, (region.window[0].start, region.window[1].start))
        return self.entries(pen, {"format": "rle", "rle": rle}, confidence(proposal, region), size)


def _area(shape: Shape) -> float:
    return 0 if shape.kind == "brush" else cv2.contourArea(shape.points().astype(np.float32))


def _encloses(box: Shape, outlined: Detections, channel: int) -> bool:
    """Whether most of some outlined object of that channel lies in the box."""
    own, xyxy = outlined[outlined.channel == channel], box.xyxy()
    shared = np.minimum(own.xyxy[:, 2:], xyxy[2:]) - np.maximum(own.xyxy[:, :2], xyxy[:2])
    return bool((shared.clip(0).prod(1) > 0.6 * own.sides.prod(1)).any())


def _holds(truth: Bytes, channel: int, region: Region) -> bool:
    return bool((truth[region.window][region.inside] == (channel or IGNORE)).any())
