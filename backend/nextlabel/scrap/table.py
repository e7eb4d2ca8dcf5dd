"""A CSV or xlsx file as rows of text."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import openpyxl

from nextlabel.errors import NextlabelError
from nextlabel_model.datasets.text import read_text

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")
MAX_BYTES, MAX_UNPACKED, MAX_ROWS, MAX_COLUMNS = 32 << 20, 128 << 20, 100_000, 200
_END = "end"  # a row of our own, which an unclosed quote would swallow


class Row(NamedTuple):
    number: int
    """As a spreadsheet counts it."""
    cells: list[str]

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


def read_sheets(path: Path) -> dict[str, list[Row]]:
    """By name, without their empty rows. A CSV file is one sheet with no name."""
    if path.stat().st_size > MAX_BYTES:
        raise NextlabelError(f"{path} is over {MAX_BYTES >> 20} MiB. Save a part of it.")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return _workbook(path)
    text = read_text(path)
    try:
        rows = _rows(path, _parsed(f"{text}\n{_END}", _separator(text)))
        if rows[-1].cells != [_END]:
            raise csv.Error(f"a quote in row {rows[-1].number} is never closed")
        return {"": rows[:-1]}
    except csv.Error as error:
        raise NextlabelError(f"{path} is not CSV ({error}). Mend it.") from None


def _parsed(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _separator(text: str) -> str:
    """The one that parts most rows alike. Of equals not the comma, which notes and dates hold."""
    if named := re.match(r"sep=(.)\n", text):
        return named[1]

    def fit(separator: str) -> int:
        widths = Counter(map(len, islice(_parsed(text, separator), 200)))
        return max((count for width, count in widths.items() if width > 1), default=0)

    return max("\t;|,", key=fit)


def _workbook(path: Path) -> dict[str, list[Row]]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
                raise NextlabelError(f"{path} unpacks to over {MAX_UNPACKED >> 20} MiB. Trim it.")
        with (
            warnings.catch_warnings(action="ignore"),
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            sheets = {}
            for sheet in (one for one in book.worksheets if one.sheet_state == "visible"):
                sheet.reset_dimensions()  # some programs state them wrongly
                values = sheet.iter_rows(values_only=True)
                sheets[sheet.title] = _rows(path, (map(_text, row) for row in values))
            return sheets
    except NextlabelError:
        raise
    except Exception as error:  # on a damaged file, openpyxl raises errors of every type
        raise NextlabelError(
            f"{path} cannot be read as a workbook ({type(error).__name__}). Save it again as xlsx "
            "with no password, or as CSV."
        ) from None


def _rows(path: Path, rows: Iterable[Iterable[str]]) -> list[Row]:
    kept = []
    for number, row in enumerate(rows, 1):
        cells = [" ".join(cell.split()) for cell in islice(row, MAX_COLUMNS)]
        if any(cells):
            kept.append(Row(number, cells))
        if len(kept) > MAX_ROWS or number > 11 * MAX_ROWS:
            raise NextlabelError(f"{path} has over {MAX_ROWS:,} rows. Save a part of it.")
    return kept


def _text(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():  # how Excel keeps a bare date
        return value.date().isoformat()
    return "" if value is None else str(value)
