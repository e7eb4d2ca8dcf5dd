"""Rectangle controls, to and from boxes."""

from collections.abc import Sequence

import numpy as np

from nextlabel.labelstudio.drawing import Drawing, require_cover
from nextlabel.labelstudio.projects import Json
from nextlabel.labelstudio.shapes import in_percent
from nextlabel_model.frames import Size
from nextlabel_model.tasks.boxes import Boxes, Detections, box_iou


class Rectangles(Drawing):
    tools = ("rectangle",)

    @property
    def task(self) -> Boxes:
        return Boxes(self.classes)

    def read(self, results: list[Json], size: Size) -> Detections:
        """Any shape, a rotated box too, counts as the upright box around it."""
        shapes = list(self.shapes(results, size))
        boxes = [(shape.xyxy(), channel) for channel, shape in shapes if shape.kind == "rectangle"]
        drawn = Detections.of(boxes, size)
        for channel, shape in shapes:
            if shape.kind not in ("rectangle", "keypoint"):
                # An object may be both boxed and outlined.
                xyxy, same = shape.xyxy(), drawn.xyxy[drawn.channel == channel]
                if not (box_iou(np.array([xyxy], np.float32), same) > 0.5).any():
                    boxes.append((xyxy, channel))
        truth = Detections.of(boxes, size)
        for channel, point in shapes:
            if point.kind == "keypoint":
                near = (np.abs(truth.centres - point.points()) <= truth.sides / 2).all(1)
                require_cover(channel, channel in truth.channel[near], point)
        return truth

    def write(self, proposal: Detections, classes: Sequence[str]) -> list[Json]:
        pens, entries = self.pens_for(classes), []
        rows = zip(proposal.xyxy, proposal.channel, proposal.confidence.tolist(), strict=True)
        for xyxy, channel, confidence in rows:
            if channel in pens:
                corner, far = in_percent(xyxy.reshape(2, 2), proposal.size)
                (x, y), (width, height) = corner.tolist(), (far - corner).round(5).tolist()
                value = {"x": x, "y": y, "width": width, "height": height, "rotation": 0}
                entries += self.entries(pens[channel], value, confidence, proposal.size)
        return entries
