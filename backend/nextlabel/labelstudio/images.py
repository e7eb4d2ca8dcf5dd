"""Fetching a task's image. The token goes to Label Studio and nowhere else."""

import base64
import time
from contextlib import suppress
from urllib.parse import urlencode, urljoin, urlsplit

import httpx

from nextlabel.errors import LabelStudioError
from nextlabel.labelstudio.addresses import open_foreign
from nextlabel.labelstudio.client import TROUBLED, LabelStudio
from nextlabel_model.errors import ImageError
from nextlabel_model.frames import MAX_BYTES

MAX_SECONDS = 60
MAX_REDIRECTS = 5
_OWN_FILES = ("/data/upload/", "/data/local-files/")
_CLOUD = ("s3://", "gs://", "azure-blob://")


def download_image(studio: LabelStudio, project: int, url: str) -> bytes:
    if not url:
        raise ImageError("The task's data has no image address under the Image tag's key.")
    if url.startswith(_CLOUD):
        # Label Studio holds the bucket's keys. It answers with the bytes, or a signed address.
        query = urlencode({"fileuri": base64.urlsafe_b64encode(url.encode())})
        url = f"{studio.url}/projects/{project}/resolve/?{query}"
    try:
        path = studio_path(studio.url, url)
    except ValueError:
        raise ImageError("The image cannot be fetched: its address is malformed.") from None
    try:
        return _follow(studio, url, path)
    except ImageError as error:
        # Another host may happen to lay out its files as Label Studio does.
        if path and urlsplit(url).netloc and not _below(studio.url, url):
            with suppress(ImageError):
                return _follow(studio, url, None)
        raise error


def _follow(studio: LabelStudio, url: str, path: str | None) -> bytes:
    deadline = time.monotonic() + MAX_SECONDS
    try:
        for _ in range(MAX_REDIRECTS + 1):
            if path is None:
                request = open_foreign(url, deadline)
            else:
                url, request = studio.url + path, studio.open("GET", path, timeout=MAX_SECONDS)
            with request as reply:
                if path and reply.status_code in TROUBLED:
                    raise LabelStudioError(f"It answered {reply.status_code}.")
                if not reply.has_redirect_location:
                    return _body(reply, deadline, from_studio=path is not None)
            url = urljoin(url, reply.headers["location"])
            # Another host must not be able to steer a request that carries the token.
            path = path and _below(studio.url, url)
    except LabelStudioError:
        studio.check()  # if Label Studio itself is in trouble, no image is to blame
        raise ImageError("Label Studio fails to deliver the image. See its log.") from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError, OverflowError, ValueError) as error:
        _keep_to_limits(0, deadline)
        # The address is left out of messages: a signed one is a secret.
        raise ImageError(
            f"The image cannot be fetched ({type(error).__name__}). Check the task's address, "
            "and that nextlabel's machine reaches it."
        ) from None
    raise ImageError(f"The image's address redirects more than {MAX_REDIRECTS} times. Mend it.")


def studio_path(studio_url: str, url: str) -> str | None:
    """The path under Label Studio's address that serves `url`, or None if another host does."""
    parts = urlsplit(url)
    path = "/" + parts.path.lstrip("/")
    path = _below(urlsplit(studio_url).path, path) or path
    # Label Studio writes its own files under its public name, which may not be the one we use.
    own = parts.scheme in ("http", "https") and path.startswith(_OWN_FILES)
    if own or not (parts.scheme or parts.netloc):
        return f"{path}?{parts.query}" if parts.query else path
    return _below(studio_url, url)


def _below(base: str, url: str) -> str | None:
    return "/" + url[len(base) :].lstrip("/") if url.startswith(base + "/") else None


def _body(reply: httpx.Response, deadline: float, *, from_studio: bool) -> bytes:
    if not reply.is_success:
        storage = ", and that a storage of the project covers its folder" if from_studio else ""
        raise ImageError(
            f"The image's address answers {reply.status_code}. Check that the file exists{storage}."
        )
    # Packed in any other way, or twice, one chunk could fill the memory.
    if reply.headers.get("content-encoding", "").lower() not in ("", "identity", "gzip"):
        raise ImageError("The image's host packs it with more than gzip. Turn that off.")
    body = bytearray()
    _keep_to_limits(int(reply.headers.get("content-length", 0)), deadline)
    for chunk in reply.iter_bytes():
        body += chunk
        _keep_to_limits(len(body), deadline)
    _keep_to_limits(0, deadline)  # with no stated length, a cut connection looks like an end
    return bytes(body)


def _keep_to_limits(size: int, deadline: float) -> None:
    if size > MAX_BYTES:
        raise ImageError(f"The image is over {MAX_BYTES >> 20} MiB. Use a smaller file.")
    if time.monotonic() >= deadline:
        raise ImageError(f"The image takes over {MAX_SECONDS} s to fetch. Use a nearer host.")
