from datetime import timedelta

import pytest

from trimtab.files.errors import InputError
from trimtab.files.format import TableFormat
from trimtab.files.settings import parse_duration, read_settings, spell_duration


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    text = '# Température\r\nSheet\xa0= "Moë Sögü-Viçvünô"\r\nDate_Order = " DMY"\r\n'
    (path := tmp_path / "f.toml").write_bytes(text.encode(encoding))
    assert read_settings(path, TableFormat) == TableFormat(sheet="Moë Sögü-Viçvünô", date_order="dmy")


def test_a_keyword_typed_in_full_width_letters(write):
    assert read_settings(write("f.toml", 'date_order = "\uff44\uff4d\uff59"'), TableFormat).date_order == "dmy"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('decimals = ","', "Did you mean 'decimal'"),
        ("sheet = “A”", "straight quotes"),
        ('time_zone = "Paris"', "not a time zone"),
        ('encoding = "base64"', "not an encoding"),
        ('sheet = "A"\nSHEET = "B"', "given twice"),
        ('decimal = ";"\ntime_unit = "y"', "2 faults"),
        ("#" * 2**20 + "\n", "past the limit"),
    ],
    ids=range(7),
)
def test_refusals(write, text, message):
    with pytest.raises(InputError, match=message):
        read_settings(write("f.toml", text), TableFormat)


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("1h 30min", 5400), ("1,5 Hours", 5400), ("500ms", 0.5)])
def test_durations(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds) == parse_duration(spell_duration(parse_duration(text)))
