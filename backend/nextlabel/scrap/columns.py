"""Finding a scrap log's header, and what each of its columns holds."""

import re
from collections.abc import Callable, Sequence
from datetime import tzinfo
from itertools import pairwise
from pathlib import PureWindowsPath
from typing import NamedTuple

from nextlabel.errors import NextlabelError
from nextlabel.scrap import times
from nextlabel.scrap.table import Row
from nextlabel_model.datasets.images import SUFFIXES

SAMPLED = 200
_PROSE, _CLOCK = re.compile(r"[^\W\d]{10}|([^\W\d]+ ){3}"), re.compile(r"\d[:h]\d")
_HEADINGS = {
    "task": r"task( ?id)?$",
    "file": r"(file|image|frame|photo|picture|bild|datei|foto|fichier|archivo|imagen)"
    r" ?(name|path|file)?$",
    "zone": r"(time ?zone|tz|zeitzone|utc offset)$",
    "time": r".*(time|date|zeit|datum|heure|fecha|hora|when|wann)|(data|ora|tijd|day|tag)$",
    "camera": r"(camera|kamera|cam)$",
    "note": r"(note|comment|remark|reason|defect|descri|cause|bemerk|fehler|grund|komment|notiz)",
}
_ZONE_IN_A_HEADING = re.compile(
    r"(?i:(?<![a-z])(utc|gmt)(?![a-z])(\s*[+-][\d:]+)?)"
    r"|(Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific)/[\w/-]+"
    r"|\b([A-Z]{1,2}[SDE]T|MES?Z)\b(?<!^...)(?<!^....)"
)
_SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum|summe|gesamt):?|(page|seite) \d+( (of|von) \d+)?", re.IGNORECASE
)


class Columns(NamedTuple):
    named: dict[str, list[int]]
    """By their part, as in `_HEADINGS`."""
    zone: tzinfo | None
    """The one that a heading names."""


def _is_file(cell: str) -> bool:
    return PureWindowsPath(cell).suffix.lower() in SUFFIXES


def _is_data(cell: str) -> bool:
    timed = times.looks_timed(cell) and len(re.findall(r"[^\W\d]", cell)) <= 30
    return _is_file(cell) or timed or bool(re.fullmatch(r"\d{5}[.,]\d{3,}|1\d{9}(\d{3})?", cell))


def _part(heading: str) -> str | None:
    plain = re.sub(r"\s*[(\[].*|[.:#]", "", heading.casefold().replace("_", " ")).strip()
    fits = (part for part, words in _HEADINGS.items() if re.match(words, plain))
    return next(fits, None) if len(plain) <= 30 else None


def split_header(rows: Sequence[Row]) -> tuple[Row, list[Row]]:
    """The header, which is empty if there is none, and the rows of data. Titles are dropped."""
    best, start = (0, 0), None
    for at, (row, below) in enumerate(pairwise(rows[:SAMPLED])):
        parts = [_part(cell) for cell in row.cells]
        keyed = any(part in ("task", "file") and below.cell(i) for i, part in enumerate(parts))
        if not any(map(_is_data, row.cells)) and (keyed or any(map(_is_data, below.cells))):
            merit = (sum(map(bool, parts)), sum(map(bool, row.cells)))
            # With no known heading, a row below others' data is just a row that lacks its own.
            below_data = any(_is_data(cell) for above in rows[:at] for cell in above.cells)
            if merit > best and (merit[0] or not below_data):
                best, start = merit, at
    header = Row(0, []) if start is None else rows[start]
    body = [row for row in rows[0 if start is None else start + 1 :] if row.cells != header.cells]
    if start is None and not any(_is_data(cell) for row in body[:SAMPLED] for cell in row.cells):
        return header, []
    return header, [row for row in body if not _SUMMARY.fullmatch(next(filter(None, row.cells)))]


def find_columns(name: str, header: Row, body: Sequence[Row], time_column: str | None) -> Columns:
    named: dict[str, list[int]] = {part: [] for part in (*_HEADINGS, "other")}
    for column in range(max(len(row.cells) for row in (header, *body[:SAMPLED]))):
        named[_holds(header.cell(column), body, column)].append(column)
    if time_column:
        wanted = [part.strip().casefold() for part in time_column.split("+")]
        headings = [cell.casefold() for cell in header.cells]
        if missing := [part for part in wanted if part not in headings]:
            raise NextlabelError(f"{name} has no column {missing[0]!r}. Mend --time-column.")
        named |= {"time": list(map(headings.index, wanted)), "file": [], "task": []}
    else:
        # A "cycle time" holds no moment.
        found = [at for at in named["time"] if _mostly(body, at, _is_data)] or named["time"][:1]
        clocks = [at for at in found if _mostly(body, at, _CLOCK.search)]
        if (len(found) > 2 or len(clocks) > 1) and not (named["file"] or named["task"]):
            listed = ", ".join(repr(header.cell(at) or at + 1) for at in found)
            raise NextlabelError(
                f"{name} has several columns of times ({listed}). Name the one that says when the "
                "part was filmed with --time-column, as NAME or as DATE+TIME."
            )
        named["time"] = sorted(found, key=clocks.__contains__)
    headings = list(map(header.cell, named["time"]))
    zone = next(filter(None, map(_ZONE_IN_A_HEADING.search, headings)), None)
    try:
        return Columns(named, times.read_zone(zone[0]) if zone else None)
    except ValueError as error:
        raise NextlabelError(f"{name}, row {header.number}: a heading {error}.") from None


def _holds(heading: str, body: Sequence[Row], column: int) -> str:
    part = _part(heading)
    if _mostly(body, column, _is_file):
        return "file"
    if heading.casefold() == "frame":  # a count, which says nothing of a file's name
        return "other"
    timed = _mostly(body, column, times.looks_timed) and not _mostly(body, column, _PROSE.search)
    return "time" if timed and part in (None, "note") else part or "other"


def _mostly(body: Sequence[Row], column: int, test: Callable[[str], object]) -> bool:
    cells = list(filter(None, (row.cell(column) for row in body[:SAMPLED])))
    return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)
