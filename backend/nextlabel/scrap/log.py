"""From a scrap log's rows to what each one names: a task, a file, or a moment."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import tzinfo
from pathlib import Path
from typing import NamedTuple

from nextlabel.errors import NextlabelError
from nextlabel.scrap import times
from nextlabel.scrap.columns import Columns, find_columns, split_header
from nextlabel.scrap.table import Row, read_sheets
from nextlabel.scrap.times import Moment, Written

LONGEST_NOTE, LISTED = 300, 20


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


def read_log(path: Path, reading: Reading) -> list[Entry]:
    entries = []
    for sheet, rows in read_sheets(path).items():
        header, body = split_header(rows)
        name = path.name + f", sheet {sheet}" * bool(sheet)
        columns = find_columns(name, header, body, reading.time_column) if body else None
        if columns and any(columns.named[part] for part in ("task", "file", "time")):
            entries += _entries(name, columns, body, reading)
    if not entries:
        raise NextlabelError(
            f"{path} has no row with a file name, a date and time, or a task's number. Name such a "
            "column `file`, `time` or `task`."
        )
    return entries


def _entries(name: str, columns: Columns, body: Sequence[Row], reading: Reading) -> list[Entry]:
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
