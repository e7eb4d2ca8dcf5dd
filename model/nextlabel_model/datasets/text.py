"""Reading a dataset's text files."""

import json
from pathlib import Path
from typing import Any

from nextlabel_model.errors import DatasetError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DatasetError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise DatasetError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None


def read_json(path: Path) -> dict[str, Any]:
    try:
        found = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise DatasetError(f"{path} is not JSON ({error}). Mend it.") from None
    if not isinstance(found, dict):
        raise DatasetError(f"{path} must hold one JSON object, between {{ and }}. Mend it.")
    return found
