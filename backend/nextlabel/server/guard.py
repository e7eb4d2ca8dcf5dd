"""Who may call, and with how much."""

import base64
import secrets

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from nextlabel.server.reasons import refusal

MAX_REQUEST_BYTES = 128 << 20


class Guard:
    """Refuses before any of the body is read. Only /health is open to all."""

    def __init__(self, app: ASGIApp, user: str, password: str | None) -> None:
        self._app = app
        # Label Studio sends its own calls' login in Latin-1; the webhook's header is ours.
        self._logins = password and [
            b"Basic " + base64.b64encode(f"{user}:{password}".encode(code, "backslashreplace"))
            for code in ("utf-8", "latin-1")
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        guarded = scope["type"] == "http" and scope["path"] != "/health"
        refused = self._refuse(Headers(scope=scope)) if guarded else None
        await (refused or self._app)(scope, receive, send)

    def _refuse(self, headers: Headers) -> Response | None:
        given = headers.get("authorization", "").encode("latin-1")
        if self._logins and not any(secrets.compare_digest(given, ok) for ok in self._logins):
            return refusal(
                401,
                "nextlabel needs a login. Choose Basic Authentication, with BASIC_AUTH_USER "
                "(nextlabel by default) and BASIC_AUTH_PASS, or else the password in the file "
                "'password' in its data directory.",
            )
        # Any web page can make a browser post to loopback. Label Studio's server sends no Origin.
        if "origin" in headers:
            return refusal(403, "nextlabel takes calls from Label Studio, not from web pages.")
        if "transfer-encoding" in headers:
            return refusal(411, "Send the request with a Content-Length.")
        if int(headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            return refusal(
                413, f"The request is over {MAX_REQUEST_BYTES >> 20} MiB. Select fewer tasks."
            )
        return None
