import datetime as dt
import zipfile

import polars as pl
import pytest

from trimtab.files import limits
from trimtab.files.errors import InputError
from trimtab.files.format import TableFormat
from trimtab.files.numbers import NumberReader
from trimtab.files.opening import open_tables
from trimtab.files.tables import LINE, whole_table
from trimtab.files.times import moment, read_times

ROWS = "".join(f"2025-03-20 10:{minute:02}:00,{minute}.5,7\n" for minute in range(30))


def read(path, names, **settings):
    return whole_table(open_tables(path, names, TableFormat(**settings)), names, 1000, "rows")


def numbers(cells, decimal=None):
    column = pl.Series("x", cells)
    return NumberReader("f", decimal).read([column], pl.Series(range(len(cells))))["x"]


@pytest.mark.parametrize(
    ("text", "first_line"),
    [
        ("time,flow,level\n" + ROWS, 2),
        (("time,flow,level\n" + ROWS).replace(",", ";").replace(".", ","), 2),
        (("time,flow,level\n" + ROWS).replace(",", "\t"), 2),
        (("time,flow,level\n" + ROWS).replace(",", " , "), 2),
        (("time,flow,level\n" + ROWS).replace("\n", "\r"), 2),
        ("Unit 3, daily report\n\nTime,FLOW,level\n" + ROWS, 4),
        ("time,flow,level\n\n  \n , ,\n" + ROWS, 5),
    ],
    ids=["plain", "semicolons", "tabs", "padded", "old line ends", "title", "empty rows"],
)
def test_layouts_give_the_same_values(write, text, first_line):
    rows = read(write("log.csv", text), ["time", "flow"])
    assert numbers(rows["flow"]).values.tolist() == [minute + 0.5 for minute in range(30)]
    assert rows[LINE][0] == first_line


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("utf-8", "Noël Sörén-Façadé"),
        ("utf-8", "囤琳拉稠"),
        ("utf-8", "Pump 👩‍💻 ✅"),
        ("utf-8-sig", "温度"),
        ("utf-16", "温度 °C"),
        ("utf-16-le", "Temp °C"),
        ("cp1252", "Temp °C"),
        ("cp1252", "Température"),
        ("gbk", "时间"),
        ("gbk", "主蒸汽温度(℃)"),
    ],
)
def test_names_survive_their_encoding(tmp_path, encoding, name):
    (path := tmp_path / "log.csv").write_text(f"time,{name},level\n{ROWS}", encoding)
    assert open_tables(path)[0].names == ["time", name, "level"]


@pytest.mark.parametrize(("encoding", "name"), [("cp1251", "Нагрузка"), ("shift_jis", "負荷"), ("utf-8", "é")])
def test_the_encoding_setting_is_obeyed(tmp_path, encoding, name):
    (path := tmp_path / "log.csv").write_text(f"time,{name},level\n{ROWS}", encoding)
    assert open_tables(path, form=TableFormat(encoding=encoding))[0].names[1] == name


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "1.234,5", "2"], [1.5, 1234.5, 2]),
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1 234,5", "1'234,5"], [1234.5, 1234.5]),
        (["(3.5)", "3.5-", "\u22123.5", "1e3"], [-3.5, -3.5, -3.5, 1000]),
        (["12 kg", "13.5 kg"], [12, 13.5]),
        (["$1,200.50", "-$3", "€ 4.5"], [1200.5, -3, 4.5]),
        (["ON", "off", "True"], [1, 0, 1]),
    ],
)
def test_number_spellings(cells, expected):
    assert numbers(cells).values.tolist() == expected


def test_status_text_is_missing_and_counted():
    statuses = ["Bad Input", "Bad Data", "I/O Timeout", "Comm Fail", "#VALUE!", "inf", "Error 404"]
    read = numbers(["1.5", None, *statuses])
    assert pl.Series(read.values).is_nan().to_list() == [False] + [True] * 8
    assert read.refused == dict.fromkeys(statuses, 1)


def test_a_doubtful_comma_needs_the_setting():
    with pytest.raises(InputError, match='decimal = ","'):
        numbers(["1,234", "2,345"])
    assert [numbers(["1,234"], mark).values[0] for mark in ",."] == [1.234, 1234]


@pytest.mark.parametrize(
    ("text", "names", "message"),
    [
        ("a,b\n1,2\n3,4,5\n6,7\n", ["a"], "line 3: this row has more cells"),
        ("a,b,b\n1,2,3\n", ["b"], "more than one column is named 'b'"),
        ("flow,level\n1,2\n", ["flwo"], "Did you mean 'flow'"),
        ("a,b\n", ["a"], "no rows"),
        ("", ["a"], "empty"),
        ("a,b\n1,200\n", ["a + b"], "'a' does not hold only dates"),
    ],
)
def test_messages_name_the_cause(write, text, names, message):
    with pytest.raises(InputError, match=message):
        read(write("log.csv", text), names)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("name", ["Date + Time", "Time + Date"])
def test_a_date_column_and_a_clock_column_are_joined(tmp_path, suffix, name):
    moments = [dt.datetime(2025, 3, 20, 23, 59, 30) + dt.timedelta(seconds=30 * row) for row in range(3)]
    frame = pl.DataFrame({"Date": [m.date() for m in moments], "Time": [m.time() for m in moments], "x": 1.5})
    getattr(frame, f"write_{suffix.replace('xlsx', 'excel')}")(path := tmp_path / f"log.{suffix}")
    rows = read(path, [name])
    assert list(map(moment, read_times(rows[name], rows[LINE], "f", TableFormat()).values)) == moments


def test_a_file_past_the_size_limit_is_refused_unread(write, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_BYTES", 100)
    with pytest.raises(InputError, match="bytes is past the limit of 100"):
        open_tables(write("log.csv", ROWS))


def test_too_many_columns_or_rows_are_refused(write):
    with pytest.raises(InputError, match="5,001 columns is past the limit"):
        open_tables(write("wide.csv", (",".join(f"c{n}" for n in range(5001)) + "\n") * 2))
    with pytest.raises(InputError, match="rows is past the limit of 1,000"):
        read(write("long.csv", "a,b\n" + "1,2\n" * 1001), ["a"])


def test_a_workbook_is_measured_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 10_000)
    with zipfile.ZipFile(path := tmp_path / "log.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", "0" * 20_000)
    with pytest.raises(InputError, match="unpacked bytes"):
        open_tables(path)
