"""Between the editor's shapes, in percent of the image, and pixels."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from nextlabel.errors import LabelError
from nextlabel.labelstudio.projects import Json
from nextlabel.labelstudio.rle import rle_to_mask
from nextlabel_model.frames import MAX_PIXELS, Size
from nextlabel_model.tasks.regions import Region, polygon_to_region

Points = NDArray[np.float64]
"""(n, 2), as x and y in pixels."""

FARTHEST = 1000  # percent: the editor lets a shape hang over the edge, but not by this much


@dataclass(frozen=True)
class Shape:
    """One region of an annotation. It is decoded only when asked, and nothing is kept.

    `image_rotation` says how the view was turned; the editor stores places in the unturned image.
    """

    entry: Json
    size: Size

    @property
    def kind(self) -> str:
        marks = {"rle": "brush", "points": "polygon", "radiusX": "ellipse", "height": "rectangle"}
        for mark, kind in (marks | {"x": "keypoint"}).items():
            if mark in self.entry.get("value", {}):
                return kind
        raise LabelError(
            f"A region is drawn as {self.entry.get('type')!s:.30}, which is not read. Redraw it "
            "as a box, a polygon or with the brush."
        )

    def points(self) -> Points:
        """Its corners. Not for a brush region."""
        if self._drawn_on() == self.size[::-1] != self.size:
            raise self._other_image()
        try:
            return self._points(self.entry["value"], np.array(self.size[::-1]) / 100)
        except (KeyError, OverflowError, TypeError, ValueError):
            raise LabelError(
                f"A {self.kind} region's place is missing, or not in percent of the image. Draw "
                "it again."
            ) from None

    def region(self) -> Region:
        if self.kind != "brush":
            return polygon_to_region(self.points(), self.size)
        height, width = self._drawn_on()
        if not (
            isinstance(height, int)
            and isinstance(width, int)
            and height > 0
            and 0 < height * width <= MAX_PIXELS
            and abs(height * self.size[1] / (width * self.size[0]) - 1) < 0.02
        ):
            raise self._other_image()
        mask: NDArray[Any] = rle_to_mask(self.entry["value"]["rle"], (height, width)).view(np.uint8)
        if mask.shape != self.size:
            mask = cv2.resize(mask, self.size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        left, top, width, height = cv2.boundingRect(mask)
        window = slice(top, top + height), slice(left, left + width)
        return Region(window, mask[window].view(np.bool_))

    def xyxy(self) -> list[float]:
        """The upright box around it."""
        if self.kind == "brush":
            rows, columns = self.region().window
            return [columns.start, rows.start, columns.stop, rows.stop]
        return [*self.points().min(0), *self.points().max(0)]

    def _points(self, value: Json, pixels: Points) -> Points:
        if self.kind == "polygon":
            return _percentages(value["points"]) * pixels
        origin: Points = _percentages([[value["x"], value["y"]]]) * pixels
        if self.kind == "keypoint":
            return origin
        if self.kind == "ellipse":
            turns = np.linspace(0, 2 * np.pi, 64, endpoint=False)
            unit, sides = np.stack([np.cos(turns), np.sin(turns)], 1), ("radiusX", "radiusY")
        else:
            unit, sides = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]), ("width", "height")
        # Clockwise about the box's own corner or the ellipse's centre, and in pixels.
        angle = np.radians(_percentages([[value.get("rotation") or 0, 0]])[0, 0])
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        points: Points = unit * _percentages([[value[side] for side in sides]]) * pixels @ turn
        return origin + points

    def _drawn_on(self) -> tuple[Any, Any]:
        get = self.entry.get
        return get("original_height", self.size[0]), get("original_width", self.size[1])

    def _other_image(self) -> LabelError:
        height, width = self._drawn_on()
        return LabelError(
            f"A region was drawn on {width!s:.20} x {height!s:.20} pixels, but the image has "
            f"{self.size[1]} x {self.size[0]}. Label the task again."
        )


def in_percent(points: NDArray[Any], size: Size) -> Points:
    """Label Studio drops an imported prediction that reaches beyond 0 or 100."""
    percent: Points = (points.astype(np.float64) * 100 / size[::-1]).clip(0, 100).round(5)
    return percent


def _percentages(pairs: object) -> Points:
    numbers = np.array(pairs, np.float64)
    if numbers.ndim != 2 or numbers.shape[1] != 2 or not (np.abs(numbers) <= FARTHEST).all():
        raise ValueError
    return numbers
