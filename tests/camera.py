"""A camera on loopback that streams MJPEG, at the pace that a test sets."""

import io
import queue
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image


def jpeg(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=92)
    return file.getvalue()


class Camera:
    def __init__(self):
        self._frames, self.connections = queue.Queue(), 0
        camera = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                camera.connections += 1
                self.send_response(200)
                self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
                self.end_headers()
                while data := camera._frames.get():
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(data)}"
                    with suppress(ConnectionError):
                        self.wfile.write(head.encode() + b"\r\n\r\n" + data + b"\r\n")

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://me:hunter2@127.0.0.1:{self._server.server_port}/live?key=hunter2"

    def show(self, pixels):
        self._frames.put(jpeg(pixels))

    def hang_up(self):
        self._frames.put(None)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.hang_up()
        self._server.shutdown()
