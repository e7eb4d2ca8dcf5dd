"""A local server that takes alerts, as a webhook does."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

SECRET = "a-secret-path"


class Inbox(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"json://127.0.0.1:{self.server_port}/{SECRET}"
        self.messages, self.status = [], 200
        Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def about(self, project):
        return [m for m in self.messages if f"/projects/{project}/data" in m["message"]]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.messages += [message] * (self.server.status == 200)
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass
