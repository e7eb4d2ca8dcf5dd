"""A frame as it comes from a source, and as it goes to the backend."""

import io
from datetime import datetime
from typing import Annotated, NamedTuple

from PIL import Image
from pydantic import AwareDatetime, BaseModel, Field

from nextlabel_model.frames import Bytes

Name = Annotated[str, Field(min_length=1, max_length=200)]
_SHOWN_BY_BROWSERS = {"JPEG": ".jpg", "MPO": ".jpg", "PNG": ".png", "WEBP": ".webp", "BMP": ".bmp"}


class Shot(NamedTuple):
    pixels: Bytes
    time: datetime
    clock: float
    """Seconds, on the clock that the hourly limits go by."""
    place: dict[str, object]
    """Where in its source it is."""
    file: bytes | None = None


class Unreadable(NamedTuple):
    place: dict[str, object]
    error: str


class Arrival(BaseModel):
    """What goes with a frame to the backend, and into its task's data."""

    camera: Name
    time: AwareDatetime | None = None
    reason: Name
    source: Annotated[str, Field(max_length=1000)] | None = None
    version: Name | None = None
    defective: bool | None = None
    """What that version said."""


class Report(BaseModel):
    """A runner's counts since it started."""

    camera: Name
    version: Name | None = None
    frames: int = 0
    dropped: int = 0
    sent: int = 0
    spooled: int = 0
    discarded: int = 0


def browser_suffix(file: bytes) -> str | None:
    with Image.open(io.BytesIO(file)) as image:
        return _SHOWN_BY_BROWSERS.get(str(image.format))


def as_file(pixels: Bytes, file: bytes | None) -> bytes:
    """Its own file where Label Studio can show that. A file that it cannot show loses nothing."""
    if file and browser_suffix(file):
        return file
    options = {"format": "PNG"} if file else {"format": "JPEG", "quality": 95, "subsampling": 0}
    Image.fromarray(pixels).save(encoded := io.BytesIO(), **options)
    return encoded.getvalue()
