"""Prints how each input past a limit is refused, with 1 GiB and 30 s of CPU to spare."""

import io
import json
import resource
import struct
import threading
import time
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from PIL import Image

from nextlabel.errors import NextlabelError
from nextlabel.labelstudio import addresses, images
from nextlabel.labelstudio.client import LabelStudio
from nextlabel.labelstudio.config import parse_config
from nextlabel.labelstudio.rle import MAX_NUMBERS, rle_to_mask
from nextlabel_model.errors import LearningError
from nextlabel_model.frames import decode_image

IMAGE = '<Image name="i" value="$i"/>'


class Host(BaseHTTPRequestHandler):
    def do_GET(self):
        heads = {
            "/announced": "200 OK\r\nContent-Length: 9000000000",
            "/packed twice": "200 OK\r\nContent-Encoding: gzip, gzip",
            "/circle": "302 Found\r\nLocation: /circle",
        }
        path = self.path.replace("%20", " ")
        with suppress(ConnectionError):
            self.wfile.write(f"HTTP/1.0 {heads.get(path, '200 OK')}\r\n".encode())
            self.wfile.write(b"A: " if path == "/slow head" else b"\r\n")
            while path != "/circle":
                self.wfile.write(b"a" if "slow" in path else bytes(1 << 20))
                time.sleep(0.05 * ("slow" in path))


def fetch(path, seconds=60):
    images.MAX_SECONDS = seconds
    images.download_image(LabelStudio("http://studio.test", "k"), 1, f"{host}{path}")


def rebound():
    """Loopback stands in for a forbidden address that only the second look-up gives."""
    answers = iter([False, True])
    addresses.is_forbidden = lambda _: next(answers)
    fetch("/endless")


def png(width, height):
    Image.new("1", (1, 1)).save(file := io.BytesIO(), "PNG")
    head = b"IHDR" + struct.pack(">II", width, height) + (data := file.getvalue())[24:29]
    return data[:12] + head + struct.pack(">I", zlib.crc32(head)) + data[33:]


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
CASES = {
    "pixels": lambda: decode_image(png(60_000, 60_000)),
    "announced bytes": lambda: fetch("/announced"),
    "endless bytes": lambda: fetch("/endless"),
    "packed twice": lambda: fetch("/packed twice"),
    "redirects": lambda: fetch("/circle"),
    "slow body": lambda: fetch("/slow body", 0.5),
    "slow head": lambda: fetch("/slow head", 0.5),
    "rle length": lambda: rle_to_mask([0] * (MAX_NUMBERS + 1), (8, 8)),
    "rle size": lambda: rle_to_mask([255] * 20, (8, 8)),
    "xml size": lambda: parse_config(f"<View>{IMAGE}{' ' * 2_000_000}</View>"),
    "xml depth": lambda: parse_config("<a>" * 250_000 + IMAGE + "</a>" * 250_000),
    "xml tags": lambda: parse_config("<a>" + (IMAGE + '<b toName="i"/>') * 40_000 + "</a>"),
    "xml entities": lambda: parse_config(f'<!DOCTYPE a [<!ENTITY e0 "a">{LAUGHS}]><a>&e12;</a>'),
    "rebinding": rebound,
}

server = ThreadingHTTPServer(("127.0.0.1", 0), Host)
host = f"http://127.0.0.1:{server.server_port}"
threading.Thread(target=server.serve_forever, daemon=True).start()
used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (used + (1 << 30),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (round(time.process_time()) + 30,) * 2)
refusals = {}
for name, case in CASES.items():
    try:
        case()
    except (NextlabelError, LearningError) as error:
        refusals[name] = str(error)
print(json.dumps(refusals))
