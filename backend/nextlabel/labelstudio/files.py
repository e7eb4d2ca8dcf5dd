"""What a task's image file was called."""

from contextlib import suppress
from urllib.parse import parse_qs, unquote, urlsplit


def file_path(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        path = parse_qs(parts.query).get("d", [unquote(parts.path)])[0]
        folder, _, name = path.rpartition("/")
        # Label Studio puts eight characters and a dash before the name of an upload.
        return name[9:] if "upload/" in folder and name[8:9] == "-" else path
    return ""
