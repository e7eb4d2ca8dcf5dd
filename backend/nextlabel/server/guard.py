"""Who may call, and with how much."""

import base64
import re
import secrets

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from nextlabel.server.reasons import refusal

MAX_REQUEST_BYTES = 128 << 20
OUR_PAGES = ("/dashboard", "/metrics")
NO_SITE = re.compile(r"(localhost|127(\.\d+){3}|\[::1\]|host\.docker\.internal)(:\d+)?", re.I)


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
        refused = (
            self._refuse(Headers(scope=scope), scope["method"], scope["path"]) if guarded else None
        )
        await (refused or self._app)(scope, receive, send)

    def _refuse(self, headers: Headers, method: str, path: str) -> Response | None:
        given = headers.get("authorization", "").encode("latin-1")
        if self._logins and not any(secrets.compare_digest(given, ok) for ok in self._logins):
            return refusal(
                401,
                "nextlabel needs a login. Choose Basic Authentication, with BASIC_AUTH_USER "
                "(nextlabel by default) and BASIC_AUTH_PASS, or else the password in the file "
                "'password' in its data directory.",
            )
        # With no password, a site that points its own name at loopback could read the answers. Any
        # other of its requests carries an Origin.
        reads = method in ("GET", "HEAD") or path.startswith(OUR_PAGES)
        if reads and not self._logins and not NO_SITE.fullmatch(headers.get("host", "")):
            return refusal(403, "Call nextlabel at localhost, or set BASIC_AUTH_PASS.")
        # Any web page can make a browser post to loopback. Label Studio's server sends no Origin.
        if path.startswith(OUR_PAGES):
            if refused := self._refuse_stranger(headers):
                return refused
        elif "origin" in headers:
            return refusal(403, "nextlabel takes calls from Label Studio, not from web pages.")
        if "transfer-encoding" in headers:
            return refusal(411, "Send the request with a Content-Length.")
        if int(headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            return refusal(
                413, f"The request is over {MAX_REQUEST_BYTES >> 20} MiB. Select fewer tasks."
            )
        return None

    def _refuse_stranger(self, headers: Headers) -> Response | None:
        """A browser sends its login along with what another site asks of us."""
        host, origin = headers.get("host", ""), headers.get("origin")
        ours = headers.get("sec-fetch-site") == "same-origin"  # whatever a proxy does to Host
        if origin is not None and not ours and origin.partition("://")[2] != host:
            return refusal(403, "The dashboard takes no calls from other sites' pages.")
        return None
