"""Label Studio's bit-packed run-length code for an RGBA image.

A header gives the number of values (32 bits), their width (5) and four widths for run lengths
(4 each), all widths less one. Each run then has a bit for "one value, repeated", two bits that
choose the length's width, the length less one, and the value or values.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nextlabel.errors import LabelError
from nextlabel_model.frames import Size

LONGEST_RUN = 1 << 16
MAX_NUMBERS = 16_000_000  # a scribble all over 20 megapixels has about a tenth of that
_HEADER_BITS = 53


def mask_to_rle(
    mask: NDArray[np.bool_], size: Size | None = None, corner: tuple[int, int] = (0, 0)
) -> list[int]:
    """With `size`, the mask is only a window of the image, whose top and left are `corner`."""
    height, width = size or mask.shape
    rows, columns = np.nonzero(np.diff(mask, prepend=False, append=False))
    changes, pixels = (rows + corner[0]) * width + columns + corner[1], height * width
    starts = np.union1d(changes[changes < pixels], np.arange(0, pixels, LONGEST_RUN // 4))
    lengths = 4 * np.diff(starts, append=pixels)
    inside = np.searchsorted(changes, starts, "right") % 2
    runs = 0b111 << 24 | (lengths - 1) << 8 | inside * 255
    header = np.array([4 * pixels << 21 | 7 << 16 | 0x237F])
    code: list[int] = np.packbits(np.append(_bits(header, _HEADER_BITS), _bits(runs, 27))).tolist()
    return code


def rle_to_mask(rle: Sequence[int], size: Size) -> NDArray[np.bool_]:
    """The pixels that are at least half opaque: the brush softens its edges."""
    if isinstance(rle, Sequence) and len(rle) > MAX_NUMBERS:
        raise _corrupt(f"it has over {MAX_NUMBERS:,} numbers")
    try:
        data = bytes(list(rle))
    except (TypeError, ValueError):
        raise _corrupt("it is not a list of bytes") from None
    end, data = 8 * len(data), data + bytes(8)

    def read(at: int, bits: int) -> int:
        window = int.from_bytes(data[at >> 3 : (at >> 3) + 8])
        return window >> (64 - (at & 7) - bits) & ((1 << bits) - 1)

    total, widths = read(0, 32), [read(37 + 4 * index, 4) + 1 for index in range(4)]
    if total != 4 * size[0] * size[1] or read(32, 5) != 7:
        raise _corrupt(f"it does not describe {size[1]} x {size[0]} pixels")
    mask = np.zeros(size[0] * size[1], np.bool_)
    at, done = _HEADER_BITS, 0
    while done < total:
        head = read(at, 27)
        width = widths[head >> 24 & 3]
        length = (head >> (24 - width) & ((1 << width) - 1)) + 1
        first, at = at + 3 + width, at + 3 + width + (8 if head >> 26 else 8 * length)
        if at > end:
            raise _corrupt("it is cut short")
        # Pixel p's alpha is value 4p + 3.
        pixels = range(done // 4, min(done + length, total) // 4)
        if not head >> 26:
            for pixel in pixels:
                mask[pixel] = read(first + 8 * (4 * pixel + 3 - done), 1)
        elif head >> (23 - width) & 1:
            mask[pixels.start : pixels.stop] = True
        done += length
    return mask.reshape(size)


def _bits(numbers: NDArray[np.int64], width: int) -> NDArray[np.uint8]:
    return np.unpackbits(numbers.astype(">u8").view(np.uint8)).reshape(-1, 64)[:, -width:]


def _corrupt(why: str) -> LabelError:
    return LabelError(f"A brush region cannot be decoded: {why}. Draw it again.")
