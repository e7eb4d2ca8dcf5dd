"""The runner: from a source to JSON lines, with the backend kept informed."""

import hashlib
import json
import logging
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from filelock import FileLock, Timeout

from nextlabel.errors import NextlabelError
from nextlabel.line.folder import folder_shots
from nextlabel.line.inspector import Inspector
from nextlabel.line.link import Link
from nextlabel.line.shots import Report, Shot, Unreadable
from nextlabel.line.spool import Spool
from nextlabel.line.stream import SCHEMES, Stream, public_name
from nextlabel.line.video import opened_video, video_shots
from nextlabel.settings import Settings
from nextlabel_model.acquisition.sifting import Limits
from nextlabel_model.portable.exported import Exported

log = logging.getLogger(__name__)

TELL_SECONDS, EXPORT_SECONDS = 30, 180


@dataclass(frozen=True)
class Watch:
    source: str
    project: int | None
    backend: str
    model: Path | None
    camera: str | None
    limits: Mapping[str, int]
    spool_bytes: int
    once: bool


def watch(settings: Settings, asked: Watch, out: TextIO) -> None:
    stream, path = _checked(asked.source)
    name = str(path.absolute()) if path else public_name(asked.source)
    camera = (asked.camera or (path.resolve().name if path else name))[:200]
    digest = hashlib.sha256(ascii((asked.project, name, camera)).encode()).hexdigest()[:12]
    folder = settings.data_dir / "cameras" / str(asked.project) / digest

    with ExitStack() as stack:
        spool = (
            stack.enter_context(_own_spool(folder, asked.spool_bytes)) if asked.project else None
        )
        inspector = Inspector(camera, Limits(**asked.limits), None if spool is None else spool.put)
        inspector.model = Exported.open(asked.model, settings.threads) if asked.model else None

        def report() -> Report:
            return Report(
                camera=camera,
                version=inspector.model and inspector.model.facts["version"],
                frames=inspector.frames,
                dropped=stream.dropped if stream else 0,
                spooled=0 if spool is None else len(spool),
                discarded=0 if spool is None else spool.discarded,
            )

        link = None
        if spool is not None:
            address = f"{asked.backend}/line/{asked.project}"
            link = Link(settings, address, folder, inspector, spool, report, asked.limits)
            _await_model(link, inspector)
        stack.callback(lambda: _tell(report(), link))
        if link:
            stack.enter_context(_informed(link, inspector))

        shots: Iterable[Shot | Unreadable | None] = stream or ()
        if path and path.is_dir():
            shots = folder_shots(path, folder / "seen.sqlite" if link else None, once=asked.once)
        elif path:
            shots = video_shots(path)
        told = time.monotonic()
        for shot in shots:
            if isinstance(shot, Shot):
                result = inspector.inspect(shot) | ({"dropped": stream.dropped} if stream else {})
                print(json.dumps(result), file=out, flush=True)
            elif shot:
                print(
                    json.dumps({"camera": camera, **shot.place, "error": shot.error}),
                    file=out,
                    flush=True,
                )
            else:
                inspector.idle()
            if time.monotonic() > told + TELL_SECONDS:
                _tell(report(), link)
                told = time.monotonic()


def _checked(source: str) -> tuple[Stream | None, Path | None]:
    if "://" in source:
        if (scheme := source.partition("://")[0]).lower() not in SCHEMES:
            raise NextlabelError(f"A stream's address begins with one of: {', '.join(SCHEMES)}.")
        return Stream(scheme.lower() + source[len(scheme) :]), None
    if not (path := Path(source).expanduser()).exists():
        raise NextlabelError(
            f"There is no folder or file {source.rpartition('@')[2]}. For a stream, give its whole "
            "address, such as rtsp://camera/live."
        )
    if path.is_file():
        with opened_video(path):
            pass
    return None, path


@contextmanager
def _own_spool(folder: Path, most_bytes: int) -> Iterator[Spool]:
    folder.parents[2].mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise NextlabelError("Another `nextlabel watch` has this source and project.") from None
    with lock:
        yield Spool(folder / "spool", most_bytes)


def _await_model(link: Link, inspector: Inspector) -> None:
    """A file's frames would otherwise pass with an old version, or with none."""
    deadline, told = time.monotonic() + EXPORT_SECONDS, False
    while True:
        there = link.call()
        if not link.follows or (inspector.model and not (there and link.preparing)):
            return
        if there and (not link.preparing or time.monotonic() > deadline):
            if not inspector.model:
                log.info("No model serves yet. Frames are sent at random until one does.")
            return
        if not told:
            log.info("Waiting for the backend's model.")
        told = True
        time.sleep(1)


@contextmanager
def _informed(link: Link, inspector: Inspector) -> Iterator[None]:
    stopping = threading.Event()
    threading.Thread(target=link.keep_up, args=(stopping,), daemon=True).start()
    try:
        yield
    finally:
        stopping.set()
        inspector.idle(last=True)
        link.follows = False
        with suppress(NextlabelError):
            for _ in range(2):  # the second call reports what the first has sent
                if not link.call():
                    break


def _tell(report: Report, link: Link | None) -> None:
    counts = f"{report.frames:,} frames inspected, {report.dropped:,} dropped"
    if link:
        counts += f"; {link.sent:,} sent for review, {report.spooled:,} in the spool"
        counts += f", {report.discarded:,} discarded" * bool(report.discarded)
    log.info("%s: %s.", report.camera, counts)
