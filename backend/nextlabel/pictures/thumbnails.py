"""An image made small, with a label, a proposal or the model's doubts drawn on it."""

import colorsys
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from PIL import Image

from nextlabel_model.frames import Bytes
from nextlabel_model.resampling import resize, scaled
from nextlabel_model.tasks.boxes import Detections
from nextlabel_model.tasks.masks import MaskProposal

SIDE = 320
_AMBER = np.array([255, 176, 0])


def thumbnail(
    pixels: Bytes, proposal: Any, classes: Sequence[str], side: int = SIDE
) -> tuple[Image.Image, str]:
    """The image with what is drawn on it, and the choices that are made of it."""
    zoom = side / max(pixels.shape[:2])
    small, answer = resize(pixels, scaled((len(pixels), pixels.shape[1]), zoom)).copy(), ""
    if isinstance(proposal, MaskProposal):
        _tint(small, proposal.mask)
    elif isinstance(proposal, Detections):
        boxes = (proposal.xyxy * zoom).round().astype(int)
        for (left, top, right, bottom), channel in zip(boxes, proposal.channel, strict=True):
            cv2.rectangle(small, (left, top), (right, bottom), colour(channel), 2)
    elif proposal is not None:
        chosen = np.flatnonzero(proposal).tolist()
        answer = ", ".join(f"{classes[at]} {proposal[at]:.2f}" for at in chosen)
    return Image.fromarray(small), answer


def _tint(small: Bytes, mask: Bytes) -> None:
    for channel in (np.flatnonzero(Image.fromarray(mask).histogram()[1:]) + 1).tolist():
        # Any share of a pixel shows, or a crack would vanish from a thumbnail.
        inside = resize((mask == channel) * np.uint8(255), (len(small), small.shape[1])) > 8
        small[inside] = small[inside] * 0.45 + np.multiply(colour(channel), 0.55)


def colour(channel: int) -> tuple[int, ...]:
    parts = colorsys.hsv_to_rgb((channel - 1) * 0.618 % 1, 0.85 - 0.25 * (channel // 6 % 2), 1)
    return tuple(round(255 * part) for part in parts)


def with_doubts(small: Image.Image, cells: Bytes) -> Image.Image:
    """Amber, the more the more doubt."""
    doubt = cv2.resize(cv2.dilate(cells, np.ones((2, 2), np.uint8)), small.size)[..., None] / 255
    share = 0.85 * np.sqrt((doubt - 0.05).clip(0))
    return Image.fromarray((np.asarray(small) * (1 - share) + _AMBER * share).astype(np.uint8))
