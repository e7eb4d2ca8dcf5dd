"""A contact sheet: many results at a glance."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from nextlabel.pictures.thumbnails import SIDE, colour, thumbnail
from nextlabel_model.frames import Bytes
from nextlabel_model.tasks import Located, Task

COLUMNS, LINE, GAP = 6, 18, 8
MOST = 36
_FONT = ImageFont.load_default(13)
_PAPER, _INK = (24, 24, 27), (235, 235, 235)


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


def _write(image: Image.Image, at: tuple[int, int], text: str, colour: tuple[int, ...]) -> None:
    # Pillow's own font has only ASCII. Other letters lose their accents, or show as code points.
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    printable = ascii("".join(letters))[1:-1]
    ImageDraw.Draw(image).text(at, printable, colour, _FONT)
