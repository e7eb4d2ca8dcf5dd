"""Dates and times as people write them. What could be read two ways is never guessed."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from nextlabel.errors import NextlabelError

_MONTHS = (
    "jan janv january januar janner janvier ene enero gen gennaio januari janeiro",
    "feb fev fevr february februar fevrier febrero febbraio februari fevereiro",
    "mar mrz mrt march marz maerz mars marzo maart marco",
    "apr avr abr april avril abril aprile",
    "may mai mayo mag maggio mei maio",
    "jun june juni juin junio giu giugno junho",
    "jul july juli juil juillet julio lug luglio julho",
    "aug august aout ago agosto augustus",
    "sep sept set september septembre septiembre settembre setembro",
    "oct okt ott out october oktober octobre octubre ottobre outubro",
    "nov november novembre noviembre novembro",
    "dec dez dic december dezember decembre diciembre dicembre dezembro",
)
_MONTH = {name: number for number, names in enumerate(_MONTHS, 1) for name in names.split()}
# Those that mean one thing the world over, unlike CST, IST or BST.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "mez": 1, "cest": 2, "mesz": 2}
_ZONES |= {"eet": 2, "eest": 3, "msk": 3, "jst": 9, "kst": 9, "aest": 10, "aedt": 11}
_ZONES |= {"est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_CLOCK = re.compile(
    r"(?<![\d:])(\d\d?)[:h](\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?![\d:])\s*(?:([ap])\.?\s?m\b\.?|uhr|h\b)?",
    re.IGNORECASE,
)
_IN_A_NAME = re.compile(
    r"(?<!\d)(20\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[-_T /]?(\d\d)[-_.:h]?(\d\d)[-_.:m]?(\d\d)"
    r"(?:[.,](\d{1,6})|[-_]?(\d{3})(?!\d))?(Z)?"
)
_EXCEL = datetime(1899, 12, 30)


class Moment(NamedTuple):
    time: datetime
    blur: float
    """Seconds either way: a time without seconds stands for its whole minute."""


class Written(NamedTuple):
    """A moment whose date may still be read in either order."""

    dates: dict[bool, tuple[int, int, int]]
    """Year, month and day, by whether the day comes first."""
    clock: timedelta
    blur: float
    zone: tzinfo | None


def looks_timed(text: str) -> bool:
    return len(text) <= 80 and bool(_clock(text) or time_in_name(text) or _dates(text))


def read_time(text: str) -> Written:
    """Raises a ValueError that ends a sentence about the text."""
    number = re.fullmatch(r"(\d{5}[.,]\d+)|(1\d{9}(?:[.,]\d+)?)|(1\d{12})", text)
    clock = _clock(text)
    if number:
        value = float(text.replace(",", "."))
        exact = (
            _EXCEL + timedelta(milliseconds=round(value * 86_400_000))
            if number[1]
            else datetime.fromtimestamp(value / (1000 if number[3] else 1), UTC)
        )
    elif not clock and (named := time_in_name(text)):
        exact = named
    elif clock:
        return _spelled(clock)
    else:
        raise ValueError("has no time of day" if _dates(text) else "is no date with a time")
    day = exact.replace(hour=0, minute=0, second=0, microsecond=0)
    dates = dict.fromkeys((True, False), (day.year, day.month, day.day))
    return Written(dates, exact - day, 0, exact.tzinfo)


def has_dots(text: str) -> bool:
    """Then its day comes first, unless something says otherwise."""
    return bool(re.search(r"\d\. ?\d+\. ?\d", text) and not re.search(r"\d[/-]\d+[/-]\d", text))


def order_of(times: Iterable[Written]) -> set[bool]:
    """The orders, as in `Written.dates`, in which all of a log's dates can be read."""
    return {True, False}.intersection(*(time.dates for time in times))


def moment(written: Written, day_first: bool) -> Moment:
    day = datetime(*written.dates[day_first], tzinfo=written.zone)
    return Moment(day + written.clock + timedelta(seconds=written.blur), written.blur)


