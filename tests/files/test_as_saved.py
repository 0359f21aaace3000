"""Files as people save them give the clean file's result, or are refused with the true cause."""

import datetime as dt
import gzip
import zipfile

import polars as pl
import pytest
import xlsxwriter

from trimtab.files import limits
from trimtab.files.errors import InputError
from trimtab.files.format import TableFormat
from trimtab.files.opening import open_tables
from trimtab.files.tables import LINE, whole_table
from trimtab.files.times import SECOND, moment, read_times

ROWS = "".join(f"f{row},{row}.5,\n" for row in range(5))
CLEAN = f"id,x,note\n{ROWS}"


def read(path, names=("id", "x"), **settings):
    return whole_table(open_tables(path, names, TableFormat(**settings)), names, 1000, "rows")


def numbers(path, name="x"):
    (table,), rows = open_tables(path, [name]), read(path, [name])
    return table.number_reader(None).read([rows[name]], rows[LINE])[name].values.tolist()


@pytest.mark.parametrize(
    ("text", "last_line"),
    [
        (CLEAN.replace("note", '"note\n(free text)"'), 7),
        (CLEAN.replace("1.5,", '1.5,6" pipe').replace("3.5,", '3.5,2" valve'), 6),
        (CLEAN.replace("1.5,", '1.5,"one, two\nthree"'), 7),
        (CLEAN.replace("1.5,", '1.5, "a, b" '), 6),
        ("".join(f'"{line}"\n' for line in CLEAN.replace(",", '","').splitlines()), 6),
    ],
    ids=["heading", "inch marks", "line break", "spaces", "all quoted"],
)
def test_quotes_lose_no_row(write, text, last_line):
    rows = read(write("t.csv", text))
    assert (rows.drop(LINE).rows(), rows[LINE][-1]) == (read(write("clean.csv", CLEAN)).drop(LINE).rows(), last_line)


@pytest.mark.parametrize("later", ["", '"urgent', '6"'])
def test_a_quote_that_would_swallow_rows_is_refused(write, later):
    with pytest.raises(InputError, match="line 3: a quote opens here"):
        read(write("t.csv", CLEAN.replace("1.5,", '1.5,"late').replace("3.5,", f"3.5,{later}")))


@pytest.mark.parametrize("separator", ";\t")
def test_a_point_that_may_be_for_thousands_is_settled_by_the_whole_file_or_refused(write, separator):
    def file(other):
        return write("t.csv", f"id;x;y\na;2.500;1\nb;40;{other}\n".replace(";", separator))

    assert (numbers(file("0,5")), numbers(file("0.5"))) == ([2500, 40], [2.5, 40])
    with pytest.raises(InputError, match=r"'2\.500' in 'x' may have decimals or thousands"):
        numbers(file("5"))


@pytest.mark.parametrize(("encoding", "name"), [("cp1251", "ЮТ"), ("cp1251", "Победа"), ("cp1253", "ΑΕΓ")])
def test_text_in_another_alphabet_is_refused_until_its_encoding_is_named(tmp_path, encoding, name):
    (path := tmp_path / "t.csv").write_text(CLEAN.replace("f", name), encoding)
    with pytest.raises(InputError, match="encoding ="):
        read(path)
    assert read(path, encoding=encoding)["id"][0] == f"{name}0"


def test_a_file_is_known_by_its_content(tmp_path, write):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CLEAN.encode("utf-16")))
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("export/t.csv", CLEAN)
        archive.writestr("__MACOSX/export/._t.csv", "\0\5")
    for path in (tmp_path / "t.csv.gz", tmp_path / "t.zip", write("t.xls", CLEAN.replace(",", "\t"))):
        assert numbers(path) == [0.5, 1.5, 2.5, 3.5, 4.5]
    with pytest.raises(InputError, match="this is HTML"):
        read(write("page.xls", "<html><table><tr><td>id</td><td>x</td></tr></table></html>"))


