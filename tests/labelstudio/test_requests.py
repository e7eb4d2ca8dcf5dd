"""Where the token goes, and how failures read. The stub servers only inject faults."""

import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextlabel.demo.services import free_port
from nextlabel.errors import LabelStudioError
from nextlabel.labelstudio import images
from nextlabel.labelstudio.addresses import is_forbidden
from nextlabel.labelstudio.client import LabelStudio
from nextlabel.labelstudio.images import download_image, studio_path
from nextlabel.labelstudio.ranks import LAST, rank_scores
from nextlabel_model.errors import ImageError
from stage import personal_token

WHOAMI = "/api/current-user/whoami"


@pytest.fixture
def stub():
    with ExitStack() as stack:

        def start(answer):
            seen = []

            class Handler(BaseHTTPRequestHandler):
                def do_GET(self):
                    seen.append((self.path, self.headers["Authorization"]))
                    status, text = answer(self.path)
                    self.send_response(status)
                    if status == 302:
                        self.send_header("Location", text)
                    self.end_headers()
                    self.wfile.write(text.encode())

                def log_message(self, *_):
                    pass

            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            stack.callback(server.shutdown)
            return f"http://127.0.0.1:{server.server_port}", seen

        yield start


def test_the_token_goes_to_label_studio_alone(stub):
    other, other_saw = stub(lambda path: (302, f"{ours}/api/x") if path == "/back" else (200, "b"))
    ours, we_saw = stub(lambda path: (302, f"{other}/signed") if "away" in path else (200, "a"))
    studio = LabelStudio(ours, "secret")
    assert download_image(studio, 1, "/data/upload/1/a.png") == b"a"
    assert download_image(studio, 1, f"{other}/b.png") == b"b"
    assert download_image(studio, 1, "/data/upload/1/away.png") == b"b"
    assert download_image(studio, 1, f"{other}/back") == b"a"
    assert [login for _, login in other_saw] == [None] * 3
    assert [login for _, login in we_saw] == ["Token secret", "Token secret", None]


@pytest.mark.parametrize(
    ("base", "url", "path"),
    [
        ("http://ls:8080", "/data/local-files/?d=a%20b.png", "/data/local-files/?d=a%20b.png"),
        ("http://ls:8080", "https://public.test/data/upload/1/a.png", "/data/upload/1/a.png"),
        ("http://ls:8080", "http://ls:8080/static/a.png", "/static/a.png"),
        ("http://ls:8080", "http://ls:80801/a.png", None),
        ("http://ls:8080", "http://ls:8080@other.test/a.png", None),
        ("http://ls:8080", "https://ls:8080/a.png", None),
        ("http://ls:8080", "//other.test/a.png", None),
        ("http://ls:8080", "file:///data/upload/a.png", None),
        ("http://host/ls", "/ls/data/upload/1/a.png", "/data/upload/1/a.png"),
        ("http://host/ls", "/data/upload/1/a.png", "/data/upload/1/a.png"),
        ("http://host/d", "/data/upload/1/a.png", "/data/upload/1/a.png"),
        ("http://host/ls", "http://host/other/a.png", None),
    ],
)
def test_which_addresses_are_label_studios(base, url, path):
    assert studio_path(base, url) == path


def test_the_address_rule():
    assert all(map(is_forbidden, ["169.254.7.7", "fe80::1", "::ffff:169.254.7.7"]))
    assert all(map(is_forbidden, ["64:ff9b::a9fe:707", "2002:a9fe:707::", "fe80::1%eth0"]))
    assert not any(map(is_forbidden, ["127.0.0.1", "10.0.0.5", "192.0.2.1", "::1"]))


def test_images_that_cannot_be_had_say_why(stub, monkeypatch):
    answers = {"/gone": (404, ""), "/loop": (302, "/loop"), "/big": (200, "x" * 200)}
    url, _ = stub(answers.__getitem__)
    monkeypatch.setattr(images, "MAX_BYTES", 100)
    cases = {
        "": "no image address",
        "/gone": "answers 404.*storage",
        "/loop": "redirects more than",
        f"{url}/big": "Use a smaller file",
        "file:///tmp/a.png": "file: addresses are not read",
        "http://[": "cannot be fetched",
        "http://127.0.0.1:99999999999999999999/a.png": "cannot be fetched",
        f"http://127.0.0.1:{free_port()}/a.png": "cannot be fetched",
    }
    for address, message in cases.items():
        with pytest.raises(ImageError, match=message):
            download_image(LabelStudio(url, "secret"), 1, address)


def test_a_failure_is_the_images_only_while_label_studio_is_well(stub):
    health = iter([(200, "{}"), (503, "")])
    url, _ = stub(lambda path: next(health) if path == WHOAMI else (500, ""))
    for error in (ImageError, LabelStudioError):
        with pytest.raises(error):
            download_image(LabelStudio(url, "secret"), 1, "/data/upload/1/a.png")


def test_another_host_with_label_studios_layout_is_reached_without_the_token(stub):
    (ours, _), (other, seen) = stub(lambda path: (404, "")), stub(lambda path: (200, "b"))
    assert download_image(LabelStudio(ours, "secret"), 1, f"{other}/data/upload/1/a.png") == b"b"
    assert seen == [("/data/upload/1/a.png", None)]


def test_a_busy_label_studio_is_asked_again_and_a_stranger_is_named(stub):
    replies = iter([(429, ""), (200, "[1]"), (200, "<html>")])
    studio = LabelStudio(stub(lambda path: next(replies))[0], "secret")
    assert studio.call("GET", "/api/x") == [1]
    with pytest.raises(LabelStudioError, match="does not answer as Label Studio does"):
        studio.call("GET", "/api/x")


def test_an_unreachable_label_studio_names_the_fix():
    with pytest.raises(LabelStudioError, match=r"cannot be reached.*LABEL_STUDIO_URL.*container"):
        LabelStudio(f"http://127.0.0.1:{free_port()}", "secret").call("GET", WHOAMI)


def test_both_kinds_of_token_work_and_a_stale_access_token_is_renewed(studio):
    assert studio.api.call("GET", WHOAMI)["id"] == 1
    personal = LabelStudio(studio.url, personal_token(studio))
    assert personal.call("GET", WHOAMI)["id"] == 1
    personal._access = personal._access[:-6] + "AAAAAA"
    assert personal.call("GET", WHOAMI)["id"] == 1


@pytest.mark.parametrize("token", ["0123456789abcdef", "aaaa.bbbb.cccc"])
def test_a_wrong_token_is_named_and_not_quoted(studio, token):
    with pytest.raises(LabelStudioError, match=r"refused the token.*LABEL_STUDIO_API_KEY") as error:
        LabelStudio(studio.url, token).call("GET", WHOAMI)
    assert token not in str(error.value)


@given(st.integers(1, 2000), st.integers(1, 2000), st.integers(1_700_000_000, 4_000_000_000))
def test_a_later_round_comes_wholly_before_an_earlier_one(first, second, round):
    scores = [0, *rank_scores(second, round + 1), *rank_scores(first, round), LAST]
    assert all(a < b for a, b in pairwise(scores))
