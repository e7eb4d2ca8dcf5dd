"""Ordinary variations of a scrap log give the same pins, or a message that names the cause."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextlabel.errors import NextlabelError
from nextlabel.labelstudio.control import Picture
from nextlabel.pinning.archive import Archive, Unmatched, Window
from nextlabel.scrap import table
from nextlabel.scrap.log import Reading, read_log
from nextlabel.scrap.times import Moment
from nextlabel_model.errors import DatasetError

BERLIN = ZoneInfo("Europe/Berlin")
WANTED = [
    (datetime(2027, 3, 2, 14, 5, 9, tzinfo=BERLIN), "split"),
    (datetime(2027, 3, 14, 9, 0, 0, tzinfo=BERLIN), "dent"),
]


def read(tmp_path, text, **said):
    (path := tmp_path / "log.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_log(path, Reading(**{"zone": BERLIN} | said))


@pytest.mark.parametrize(
    "times",
    [
        ("2027-03-02 14:05:09", "2027-03-14 09:00:00"),
        ("2027-03-02T13:05:09Z", "2027-03-14T10:00:00.000+02:00"),
        ("2027/3/2 14:05:09 CET", "2027/3/14 3:00:00 EST"),
        ("02.03.2027 14:05:09", "14.03.27 9:00:00 Uhr"),
        ("2.3.2027 14.05.09", "14.3.2027 09.00.00"),
        ("02/03/2027 14:05:09", "14/03/2027 09:00:00"),
        ("3/2/2027 2:05:09 PM", "3/14/27 9:00:00 a.m."),
        ("Tue, 2 Mar 2027 13:05:09 GMT", "March 14th, 2027, 9:00:00 AM"),
        ("2. März 2027, 14:05:09", "dim. 14 mars 2027 09:00:00 (UTC+01:00)"),
        ("02-MAR-27 14:05:09", "14-Mar-2027 08:00:00 Europe/London"),
        ("14:05:09 02.03.2027", "09:00:00 14.03.2027"),
        ("20270302_140509", "20270314T080000Z"),
    ],
)
@pytest.mark.parametrize(
    "layout",
    [
        'time,note\n"{}",split\n"{}",dent',
        "\ufeffAusschuss März;;\r\nExport:;15.03.2027 10:00;\r\n;;\r\nNr;ZEITSTEMPEL;Bemerkung\r\n"
        "1;{};split\r\n;;\r\n2; {} ;dent\r\nSumme;;2\r\n",
        "sep=;\n{};split\n{};dent\n",
        "Scrap, line 4\n\nWas\tWann\nsplit\t{}\nWas\tWann\ndent\t{}\n",
    ],
)
def test_spellings_and_layouts_give_the_same_rows(tmp_path, layout, times):
    entries = read(tmp_path, layout.format(*times))
    assert [(entry.moment.time, entry.note) for entry in entries] == WANTED


@pytest.mark.parametrize(
    "text",
    [
        "Uhrzeit;Datum;Fehler\n14:05:09;02.03.2027;split\n09:00:00;14.03.2027;dent",
        "time,note\n1803992709,split\n1805011200000,dent",
        "time;note\n46448,586909722224;split\n46460,375;dent",
        "time (America/New_York),note\n2027-03-02 08:05:09,split\n2027-03-14 04:00:00,dent",
        "time,zone,note\n03.02.2027 14:05:09,West,split\n03.14.2027 09:00:00,3,dent",
        "Time (UTC),Reason\n2027-03-02 13:05:09,split\n2027-03-14 08:00:00,dent",
        "time,tz,note\n2027-03-02 13:05:09,UTC,split\n2027-03-14 17:00:00,Asia/Tokyo,dent",
        "Date,Time,Cycle time,Defect\n3/2/27,2:05:09 PM,12,split\n3/14/27,9:00:00 AM,11,dent",
    ],
)
def test_a_time_may_be_spread_over_columns(tmp_path, text):
    assert [(entry.moment.time, entry.note) for entry in read(tmp_path, text)] == WANTED


def test_a_workbook_has_its_own_dates(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["How to fill this in"])
    sheet = book.create_sheet("March")
    for row in [
        ["Scrap"],
        [],
        ["Date", "Time", "Note"],
        [date(2027, 3, 2), time(14, 5, 9), "split"],
    ]:
        sheet.append(row)
    sheet.append([datetime(2027, 3, 14), time(9), "dent"])
    book.save(tmp_path / "log.XLSX")
    entries = read_log(tmp_path / "log.XLSX", Reading(zone=BERLIN))
    assert [(entry.moment.time, entry.note) for entry in entries] == WANTED
    assert entries[0].where == "log.XLSX, sheet March, row 4"
    (tmp_path / "old.xlsx").write_text("time,note")
    with pytest.raises(NextlabelError, match="Save it again as xlsx"):
        read_log(tmp_path / "old.xlsx", Reading())


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("a.jpg\nC:\\cam\\b.PNG", ["a.jpg", "C:\\cam\\b.PNG"]),
        ("Log\nFile Name;Note\na;x, y\nb;z, w", ["a", "b"]),
        ("when,what\n03/04/2027,a.jpg\n05/04/2027,b.jpg", ["a.jpg", "b.jpg"]),
        ("page-1.jpg,Total loss\nSum,1", ["page-1.jpg"]),
        ("Task ID,note\n7,x\n#8,y", [7, 8]),
    ],
)
def test_files_and_tasks_are_named(tmp_path, text, found):
    assert [entry.file or entry.task for entry in read(tmp_path, text)] == found


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time\n02/03/2027 10:00\n04/03/2027 10:00", "could be read two ways.*--day-first"),
        ("time\n13/03/2027 10:00\n03/14/2027 10:00", "cannot have its month first"),
        ("time\n2027-10-31 02:30:00", "row 2.*clocks of Europe/Berlin change"),
        ("time\n2027-03-02 10:00 CST", "could mean several"),
        ("time (CST)\n2027-03-02 10:00", "row 1.*could mean several"),
        ("time\n2027-03-02", "no time of day"),
        ("time\n10:15:00", "no date"),
        ("time,note\n2027-03-02 10:00,a\nyesterday,b\n2027-03-02 10:01,c", "row 3: 'yesterday'"),
        ("time\n2027-02-30 10:00", "no date that can be read"),
        ("made,found\n2027-03-02 10:00,2027-03-02 11:00", "several columns.*--time-column"),
        ('time,note\n2027-03-02 10:00,"5 inch\n2027-03-02 11:00,b', "quote in row 2 is never"),
        ("part,note\n1,a", "no row with a file name"),
        ("", "no row with a file name"),
        ("Zeit;Größe".encode("cp1252"), "Save it again as UTF-8"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(tmp_path, text, message):
    with pytest.raises((NextlabelError, DatasetError), match=message):
        read(tmp_path, text)


def test_the_user_settles_what_is_ambiguous(tmp_path, monkeypatch):
    text = "made,found\n02/03/2027 10:00,02/03/2027 11:00"
    [entry] = read(tmp_path, text, day_first=False, time_column="Found")
    assert entry.moment == (datetime(2027, 2, 3, 11, 0, 30, tzinfo=BERLIN), 30)
    monkeypatch.setattr(table, "MAX_ROWS", 1)
    with pytest.raises(NextlabelError, match="over 1 rows"):
        read(tmp_path, text)


_PIECES = [*';,\t\n"/.:- +TZ', "time", "file", "task", "tz", "a.jpg", "2027-03-02", "10:15", "PM"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(_PIECES) | st.integers(0, 10**14).map(str) | st.text(max_size=2)))
def test_any_text_gives_rows_or_a_message(tmp_path_factory, pieces):
    try:
        assert read(tmp_path_factory.getbasetemp(), "".join(pieces))
    except NextlabelError as error:
        assert "log.csv" in str(error)


def test_tasks_are_found_by_name_and_by_time():
    start = datetime(2027, 3, 2, 13, tzinfo=UTC)
    data = [
        {"image": "/data/local-files/?d=cam1/A%201.jpg"},
        {"image": "/data/local-files/?d=cam2/A%201.jpg"},
        {"image": "/data/upload/1/03777b23-b_2.png"},
        {"image": "s3://bucket/20270302_140002.jpg"},
        *({"image": "x", "time": str(start + timedelta(seconds=s)), "camera": "N"} for s in (0, 9)),
        {"image": "/copied/20270302_090000.jpg", "time": str(start + timedelta(days=1))},
    ]
    archive = Archive(Picture("", "image"), ({"id": i, "data": d} for i, d in enumerate(data, 1)))
    assert [archive.named(name) for name in ("D:\\CAM2\\a 1.JPG", "b 2")] == [[2], [3]]
    with pytest.raises(Unmatched, match="give its folder too"):
        archive.named("a 1.jpg")
    window = Window(5, 3, BERLIN)
    assert archive.near(Moment(start + timedelta(seconds=3), 0), "", window) == [4, 5]
    assert archive.near(Moment(start - timedelta(hours=5), 0), "", window) == [7]
    with pytest.raises(Unmatched, match="the nearest frame is 0:59:51 away"):
        archive.near(Moment(start + timedelta(hours=1), 0), "n", window)
    with pytest.raises(NextlabelError, match="--time-zone"):
        archive.near(Moment(start, 0), "", window._replace(zone=None))
