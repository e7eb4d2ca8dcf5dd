"""Images and their labels, loaded only when their pixels are needed."""

import io
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from nextlabel_model.errors import ImageError

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]
Size = tuple[int, int]
"""Height and width, in that order."""

MAX_PIXELS = 89_000_000  # just under the size at which Pillow warns of a decompression bomb
MAX_BYTES = 512 << 20
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF")
STRIP_PIXELS = 1 << 22
_TURNS: dict[object, Callable[[Bytes], Bytes]] = {
    2: lambda pixels: pixels[:, ::-1],
    3: lambda pixels: pixels[::-1, ::-1],
    4: lambda pixels: pixels[::-1],
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: lambda pixels: np.rot90(pixels, -1),
    7: lambda pixels: pixels[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90,
}
_SIDEWAYS = (5, 6, 7, 8)


@dataclass(frozen=True)
class Frame:
    key: str
    """A digest of the image file: copies share it."""
    size: Size
    pixels: Callable[[], Bytes]
    """Loads the (height, width, 3) image."""


@dataclass(frozen=True)
class Example:
    """A frame with a verified label."""

    frame: Frame
    truth: Callable[[], Any]
    """Loads the label, in the form that its kind of task defines."""
    stamp: str
    """Differs whenever the frame or its label does."""
    present: frozenset[int]
    """The classes in the label, without the background. Empty for a clean image."""
    fold: int
    reserved: bool = False
    """For validation alone: not even the scout's other heads learn from it."""


def image_size(data: bytes) -> Size:
    """What `decode_image` would give, from the header where that tells."""
    with opened_image(data) as image:
        if image.format == "TIFF":  # Pillow turns these itself, as it loads them
            image.load()
        turned = _turn(image) in _SIDEWAYS
        return (image.width, image.height) if turned else (image.height, image.width)


def decode_image(data: bytes) -> Bytes:
    """An image file as (height, width, 3): upright, and on white where it is transparent."""
    with opened_image(data) as image:
        return upright_pixels(image)


def upright_pixels(image: Image.Image, *, keep_grey: bool = False) -> Bytes:
    """With `keep_grey`, as (height, width) if it has no colour."""
    image.load()
    turn, deep = _turn(image), image.mode.startswith(("I", "F"))
    # Deep images are stretched: 12-bit cameras fill only the darkest sixteenth of 16 bits.
    extremes = _extremes(image) if deep else None
    planes = 1 if keep_grey and (deep or image.mode in ("1", "L")) else 3
    pixels = np.empty((image.height, image.width, planes), np.uint8)
    for rows, strip in _strips(image):
        pixels[rows] = _stretched(strip, *extremes) if extremes else _colours(strip)[..., :planes]
    pixels = pixels if planes == 3 else pixels[..., 0]
    return np.ascontiguousarray(_TURNS[turn](pixels)) if turn in _TURNS else pixels


@contextmanager
def opened_image(data: bytes, most: int = MAX_PIXELS) -> Iterator[Image.Image]:
    try:
        with closing(Image.open(io.BytesIO(data), formats=FORMATS)) as image:
            if image.width * image.height > most:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise ImageError(f"The image has more than {most:,} pixels. Cut it into parts.") from None
    except UnidentifiedImageError:
        raise ImageError(
            f"The file is not an image in a known format ({', '.join(FORMATS)}). Replace it."
        ) from None
    except Exception as error:  # on damaged bytes, Pillow's decoders raise errors of every type
        raise ImageError(f"The image is corrupt ({error}). Replace the file.") from None


def _turn(image: Image.Image) -> object:
    if image.format == "WEBP":  # Chromium, and so the editor, shows these as they are stored
        return None
    # Not `exif_transpose`, which rewrites the other tags too and fails on cameras' mistyped ones.
    return image.getexif().get(ExifTags.Base.Orientation)


def _strips(image: Image.Image) -> Iterator[tuple[slice, Image.Image]]:
    """Converted whole, a long scan would be in memory four times over."""
    step = max(STRIP_PIXELS // image.width, 1)
    for top in range(0, image.height, step):
        bottom = min(top + step, image.height)
        yield slice(top, bottom), image.crop((0, top, image.width, bottom))


def _colours(image: Image.Image) -> Bytes:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _extremes(image: Image.Image) -> tuple[float, float]:
    values = map(_finite, (strip for _, strip in _strips(image)))
    lows, highs = zip(*((part.min(), part.max()) for part in values), strict=True)
    return float(min(lows)), float(max(highs))


def _stretched(image: Image.Image, low: float, high: float) -> NDArray[Any]:
    return ((_finite(image) - low) * (255 / max(high - low, 1e-9))).round()[..., None]


def _finite(image: Image.Image) -> Floats:
    return np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
