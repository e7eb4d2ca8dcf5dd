"""From a scrap log's rows to what each one names: a task, a file, or a moment."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import tzinfo
from itertools import pairwise
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from nextlabel.errors import NextlabelError
from nextlabel.scrap import times
from nextlabel.scrap.table import Row, read_sheets
from nextlabel.scrap.times import Moment, Written
from nextlabel_model.datasets.images import SUFFIXES

LONGEST_NOTE, SAMPLED, LISTED = 300, 200, 20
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


class Entry(NamedTuple):
    where: str
    """Such as `log.csv, row 7`."""
    note: str
    task: int | None = None
    file: str = ""
    moment: Moment | None = None
    camera: str = ""


class Reading(NamedTuple):
    """What the user has said of a log."""

    day_first: bool | None = None
    zone: tzinfo | None = None
    time_column: str | None = None


class _Columns(NamedTuple):
    named: dict[str, list[int]]
    """By their part, as in `_HEADINGS`."""
    zone: tzinfo | None
    """The one that a heading names."""


def read_log(path: Path, reading: Reading) -> list[Entry]:
    entries = []
    for sheet, rows in read_sheets(path).items():
        header, body = _split(rows)
        name = path.name + f", sheet {sheet}" * bool(sheet)
        columns = _columns(name, header, body, reading) if body else None
        if columns and any(columns.named[part] for part in ("task", "file", "time")):
            entries += _entries(name, columns, body, reading)
    if not entries:
        raise NextlabelError(
            f"{path} has no row with a file name, a date and time, or a task's number. Name such a "
            "column `file`, `time` or `task`."
        )
    return entries


def _is_file(cell: str) -> bool:
    return PureWindowsPath(cell).suffix.lower() in SUFFIXES


def _is_data(cell: str) -> bool:
    timed = times.looks_timed(cell) and len(re.findall(r"[^\W\d]", cell)) <= 30
    return _is_file(cell) or timed or bool(re.fullmatch(r"\d{5}[.,]\d{3,}|1\d{9}(\d{3})?", cell))


def _part(heading: str) -> str | None:
    plain = re.sub(r"\s*[(\[].*|[.:#]", "", heading.casefold().replace("_", " ")).strip()
    fits = (part for part, words in _HEADINGS.items() if re.match(words, plain))
    return next(fits, None) if len(plain) <= 30 else None


def _split(rows: Sequence[Row]) -> tuple[Row, list[Row]]:
    """The header, which is empty if there is none, and the rows of data. Titles are dropped."""
    best, start = (0, 0), None
    for at, (row, below) in enumerate(pairwise(rows[:SAMPLED])):
        parts = [_part(cell) for cell in row.cells]
        keyed = any(part in ("task", "file") and below.cell(i) for i, part in enumerate(parts))
        if not any(map(_is_data, row.cells)) and (keyed or any(map(_is_data, below.cells))):
            merit = (sum(map(bool, parts)), sum(map(bool, row.cells)))
            # With no known heading, a row below others' data is just a row that lacks its own.
            if merit > best and (
                merit[0] or sum(any(map(_is_data, r.cells)) for r in rows[:at]) < 1
            ):
                best, start = merit, at
    header = Row(0, []) if start is None else rows[start]
    body = [row for row in rows[0 if start is None else start + 1 :] if row.cells != header.cells]
    if start is None and not any(_is_data(cell) for row in body[:SAMPLED] for cell in row.cells):
        return header, []
    return header, [row for row in body if not _SUMMARY.fullmatch(next(filter(None, row.cells)))]


def _columns(name: str, header: Row, body: Sequence[Row], reading: Reading) -> _Columns:
    width = max(len(row.cells) for row in body[:SAMPLED])
    named: dict[str, list[int]] = {part: [] for part in (*_HEADINGS, "other")}

    def mostly(column: int, test: Callable[[str], object]) -> bool:
        cells = list(filter(None, (row.cell(column) for row in body[:SAMPLED])))
        return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)

    for column in range(max(width, len(header.cells))):
        part = _part(header.cell(column))
        if mostly(column, _is_file):
            part = "file"
        elif part == "file" and header.cell(column).casefold() == "frame":
            part = "other"  # a count, which says nothing of a file's name
        elif part == "time" and not mostly(column, _is_data) and named["time"]:
            part = "other"
        elif part is None or part == "note":
            bare = mostly(column, times.looks_timed) and not mostly(
                column, re.compile(r"[^\W\d]{10}|([^\W\d]+ ){3}").search
            )
            part = "time" if bare else part or "other"
        named[part].append(column)
    if reading.time_column:
        wanted = [part.strip().casefold() for part in reading.time_column.split("+")]
        headings = [cell.casefold() for cell in header.cells]
        if missing := [part for part in wanted if part not in headings]:
            raise NextlabelError(f"{name} has no column {missing[0]!r}. Mend --time-column.")
        named |= {"time": list(map(headings.index, wanted)), "file": [], "task": []}
    elif len(found := [at for at in named["time"] if mostly(at, _is_data)] or named["time"]) > 1:
        clocks = [at for at in found if mostly(at, re.compile(r"\d[:h]\d").search)]
        if (len(found) > 2 or len(clocks) > 1) and not (named["file"] or named["task"]):
            listed = ", ".join(repr(header.cell(at) or at + 1) for at in found)
            raise NextlabelError(
                f"{name} has several columns of times ({listed}). Name the one that says when the "
                "part was filmed with --time-column, as NAME or as DATE+TIME."
            )
        named["time"] = sorted(found, key=clocks.__contains__)
    else:
        named["time"] = found
    zone = None
    for heading in map(header.cell, named["time"]):
        if found_zone := _ZONE_IN_A_HEADING.search(heading):
            with _naming(f"{name}, row {header.number}", heading):
                zone = times.read_zone(found_zone[0])
    return _Columns(named, zone)


def _entries(name: str, columns: _Columns, body: Sequence[Row], reading: Reading) -> list[Entry]:
    entries, written = list[Entry](), dict[int, tuple[str, Written]]()
    faults = []
    for row in body:
        cells = {
            part: list(filter(None, map(row.cell, own))) for part, own in columns.named.items()
        }
        note = "; ".join(cells["note" if columns.named["note"] else "other"])[:LONGEST_NOTE]
        entry = Entry(f"{name}, row {row.number}", note, camera="".join(cells["camera"][:1]))
        if cells["task"]:
            with _naming(entry.where, cells["task"][0]):
                if not (number := re.fullmatch(r"#?([0-9]{1,15})(?:[.,]0+)?", cells["task"][0])):
                    raise ValueError("is no task's number")
            entry = entry._replace(task=int(number[1]))
        elif cells["file"]:
            entry = entry._replace(file=cells["file"][0])
        elif text := " ".join(cells["time"]):
            try:
                time = times.read_time(text[:200])
                zone = time.zone or times.read_zone("".join(cells["zone"][:1])) or columns.zone
                written[len(entries)] = text, time._replace(zone=zone)
            except ValueError as error:
                faults.append(f"{entry.where}: {text[:80]!r} {error}.")
        entries.append(entry)
    if faults:
        more = [f"And {len(faults) - LISTED:,} more."] * (len(faults) > LISTED)
        raise NextlabelError("\n".join([*faults[:LISTED], *more, "Nothing was pinned."]))
    day_first = _order(name, list(written.values()), reading.day_first)
    for at, (text, time) in written.items():
        with _naming(entries[at].where, text):
            found = times.moment(time, day_first)
            found = found._replace(time=times.in_zone(found.time, reading.zone))
        entries[at] = entries[at]._replace(moment=found)
    return entries


def _order(name: str, written: Sequence[tuple[str, Written]], day_first: bool | None) -> bool:
    orders = times.order_of(time for _, time in written)
    if (day_first is not None and day_first not in orders) or not orders:
        order = bool(day_first)
        text = next(text for text, time in written if order not in time.dates)
        raise NextlabelError(
            f"{name}: {text!r} cannot have its {'day' if order else 'month'} first, as "
            f"{'other rows have' if day_first is None else 'you have said'}. Mend one of them."
        )
    twofold = [text for text, time in written if len(set(time.dates.values())) > 1]
    if day_first is None and len(orders) > 1 and not all(map(times.has_dots, twofold)):
        raise NextlabelError(
            f"{name}: {twofold[0]!r} could be read two ways, with the day or the month first, and "
            "no other row settles it. Give --day-first or --month-first."
        )
    return max(orders) if day_first is None else day_first


@contextmanager
def _naming(where: str, text: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise NextlabelError(f"{where}: {text[:80]!r} {error}. Nothing was pinned.") from None
