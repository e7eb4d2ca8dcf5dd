"""A scan too tall to label at once, and its strips."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageSequence

from nextlabel_model.errors import ImageError
from nextlabel_model.frames import Bytes, Frame, Size, opened_image, upright_pixels
from nextlabel_model.tiling import Tile, cut_tiles

MAX_PIXELS, MAX_PAGES = 400_000_000, 1000
OVERLAP, SHORTEST, TALLEST = 32, 256, 1024  # rows


@dataclass(frozen=True)
class Scan:
    """A file's pages, one below the other."""

    key: str
    pixels: Bytes
    """(height, width) where it has no colour, which takes a third of the memory."""

    @classmethod
    def open(cls, path: Path) -> "Scan":
        try:
            data, pages, room = path.read_bytes(), [], MAX_PIXELS
            with _no_limit_of_pillows(), opened_image(data, MAX_PIXELS) as image:
                every = ImageSequence.Iterator(image) if image.format == "TIFF" else [image]
                for at, page in enumerate(islice(every, MAX_PAGES + 1)):
                    if (room := room - page.width * page.height) < 0 or at == MAX_PAGES:
                        raise Image.DecompressionBombError
                    if not (at and _is_thumbnail(page)):
                        pages.append(upright_pixels(page, keep_grey=True))
        except OSError as error:
            raise ImageError(f"{path} cannot be read: {error.strerror}.") from None
        except ImageError as error:
            raise ImageError(f"{path}: {error}") from None
        return cls(hashlib.sha256(data).hexdigest(), _stacked(path, pages))

    @property
    def size(self) -> Size:
        return len(self.pixels), self.pixels.shape[1]

    @property
    def grey(self) -> Bytes:
        if self.pixels.ndim == 2:
            return self.pixels
        return np.asarray(cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY), np.uint8)

    def strips(self, rows: int | None = None) -> list[Tile]:
        """By default about as tall as the scan is wide. Each sees a little of its neighbours."""
        rows = rows or min(max(self.size[1], SHORTEST), TALLEST)
        whole = slice(0, self.size[1])
        tiles = cut_tiles((self.size[0], 1), rows, OVERLAP)
        return [Tile((tile.own[0], whole), (tile.seen[0], whole)) for tile in tiles]

    def frame(self, strip: Tile) -> Frame:
        own = self.pixels[strip.seen]
        key = hashlib.sha256(f"{self.key} {strip.seen}".encode()).hexdigest()
        return Frame(key, strip.seen_size, lambda: np.dstack([own] * 3) if own.ndim == 2 else own)


def _is_thumbnail(page: Image.Image) -> bool:
    """TIFF's NewSubfileType marks a smaller copy of another page."""
    return bool(page.getexif().get(254, 0) & 1)


def _stacked(path: Path, pages: list[Bytes]) -> Bytes:
    if len(pages) == 1:
        return pages[0]
    size = sum(map(len, pages)), max(page.shape[1] for page in pages)
    if size[0] * size[1] > MAX_PIXELS:
        raise ImageError(
            f"{path}: its pages come to over {MAX_PIXELS:,} pixels. Cut it into parts."
        )
    whole, top = (
        np.full((*size, max(3 if page.ndim == 3 else 1 for page in pages)), 255, np.uint8),
        0,
    )
    for page in pages:
        whole[top : top + len(page), : page.shape[1]] = np.atleast_3d(page)
        top += len(page)
    return whole if whole.shape[2] == 3 else whole[..., 0]


@contextmanager
def _no_limit_of_pillows() -> Iterator[None]:
    """It is one for the whole process, so only commands open scans."""
    usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        yield
    finally:
        Image.MAX_IMAGE_PIXELS = usual
