import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from nextlabel.jobs.board import Board
from nextlabel.server.app import create_app
from nextlabel.settings import Settings

ROUTES = """
    / /setup /predict /webhook /train /versions /metrics /nowhere /health/ /line/1/cameras
    /line/1/inspect /line/1/frames/0 /line/1/models/v1/model.onnx /dashboard/ /dashboard/1
    /dashboard/1/frames/1 /dashboard/1/retrain /dashboard/1/release /dashboard/static/style.css
"""
CALLS = [(method, route) for method in ("GET", "HEAD", "POST", "PUT") for route in ROUTES.split()]
WHY = {
    "pixels": "more than 89,000,000 pixels",
    "announced bytes": "over 512 MiB",
    "endless bytes": "over 512 MiB",
    "packed twice": "more than gzip",
    "redirects": "more than 5 times",
    "slow body": "takes over",
    "slow head": "takes over",
    "rle length": "over 16,000,000 numbers",
    "rle size": "does not describe 8 x 8",
    "xml size": "over 2,000,000 characters",
    "xml depth": "over 200 tags deep",
    "xml tags": "over 100 images",
    "xml entities": "not plain XML",
    "rebinding": "link-local",
}


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time():
    script = Path(__file__).with_name("oversized.py")
    refusals = json.loads(subprocess.check_output([sys.executable, script], timeout=300))
    assert {name: why for name, why in WHY.items() if not re.search(why, refusals[name])} == {}


def client(folder, host, **settings):
    app = create_app(Settings(data_dir=folder, **settings), Board(f"unix://{folder}/none"))
    return TestClient(app, f"http://{host}", follow_redirects=False)


def test_without_the_password_only_health_answers(tmp_path):
    http = client(tmp_path, "localhost", basic_auth_pass="secret")
    assert {http.request(*call).status_code for call in CALLS} == {401}
    assert http.get("/health").status_code == 200


@pytest.mark.parametrize("host", ["localhost:9090", "page.test:9090"])
def test_on_loopback_another_site_can_neither_press_nor_read(tmp_path, host):
    """From its own address, or with its name pointed at loopback, when a GET has no Origin."""
    http, origin = client(tmp_path, host), {"Origin": "http://page.test:9090"}
    for method, route in CALLS:
        bare = host.startswith("page") and method in ("GET", "HEAD")
        assert http.request(method, route, headers={} if bare else origin).status_code == 403
