"""Authenticated HTTP to the one configured Label Studio."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import httpx

from nextlabel.errors import LabelStudioError, LabelStudioSlow, NextlabelError
from nextlabel.settings import Settings

ACCESS_SECONDS = 240  # an access token lasts 300
BUSY = (429, 502, 503, 504)
TROUBLED = (500, *BUSY)


class LabelStudio:
    def __init__(self, url: str, token: str) -> None:
        self.url, self._token = url, token.strip()
        if not (self._token.isascii() and self._token.isprintable()):
            raise NextlabelError(
                "LABEL_STUDIO_API_KEY holds characters that no token has. Copy it again from "
                "Account & Settings in Label Studio."
            )
        # Redirects are never followed, so the token cannot be led to another host. Idle
        # connections are dropped before a server would close them under a request.
        self._http = httpx.Client(
            base_url=url,
            headers={"Accept-Encoding": "gzip"},
            limits=httpx.Limits(keepalive_expiry=2),
        )
        self._access, self._expires, self._refreshing = "", 0.0, threading.Lock()

    def call(self, method: str, path: str, *, timeout: float = 120, **request: Any) -> Any:
        """The JSON reply. Reads are tried again while Label Studio says that it is busy."""
        for pause in (0.5, 2, None):
            with self.open(method, path, timeout=timeout, **request) as reply:
                reply.read()
            if reply.status_code not in BUSY or method != "GET" or not pause or timeout < 10:
                break
            time.sleep(pause)
        if reply.status_code == 404 and "json" not in reply.headers.get("content-type", ""):
            raise self._stranger()
        if not reply.is_success:
            raise LabelStudioError(self._refusal(method, path, reply), reply.status_code)
        try:
            return reply.json() if reply.content else None
        except ValueError:
            raise self._stranger() from None

    def check(self) -> None:
        """Raise unless Label Studio answers and takes the token."""
        self.call("GET", "/api/current-user/whoami", timeout=5)

    @contextmanager
    def open(
        self, method: str, path: str, *, timeout: float, **request: Any
    ) -> Iterator[httpx.Response]:
        """A reply whose body is still to be read, with any status but 401."""
        try:
            for last in (False, True):
                headers = {"Authorization": self._authorization(timeout)}
                with self._http.stream(
                    method, path, headers=headers, timeout=timeout, **request
                ) as reply:
                    if reply.status_code != 401:
                        yield reply
                        return
                self._expires = 0
                if last or not self._is_personal():
                    raise self._wrong_token()
        except httpx.ReadTimeout:
            raise LabelStudioSlow(
                f"Label Studio at {self.url} gave no answer in {timeout:g} s. Check its load."
            ) from None
        except httpx.TransportError as error:
            raise LabelStudioError(
                f"Label Studio cannot be reached at {self.url} ({type(error).__name__}). Start "
                "it, or mend LABEL_STUDIO_URL. Inside a container, localhost is the container: "
                "use the service's name, or host.docker.internal for the host."
            ) from None

    def _is_personal(self) -> bool:
        """A personal access token is a JWT, which is traded for short-lived access tokens."""
        return self._token.count(".") == 2

    def _authorization(self, timeout: float) -> str:
        if not self._is_personal():
            return f"Token {self._token}"
        with self._refreshing:
            if time.monotonic() >= self._expires:
                reply = self._http.post(
                    "/api/token/refresh", json={"refresh": self._token}, timeout=timeout
                )
                if reply.status_code in (400, 401):
                    raise self._wrong_token()
                if reply.status_code in TROUBLED:
                    refusal = self._refusal("POST", "/api/token/refresh", reply)
                    raise LabelStudioError(refusal, reply.status_code)
                try:
                    self._access = reply.raise_for_status().json()["access"]
                except (httpx.HTTPStatusError, ValueError, KeyError):
                    raise self._stranger() from None
                self._expires = time.monotonic() + ACCESS_SECONDS
            return f"Bearer {self._access}"

    def _wrong_token(self) -> LabelStudioError:
        return LabelStudioError(
            f"Label Studio at {self.url} refused the token. Set LABEL_STUDIO_API_KEY to a "
            "personal access token from Account & Settings. A legacy token works only where the "
            "organization has turned those on.",
            401,
        )

    def _stranger(self) -> LabelStudioError:
        return LabelStudioError(
            f"{self.url} does not answer as Label Studio does. Set LABEL_STUDIO_URL to its "
            "front page, such as http://localhost:8080."
        )

    def _refusal(self, method: str, path: str, reply: httpx.Response) -> str:
        said = f"Label Studio answered {reply.status_code} to {method} {path}"
        if reply.is_redirect:
            return f"{said}. Set LABEL_STUDIO_URL to the address that it redirects to."
        try:
            body = reply.json()
            # A server error's detail may quote the request, and a request may hold a password.
            detail = body.get("validation_errors") or body["detail"]
        except (ValueError, KeyError, AttributeError):
            return f"{said}. Check LABEL_STUDIO_URL, and see Label Studio's log."
        return f"{said}. See its log." if reply.is_server_error else f"{said}: {detail!s:.1200}"


def configured_studio(settings: Settings) -> LabelStudio:
    if not settings.label_studio_url or not settings.label_studio_api_key:
        raise NextlabelError(
            "Set LABEL_STUDIO_URL to Label Studio's address, such as http://localhost:8080, and "
            "LABEL_STUDIO_API_KEY to a token from its Account & Settings page."
        )
    return _studio(settings.label_studio_url, settings.label_studio_api_key.get_secret_value())


_studio = cache(LabelStudio)
