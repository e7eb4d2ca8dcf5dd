"""Errors that Label Studio shows to the admin.

Of a failed call it shows only the status line, never the body, and it shows that as HTML. ASGI
has no way to set a reason phrase, so ours travels in a header as far as the connection.
"""

import html
from typing import Any

import h11
from fastapi.responses import JSONResponse
from uvicorn.protocols.http.h11_impl import H11Protocol

_HEADER = "x-reason"


def refusal(status: int, message: str) -> JSONResponse:
    line = html.escape(" ".join(message[:800].split()), quote=False)
    line = "".join(c if c.isascii() and c.isprintable() else f"&#{ord(c)};" for c in line)
    headers = {_HEADER: line}
    if status == 401:
        headers["WWW-Authenticate"] = 'Basic realm="nextlabel"'
    return JSONResponse({"detail": message}, status, headers)


class _Connection(h11.Connection):
    def send(self, event: h11.Event) -> Any:
        if isinstance(event, h11.Response):
            headers = dict(event.headers)
            if reason := headers.pop(_HEADER.encode(), None):
                status = event.status_code
                event = h11.Response(status_code=status, headers=[*headers.items()], reason=reason)
        return super().send(event)


class ReasonProtocol(H11Protocol):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.conn = _Connection(h11.SERVER)
