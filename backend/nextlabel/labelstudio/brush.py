"""The BrushLabels control, to and from masks."""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from nextlabel.errors import LabelError
from nextlabel.labelstudio.control import Tag
from nextlabel.labelstudio.projects import Json, checked_results
from nextlabel.labelstudio.rle import mask_to_rle, rle_to_mask
from nextlabel_model.frames import MAX_PIXELS, Bytes, Size
from nextlabel_model.tasks.masks import IGNORE, MaskProposal, Masks


@dataclass(frozen=True)
class Brush:
    tag: Tag

    @property
    def task(self) -> Masks:
        return Masks(self.tag.labels)

    def read(self, results: list[Json], size: Size) -> Bytes:
        truth = np.zeros(size, np.uint8)
        for entry in checked_results(results):
            ours = entry.get("from_name") == self.tag.name
            if not ours and entry.get("to_name") != self.tag.image:
                continue
            kind, value = str(entry.get("type")), entry.get("value", {})
            index = self._class_of(value.get(kind)) if kind.endswith("labels") else None
            if (ours or index) and "rle" in value:
                # What bears a label that the config lacks is neither a class nor background.
                truth[_region(entry, size)] = index or IGNORE
            elif ours or index:
                raise LabelError(
                    f"A region is drawn as {kind}, and only brush regions are read. Redraw it "
                    "with the brush."
                )
        return truth

    def write(self, proposal: MaskProposal, classes: tuple[str, ...]) -> list[Json]:
        height, width = proposal.mask.shape
        entries = []
        for index, confidence in proposal.confidence.items():
            if (label := classes[index - 1]) in self.tag.labels:
                rle = mask_to_rle(proposal.mask == index)
                entries.append(
                    {
                        "id": hashlib.sha256(bytes(rle)).hexdigest()[:10],
                        "from_name": self.tag.name,
                        "to_name": self.tag.image,
                        "type": "brushlabels",
                        "original_width": width,
                        "original_height": height,
                        "image_rotation": 0,
                        "score": round(confidence, 3),
                        "value": {"format": "rle", "rle": rle, "brushlabels": [label]},
                    }
                )
        return entries

    def _class_of(self, names: object) -> int | None:
        for spell in (str, str.casefold):
            labels = [spell(label) for label in self.tag.labels]
            for name in names if isinstance(names, list) else [names]:
                if spell(str(name)) in labels:
                    return labels.index(spell(str(name))) + 1
        return None


def _region(entry: Json, size: Size) -> NDArray[np.bool_]:
    height, width = entry.get("original_height", size[0]), entry.get("original_width", size[1])
    if not (
        isinstance(height, int)
        and isinstance(width, int)
        and height > 0
        and 0 < height * width <= MAX_PIXELS
        and abs(height * size[1] / (width * size[0]) - 1) < 0.02
    ):
        raise LabelError(
            f"A region was drawn on {width!s:.20} x {height!s:.20} pixels, but the image has "
            f"{size[1]} x {size[0]}. Label the task again."
        )
    mask = rle_to_mask(entry["value"]["rle"], (height, width))
    if mask.shape == size:
        return mask
    return np.asarray(Image.fromarray(mask).resize(size[::-1], Image.Resampling.NEAREST))
