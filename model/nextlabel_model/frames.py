"""Images and their labels, loaded only when their pixels are needed."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]
Size = tuple[int, int]
"""Height and width, in that order."""

MAX_PIXELS = 89_000_000  # just under the size at which Pillow warns of a decompression bomb
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class ImageError(Exception):
    """One image cannot be used. The others are not affected."""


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


def decode_image(data: bytes) -> Bytes:
    """An image file as (height, width, 3), turned upright by its EXIF tag as browsers do."""
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image = _upright(opened)
            if image.mode.startswith(("I", "F")):
                # Pillow clips deep images to 255 when it converts them.
                grey = np.asarray(image, dtype=np.float32)
                grey = (grey - grey.min()) * (255 / max(float(np.ptp(grey)), 1e-9))
                return np.repeat(grey.round().astype(np.uint8)[..., None], 3, axis=2)
            return np.array(image.convert("RGB"))
    except Image.DecompressionBombError:
        raise ImageError(
            f"The image has more than {MAX_PIXELS:,} pixels. Cut it into parts."
        ) from None
    except UnidentifiedImageError:
        raise ImageError(
            f"The file is not an image in a known format ({', '.join(FORMATS)}). Replace it."
        ) from None
    except Exception as error:  # on damaged bytes, Pillow's decoders raise errors of every type
        raise ImageError(f"The image is corrupt ({error}). Replace the file.") from None


def _upright(image: Image.Image) -> Image.Image:
    # Not `exif_transpose`, which rewrites the other tags too and fails on cameras' mistyped ones.
    image.load()
    turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image if turn is None else image.transpose(turn)
