"""A video file, as a source of frames."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from nextlabel.errors import NextlabelError
from nextlabel.line.shots import Shot
from nextlabel_model.frames import MAX_PIXELS, Bytes

log = logging.getLogger(__name__)


@contextmanager
def opened_video(path: Path) -> Iterator[InputContainer]:
    try:
        # A playlist could otherwise name addresses to fetch.
        with av.open(f"file:{path}", options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise NextlabelError(f"{path} holds no video. Give a recording.")
            yield container
    except av.FFmpegError as error:
        raise NextlabelError(f"{path} cannot be read as a video: {error.strerror}.") from None


def recorded_at(container: InputContainer) -> datetime | None:
    try:
        return datetime.fromisoformat(container.metadata["creation_time"])
    except (KeyError, ValueError):
        return None


def decoded(container: InputContainer) -> Iterator[av.VideoFrame]:
    """A damaged packet costs its own frame, and not the rest."""
    stream, damaged = container.streams.video[0], 1
    stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
    for packet in container.demux(stream):
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            if damaged.bit_count() == 1:  # ever more rarely
                log.warning("%d damaged packet(s) so far had no frame that could be read.", damaged)
            damaged += 1


def seconds_into(container: InputContainer, frame: av.VideoFrame, number: int) -> float:
    if frame.time is None:  # a bare stream has no clock
        return number / float(container.streams.video[0].guessed_rate or 25)
    return float(frame.time - (container.start_time or 0) / av.time_base)


def pixels_of(frame: av.VideoFrame) -> Bytes:
    """Upright, as a player shows it."""
    pixels = frame.to_ndarray(format="rgb24").astype(np.uint8, copy=False)
    return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))


def video_shots(path: Path) -> Iterator[Shot]:
    """Every frame. The limits go by the video's own clock, however fast it is read."""
    with opened_video(path) as container:
        began = recorded_at(container) or datetime.now()
        for number, frame in enumerate(decoded(container)):
            at = seconds_into(container, frame, number)
            time = (began + timedelta(seconds=at)).astimezone()
            yield Shot(pixels_of(frame), time, at, {"frame": number, "seconds": round(at, 3)})