def in_zone(time: datetime, zone: tzinfo | None) -> datetime:
    """A time that names no zone is taken in that one, if one is given."""
    time = time.replace(tzinfo=time.tzinfo or zone)
    if time.utcoffset() != time.replace(fold=1).utcoffset():
        raise ValueError(
            f"falls in the hour in which the clocks of {time.tzinfo} change, so it could be read "
            "two ways. Add its offset, such as +01:00"
        )
    return time


def time_in_name(name: str) -> datetime | None:
    """Such as cam1_20270102_101500.250.jpg"""
    if found := _IN_A_NAME.search(name):
        with suppress(ValueError):
            year, month, day, hour, minute, second = map(int, found.groups()[:6])
            fraction = int((found[7] or found[8] or "").ljust(6, "0"))
            return datetime(
                year, month, day, hour, minute, second, fraction, UTC if found[9] else None
            )
    return None


def read_zone(text: str) -> tzinfo | None:
    text = text.strip("()[] ").replace("\N{MINUS SIGN}", "-")
    if not text:
        return None
    if text.lower() in _ZONES:
        return timezone(timedelta(hours=_ZONES[text.lower()]))
    offset = re.fullmatch(r"(?i:utc|gmt)?\s*([+-])(\d\d?):?([0-5]\d)?(?:\s*[(\[].*)?", text)
    if offset and int(offset[2]) <= 14:
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(ahead if offset[1] == "+" else -ahead)
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        if "/" in text:
            return ZoneInfo(text)
    raise ValueError(
        f"has the zone {text[:40]!r}, which is unknown or could mean several. Write an offset such "
        "as +01:00, or a name such as Europe/Berlin"
    )


def _spelled(clock: re.Match[str]) -> Written:
    before, after = clock.string[: clock.start()], clock.string[clock.end() :]
    dates, zone = _dates(before), after
    if not dates and not re.search(r"\d", before):
        dates, zone = _dates(after), ""
    if not dates:
        raise ValueError("has no date that can be read. Write one such as 2027-01-31")
    hour, minute, second = (int(part or 0) for part in clock.groups()[:3])
    if hour > (12 if clock[5] else 23) or minute > 59 or second > 59:
        raise ValueError("has no such time of day")
    if clock[5]:
        hour = hour % 12 + 12 * (clock[5].lower() == "p")
    since = timedelta(hours=hour, minutes=minute, seconds=second + float(f"0.{clock[4] or 0}"))
    return Written(dates, since, 0 if clock[3] else 30, read_zone(zone))


def _clock(text: str) -> re.Match[str] | None:
    """After a date, a time may have dots."""
    dotted = r"(?<=\d )(\d\d?)\.(\d\d)(?:\.(\d\d))?$"
    return _CLOCK.search(re.sub(dotted, lambda found: ":".join(filter(None, found.groups())), text))


def _dates(text: str) -> dict[bool, tuple[int, int, int]]:
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    # The last, since a weekday may be spelled as a month is: "mar. 5 janv."
    months = [_MONTH[word] for word in re.findall("[a-z]+", plain.lower()) if word in _MONTH][-1:]
    digits = re.findall("[0-9]+", re.sub(r"^(20\d\d)(\d\d)(\d\d)(?!\d)", r"\1-\2-\3", plain))
    if len(digits) != 3 - len(months) or max(map(len, digits)) > 4:
        return {}
    numbers, orders = list(map(int, digits)), (True, False)
    if months:
        day, year = numbers[:: -1 if len(digits[0]) == 4 else 1]
        readings = dict.fromkeys(orders, (year, months[0], day))
    elif len(digits[0]) == 4:
        readings = dict.fromkeys(orders, (numbers[0], numbers[1], numbers[2]))
    else:
        first, second, year = numbers
        readings = {True: (year, second, first), False: (year, first, second)}
    valid = {}
    for order, (year, month, day) in readings.items():
        with suppress(ValueError):
            year += 2000 * (year < 100)
            if 1990 <= datetime(year, month, day).year < 2200:
                valid[order] = year, month, day
    return valid


def given_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.strip())
    except ValueError:
        raise NextlabelError(f"Write the time {text!r} as 2027-01-31 06:00:00.") from None


def given_zone(text: str) -> tzinfo | None:
    try:
        return read_zone(text)
    except ValueError as error:
        raise NextlabelError(f"--time-zone {error}.") from None
