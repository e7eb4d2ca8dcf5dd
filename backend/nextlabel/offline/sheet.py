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
from nextlabel_model.tasks.boxes import Detections
from nextlabel_model.tasks.masks import MaskProposal

SIDE, COLUMNS, LINE, GAP = 320, 6, 18, 8
MOST = 36
_FONT = ImageFont.load_default(13)
_PAPER, _INK = (24, 24, 27), (235, 235, 235)


def thumbnail(
    pixels: Bytes, caption: str, proposal: Any = None, classes: Sequence[str] = ()
) -> Image.Image:
    size = scaled((len(pixels), pixels.shape[1]), SIDE / max(pixels.shape[:2]))
    small, answer = resize(pixels, size).copy(), ""
    if isinstance(proposal, MaskProposal):
        _tint(small, proposal.mask)
    elif isinstance(proposal, Detections):
        boxes = (proposal.xyxy * SIDE / max(pixels.shape[:2])).round().astype(int)
        for (left, top, right, bottom), channel in zip(boxes, proposal.channel, strict=True):
            cv2.rectangle(small, (left, top), (right, bottom), _colour(channel), 2)
    elif proposal is not None:
        chosen = np.flatnonzero(proposal).tolist()
        answer = ", ".join(f"{classes[at]} {proposal[at]:.2f}" for at in chosen)
    cell = Image.new("RGB", (SIDE, size[0] + LINE * (1 + bool(answer))), _PAPER)
    cell.paste(Image.fromarray(small))
    for line, text in enumerate(filter(None, [answer, caption])):
        _write(cell, (0, size[0] + LINE * line + 2), text, _INK)
    return cell


def save_sheet(
    path: Path, title: str, cells: Sequence[Image.Image], legend: Sequence[str] = ()
) -> None:
    width, step = COLUMNS * (SIDE + GAP) + GAP, max((c.height for c in cells), default=0) + GAP
    per_line = width // 160
    top = GAP + LINE * (2 - (-len(legend) // per_line))
    sheet = Image.new("RGB", (width, top - (-len(cells) // COLUMNS) * step), _PAPER)
    _write(sheet, (GAP, GAP), title, _INK)
    for at, name in enumerate(legend):
        line, place = divmod(at, per_line)
        _write(sheet, (GAP + 160 * place, GAP + LINE * (line + 1)), name[:22], _colour(at + 1))
    for at, cell in enumerate(cells):
        sheet.paste(cell, (GAP + at % COLUMNS * (SIDE + GAP), top + at // COLUMNS * step))
    sheet.save(path, "JPEG", quality=90, subsampling=0)


def _tint(small: Bytes, mask: Bytes) -> None:
    for channel in (np.flatnonzero(Image.fromarray(mask).histogram()[1:]) + 1).tolist():
        # Any share of a pixel shows, or a crack would vanish from a thumbnail.
        inside = resize((mask == channel) * np.uint8(255), (len(small), small.shape[1])) > 8
        small[inside] = small[inside] * 0.45 + np.multiply(_colour(channel), 0.55)


def _colour(channel: int) -> tuple[int, ...]:
    parts = colorsys.hsv_to_rgb((channel - 1) * 0.618 % 1, 0.85 - 0.25 * (channel // 6 % 2), 1)
    return tuple(round(255 * part) for part in parts)


def _write(image: Image.Image, at: tuple[int, int], text: str, colour: tuple[int, ...]) -> None:
    # Pillow's own font has only ASCII. Other letters lose their accents, or show as code points.
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    printable = ascii("".join(letters))[1:-1]
    ImageDraw.Draw(image).text(at, printable, colour, _FONT)
