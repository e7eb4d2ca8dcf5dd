"""The text files of datasets and results."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from nextlabel_model.errors import DatasetError

FORMULA = ("=", "+", "-", "@", "\t", "\r")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DatasetError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise DatasetError(
            f"{path} is not UTF-8 text. Save it again as UTF-8; in Excel, as “CSV UTF-8”."
        ) from None


def read_json(path: Path) -> dict[str, Any]:
    try:
        found = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise DatasetError(f"{path} is not JSON ({error}). Mend it.") from None
    if not isinstance(found, dict):
        raise DatasetError(f"{path} must hold one JSON object, between {{ and }}. Mend it.")
    return found


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    file = io.StringIO()
    cells = (
        [f"'{c}" if isinstance(c, str) and c.startswith(FORMULA) else c for c in row]
        for row in rows
    )
    csv.writer(file).writerows([header, *cells])
    return file.getvalue().encode(errors="surrogateescape")
