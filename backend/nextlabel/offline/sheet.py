"""A contact sheet: many results at a glance."""

import colorsys
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from nextlabel_model.frames import Bytes
from nextlabel_model.resampling import resize, scaled
from nextlabel_model.tasks import Located, Task
from nextlabel_model.tasks.boxes import Detections
from nextlabel_model.tasks.masks import MaskProposal

SIDE, COLUMNS, LINE, GAP = 320, 6, 18, 8
MOST = 36
_FONT = ImageFont.load_default(13)
_PAPER, _INK = (24, 24, 27), (235, 235, 235)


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


def cell(pixels: Bytes, caption: str, proposal: Any, classes: Sequence[str]) -> Image.Image:
    small, answer = thumbnail(pixels, proposal, classes)
    captioned = Image.new("RGB", (SIDE, small.height + LINE * (1 + bool(answer))), _PAPER)
    captioned.paste(small)
    for line, text in enumerate(filter(None, [answer, caption])):
        _write(captioned, (0, small.height + LINE * line + 2), text, _INK)
    return captioned


def save_sheet(path: Path, title: str, cells: Sequence[Image.Image], task: Task | None) -> None:
    """With a legend of the task's classes, if they are drawn."""
    legend = task.classes if isinstance(task, Located) else ()
    width, step = COLUMNS * (SIDE + GAP) + GAP, max((c.height for c in cells), default=0) + GAP
    per_line = width // 160
    top = GAP + LINE * (2 - (-len(legend) // per_line))
    sheet = Image.new("RGB", (width, top - (-len(cells) // COLUMNS) * step), _PAPER)
    _write(sheet, (GAP, GAP), title, _INK)
    for at, name in enumerate(legend):
        line, place = divmod(at, per_line)
        _write(sheet, (GAP + 160 * place, GAP + LINE * (line + 1)), name[:22], colour(at + 1))
    for at, image in enumerate(cells):
        sheet.paste(image, (GAP + at % COLUMNS * (SIDE + GAP), top + at // COLUMNS * step))
    sheet.save(path, "JPEG", quality=90, subsampling=0)


def _tint(small: Bytes, mask: Bytes) -> None:
    for channel in (np.flatnonzero(Image.fromarray(mask).histogram()[1:]) + 1).tolist():
        # Any share of a pixel shows, or a crack would vanish from a thumbnail.
        inside = resize((mask == channel) * np.uint8(255), (len(small), small.shape[1])) > 8
        small[inside] = small[inside] * 0.45 + np.multiply(colour(channel), 0.55)


def colour(channel: int) -> tuple[int, ...]:
    parts = colorsys.hsv_to_rgb((channel - 1) * 0.618 % 1, 0.85 - 0.25 * (channel // 6 % 2), 1)
    return tuple(round(255 * part) for part in parts)


def _write(image: Image.Image, at: tuple[int, int], text: str, colour: tuple[int, ...]) -> None:
    # Pillow's own font has only ASCII. Other letters lose their accents, or show as code points.
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    printable = ascii("".join(letters))[1:-1]
    ImageDraw.Draw(image).text(at, printable, colour, _FONT)