@pytest.mark.parametrize("kind", ["gz", "zip", "xlsx"])
def test_a_small_file_that_expands_hugely_is_refused(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 10**5)
    (path := tmp_path / f"t.{kind}").write_bytes(gzip.compress(content := b"1,2\n" * 10**6))
    if kind != "gz":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("t.csv" if kind == "zip" else "xl/workbook.xml", content)
    with pytest.raises(InputError, match="unpacked bytes is past the limit"):
        open_tables(path)


@pytest.mark.parametrize("name", ["*", "^x$"])
def test_a_name_is_never_taken_for_a_pattern(write, name):
    path = write("t.csv", CLEAN.replace("note", name))
    assert numbers(path) == [0.5, 1.5, 2.5, 3.5, 4.5]
    with pytest.raises(InputError, match="taken for a pattern"):
        read(path, [name])


@pytest.fixture
def workbook(tmp_path):
    """Calls `fill` with a new workbook and its first sheet, which has a header."""

    def written(fill, **options):
        with xlsxwriter.Workbook(path := tmp_path / "t.xlsx", options) as book:
            (sheet := book.add_worksheet()).write_row(0, 0, ["id", "x"])
            fill(book, sheet)
        return path

    return written


def test_a_hidden_copy_is_not_read_and_one_text_cell_rounds_nothing(workbook):
    def fill(book, sheet):
        (copy := book.add_worksheet()).hide()
        for each in (sheet, copy):
            each.write_column(0, 1, ["x", 1.23456789e-11, "2.5", 1.125])

    assert numbers(workbook(fill)) == [1.23456789e-11, 2.5, 1.125]


def test_a_heading_merged_over_two_rows_is_kept(workbook):
    def fill(book, sheet):
        sheet.merge_range("C1:C2", "y")
        sheet.write_row(1, 0, ["name", "value"])
        sheet.write_row(2, 0, ["a", 1, 2])

    assert read(workbook(fill), ["name", "value", "y"]).drop(LINE).rows() == [("a", 1, 2)]


def test_clock_times_in_a_1904_workbook_are_on_one_day(workbook):
    def fill(book, sheet):
        sheet.write_column(1, 1, [0.25, 0.75, 1.0, 1.125], book.add_format({"num_format": "hh:mm"}))

    rows = read(workbook(fill, date_1904=True), ["x"])
    times = read_times(rows["x"], rows[LINE], "f", TableFormat())
    assert ((times.values / SECOND / 3600).to_list(), times.dated) == ([6, 18, 0, 3], False)


@pytest.mark.parametrize("stored", ["", 0])
def test_a_formula_that_was_never_calculated_is_not_empty_or_zero(workbook, stored):
    path = workbook(lambda book, sheet: sheet.write_formula(1, 1, "=1+1", None, stored))
    assert "no stored value" in read(path)["x"][0]


def test_a_stray_cell_is_refused_without_using_up_the_memory(workbook):
    with pytest.raises(InputError, match="stray cell"):
        read(workbook(lambda book, sheet: sheet.write(1_000_000, 16_000, "?")))


def test_an_open_document_sheet_keeps_its_errors_and_its_clock_times(tmp_path):
    def cell(attributes, text=""):
        return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"

    text, formula = 'office:value-type="string"', 'table:formula="of:=NA()"'
    clock = cell('office:value-type="time" office:time-value="PT08H30M00S"')
    error = cell(f'{formula} {text} office:string-value="" calcext:value-type="error"', "#N/A")
    rows = [cell(text, "id") + cell(text, "x"), clock + error, f"{clock}<table:table-cell {formula}/>"]
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(path := tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="s">{table}</table:table>')
    found = read(path)
    assert (found["id"].to_list(), found["x"][0]) == ([dt.time(8, 30)] * 2, "#N/A")
    assert "no stored value" in found["x"][1]


@pytest.mark.parametrize("zone", ["America/Vancouver", "Africa/Casablanca", "Australia/Lord_Howe", "Asia/Almaty"])
def test_a_local_time_is_shown_as_it_was_read(zone):
    written = [dt.datetime(2024, 1, 2, 12) + dt.timedelta(days=37 * step) for step in range(60)]
    times = read_times(pl.Series(written), pl.Series(range(60)), "f", TableFormat(time_zone=zone))
    assert [moment(value, times.zone).replace(tzinfo=None) for value in times.values] == written
