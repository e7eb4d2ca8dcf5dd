"""A folder of image files."""

import hashlib
from pathlib import Path

from nextlabel_model.errors import DatasetError, ImageError
from nextlabel_model.frames import Bytes, Frame, decode_image, image_size

SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".jfif"}
SUFFIXES |= {".heic", ".heif", ".avif", ".dcm"}  # not read, but then named


def list_images(folder: Path) -> list[str]:
    """Their paths below the folder, sorted, without hidden files and folders."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    names = sorted(
        path.as_posix()
        for path in paths
        if path.suffix.lower() in SUFFIXES and not any(part[0] == "." for part in path.parts)
    )
    if not names:
        raise DatasetError(f"{folder} is not a folder with JPEG, PNG, WebP, BMP or TIFF files.")
    return names


def open_frame(path: Path) -> Frame:
    """Its pixels are decoded only when asked for."""

    def pixels() -> Bytes:
        try:
            return decode_image(path.read_bytes())
        except ImageError as error:
            raise ImageError(f"{path}: {error}") from None

    try:
        data = path.read_bytes()
        return Frame(hashlib.sha256(data).hexdigest(), image_size(data), pixels)
    except OSError as error:
        raise ImageError(f"{path} cannot be read: {error.strerror}.") from None
    except ImageError as error:
        raise ImageError(f"{path}: {error}") from None
