"""The runner's side of its calls to the backend."""

import json
import logging
import shutil
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx

from nextlabel.errors import NextlabelError
from nextlabel.line.inspector import Inspector
from nextlabel.line.shots import Report
from nextlabel.line.spool import Spool
from nextlabel.settings import Settings
from nextlabel_model.acquisition.sifting import Limits
from nextlabel_model.errors import ModelError
from nextlabel_model.files import write_whole
from nextlabel_model.portable.exported import FACTS, GRAPH, KNOWN, Exported

log = logging.getLogger(__name__)

POLL_SECONDS = 2
UNFIT = (413, 415, 422)  # a frame that the backend will never take


class Away(Exception):
    """The backend cannot answer now."""


class Link:
    """Keeps an inspector's model and limits up to date, and empties the spool."""

    def __init__(
        self,
        settings: Settings,
        address: str,
        folder: Path,
        inspector: Inspector,
        spool: Spool,
        report: Callable[[], Report],
        limits: Mapping[str, int],
    ) -> None:
        """`address` is the project's on the backend. The `limits` beat the project's own."""
        login = (settings.basic_auth_user, password) if (password := settings.password()) else None
        self._http = httpx.Client(
            base_url=address, auth=login, timeout=httpx.Timeout(30, connect=5)
        )
        self._inspector, self._spool, self._report, self._own = inspector, spool, report, limits
        self._folder, self._threads = folder, settings.threads
        self._model: str | None = None
        self._turn, self._trouble = threading.Lock(), ""
        self.follows, self.sent = inspector.model is None, 0
        self.preparing = False
        """Whether the backend is still exporting the version that serves."""
        with suppress(FileNotFoundError, ModelError):  # its own, or another camera's
            kept = sorted(folder.parent.glob("*/orders.json"), key=lambda p: p.stat().st_mtime)
            for path in kept[-1:]:
                self._obey(json.loads(path.read_bytes()), path.parent)
                self._model = self._model if path.parent == folder else None

    def keep_up(self, stopping: threading.Event) -> None:
        while not stopping.wait(POLL_SECONDS):
            try:
                self.call()
            except (NextlabelError, ModelError, OSError) as error:
                self._complain(str(error))

    def call(self) -> bool:
        """Once. Returns whether the backend was there."""
        with self._turn:
            try:
                report = self._report().model_dump() | {"sent": self.sent}
                orders = self._ask("POST", "cameras", json=report).json()
                try:
                    self._obey(orders)
                finally:
                    self._deliver()
            except (Away, json.JSONDecodeError) as error:
                self._complain(f"The backend is away ({error}). Frames for it are spooled.")
                return False
            if self._trouble:
                log.info("The backend answers again.")
            self._trouble = ""
            return True

    def _obey(self, orders: dict[str, Any], kept_in: Path | None = None) -> None:
        fetch = kept_in is None
        self._inspector.sifter.limits = Limits(**orders["limits"] | self._own)
        self.preparing, name = orders["preparing"], orders["model"]
        if self.follows and name != self._model and (name or not self.preparing):
            folder = name and (kept_in or self._folder) / "models" / Path(name).name
            if name and fetch:
                self._fetch(name, folder)
            # It is loaded aside, and takes over between two frames.
            self._inspector.model = name and Exported.open(folder, self._threads)
            self._model = name
            if model := self._inspector.model:
                log.info("Inspecting with %s (%s).", model.facts["version"], model.name)
        kept, text = self._folder / "orders.json", json.dumps(orders | {"model": self._model})
        if fetch and self.follows and not (kept.exists() and kept.read_text() == text):
            write_whole(kept, text.encode())
            for old in self._folder.glob("models/*"):
                if old.name != self._model:
                    shutil.rmtree(old)

    def _fetch(self, name: str, folder: Path) -> None:
        facts = self._ask("GET", f"models/{name}/{FACTS}")
        for file in [GRAPH, KNOWN][: 1 + facts.json()["knows_its_frames"]]:
            write_whole(folder / file, self._ask("GET", f"models/{name}/{file}").content)
        write_whole(folder / FACTS, facts.content)

    def _deliver(self) -> None:
        for id, facts, image in self._spool.drain():
            reply = self._ask("PUT", f"frames/{id}", params=json.loads(facts), content=image)
            if reply.status_code in UNFIT:
                log.warning("The backend refuses a frame: %s", _detail(reply))
                self._spool.discarded += 1
            else:
                self.sent += 1

    def _ask(self, method: str, path: str, **request: Any) -> httpx.Response:
        try:
            reply = self._http.request(method, path, **request)
        except httpx.TransportError as error:
            raise Away(type(error).__name__) from None
        if reply.is_server_error or reply.status_code in (408, 410, 429):
            raise Away(_detail(reply))
        if reply.status_code == 401:
            raise NextlabelError(
                "The backend refuses the login. Set BASIC_AUTH_PASS as the backend has it."
            )
        if not reply.is_success and not (method == "PUT" and reply.status_code in UNFIT):
            raise NextlabelError(f"{self._http.base_url} answers: {_detail(reply)}")
        return reply

    def _complain(self, trouble: str) -> None:
        if trouble != self._trouble:
            log.warning("%s", trouble)
        self._trouble = trouble


def _detail(reply: httpx.Response) -> str:
    with suppress(ValueError, KeyError, TypeError):
        if (detail := str(reply.json()["detail"])) != "Not Found":
            return detail
    return f"{reply.status_code}, unlike `nextlabel serve`. Check --backend-url."
