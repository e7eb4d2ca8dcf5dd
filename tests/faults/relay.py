"""A proxy between the backend and Label Studio, for faults on the wire."""

import threading
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

_OWN_HEADERS = {"host", "connection", "content-length", "transfer-encoding", "content-encoding"}


class Relay(ThreadingHTTPServer):
    """`meddle(path, forward)` may answer with a status of its own, or else with None."""

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.meddle, self.asked = f"http://127.0.0.1:{self.server_port}", None, Counter()
        fresh = httpx.Limits(max_keepalive_connections=0)
        self.http = httpx.Client(base_url=target, timeout=120, limits=fresh)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        relay, body = self.server, self.rfile.read(int(self.headers.get("content-length", 0)))
        relay.asked[self.path] += 1

        def forward():
            headers = _passed_on(self.headers.items())
            return relay.http.request(self.command, self.path, headers=headers, content=body)

        with suppress(httpx.TransportError, ConnectionError):  # the caller sees a cut line
            status = (meddle := relay.meddle) and meddle(self.path, forward)
            reply = httpx.Response(status, json={"detail": "injected"}) if status else forward()
            self.send_response(reply.status_code)
            for header in [
                *_passed_on(reply.headers.items()),
                ("Content-Length", len(reply.content)),
            ]:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(reply.content)

    do_POST = do_PATCH = do_DELETE = do_GET

    def log_message(self, *_):
        pass


def _passed_on(headers):
    return [(name, value) for name, value in headers if name.lower() not in _OWN_HEADERS]
