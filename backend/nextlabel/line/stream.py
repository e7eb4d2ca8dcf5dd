"""An RTSP or MJPEG stream, as a source of frames."""

import logging
import re
import threading
import time
from collections import deque
from collections.abc import Iterator
from datetime import datetime

import av

from nextlabel.line.shots import Shot
from nextlabel.line.video import decoded, pixels_of

log = logging.getLogger(__name__)

SCHEMES = ("rtsp", "rtsps", "http", "https")
LAG_SECONDS, LAG_BYTES = 2, 256 << 20
SILENT_SECONDS, LONGEST_PAUSE = 10, 10
_OPTIONS = {
    "rtsp_transport": "tcp",
    "protocol_whitelist": "http,https,tcp,tls,rtp,udp,rtsp,rtsps,httpproxy",
    "analyzeduration": "200000",
    "fpsprobesize": "0",
}


def public_name(url: str) -> str:
    """Without the login and most of the query, where cameras keep their passwords."""
    rest = url.partition("://")[2]
    front = re.split("[/?#]", rest)[0]
    sound = re.fullmatch(r"(.*@)?([\w.-]+|\[[\w:]+])(:\d+)?", front)
    rest = rest[len(sound[1] or "") :] if sound else rest.rpartition("@")[2]
    which = re.findall(r"[?&_/]((?:channel|camera|cam|subtype|stream)=\d{1,3})\b", rest)
    return " ".join([re.split("[?#=;]", rest)[0].rstrip("/"), *which])


class Stream:
    """A short pause in the model loses no frame. Beyond that, all but the newest are dropped."""

    def __init__(self, url: str) -> None:
        self._url, self.dropped = url, 0
        self._waiting: deque[tuple[av.VideoFrame, datetime, float, int]] = deque()
        self._news, self._stopping = threading.Condition(), threading.Event()

    def __iter__(self) -> Iterator[Shot | None]:
        threading.Thread(target=self._receive, daemon=True).start()
        try:
            while True:
                with self._news:
                    self._news.wait_for(lambda: self._waiting, 0.5)
                    next_one = self._waiting.popleft() if self._waiting else None
                if next_one:
                    frame, taken, clock, number = next_one
                    yield Shot(pixels_of(frame), taken, clock, {"frame": number})
                else:
                    yield None
        finally:
            self._stopping.set()

    def _receive(self) -> None:
        number, pause, trouble = 0, 0.0, None
        while not self._stopping.wait(pause):
            why = "it ended"
            try:
                with av.open(self._url, options=_OPTIONS, timeout=SILENT_SECONDS) as container:
                    for frame in decoded(container):
                        if trouble:
                            log.info("The stream is back.")
                        self._put(frame, number)
                        number, pause, trouble = number + 1, 0, None
                        if self._stopping.is_set():
                            return
            except av.FFmpegError as error:  # its full text quotes the address
                why = "no answer" if isinstance(error, av.ExitError) else str(error.strerror)
            except IndexError:
                why = "it holds no video"
            except Exception as error:  # or the runner would idle for good
                why = type(error).__name__
            if why != trouble:
                log.warning("No frames from %s (%s). Trying again.", public_name(self._url), why)
            trouble, pause = why, min(2 * pause + 0.25, LONGEST_PAUSE)

    def _put(self, frame: av.VideoFrame, number: int) -> None:
        with self._news:
            now, held = time.monotonic(), len(self._waiting) * frame.width * frame.height * 1.5
            if self._waiting and (now > self._waiting[0][2] + LAG_SECONDS or held > LAG_BYTES):
                self.dropped += len(self._waiting)
                self._waiting.clear()
            self._waiting.append((frame, datetime.now().astimezone(), now, number))
            self._news.notify()
