import datetime as dt

import polars as pl
import pytest

from trimtab.files.errors import InputError
from trimtab.files.format import TableFormat
from trimtab.files.times import SECOND, moment, read_times


def times(cells, name="time", **settings):
    return read_times(pl.Series(name, cells), pl.Series(range(2, len(cells) + 2)), "f", TableFormat(**settings))


@pytest.mark.parametrize(
    "cell",
    [
        "2025-03-20 14:05:00",
        "2025-03-20T14:05:00.000",
        "2025-03-20T15:05:00+01:00",
        "2025-03-20T14:05Z",
        "2025/3/20 14:05",
        "20/03/2025 14:05",
        "3/20/2025 2:05:00 PM",
        "20.03.25 14:05:00",
        "20-Mar-25 14:05:00",
        "Thu, 20 Mar 2025 14:05:00 GMT",
        "March 20, 2025 2:05 pm",
        "2025年3月20日 14:05",
        "20250320140500",
        " 2025-03-20  14:05:00,000 ",
        "1742479500",
        "1742479500000",
    ],
)
def test_spellings(cell):
    assert moment(times([cell]).values[0]) == dt.datetime(2025, 3, 20, 14, 5)


def test_spellings_may_be_mixed():
    read = times(["2025-03-20 23:59:00", "2025-03-21", "Total", None, "21/03/2025 00:01"]).values
    assert ((read - read[0]) // SECOND).to_list() == [0, 60, None, None, 120]


def test_excel_day_numbers():
    assert moment(times([45736.5, 45736.5 + 1 / 1440]).values[1]) == dt.datetime(2025, 3, 20, 12, 1)


@pytest.mark.parametrize(("name", "unit", "seconds"), [("t", None, 2), ("time [min]", None, 120), ("t", "h", 7200)])
def test_elapsed_time(name, unit, seconds):
    read = times(["0", "2"], name, time_unit=unit)
    assert (read.dated, read.values[1]) == (False, seconds * SECOND)


def test_ambiguous_dates_name_the_setting():
    cells = ["01/02/2025 10:00", "01/02/2025 10:01"]
    with pytest.raises(InputError, match=r'line 2: .* date_order = "dmy" or date_order = "mdy"'):
        times(cells)
    assert [moment(times(cells, date_order=order).values[0]).month for order in ("dmy", "mdy")] == [2, 1]


def test_one_late_date_settles_the_whole_column():
    assert moment(times(["01/02/2025"] * 500 + ["13/02/2025"]).values[0]).month == 2


def test_the_setting_is_never_overruled_silently():
    with pytest.raises(InputError, match='but not "mdy"'):
        times(["01/02/2025", "13/02/2025"], date_order="mdy")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["13/02/2025", "14/02/2025", "02/15/2025", "02/16/2025"], "some with the month first"),
        (["2025-03-20 10:00", "2025-03-20 10:01Z"], "only one has a time zone"),
    ],
)
def test_inconsistent_columns_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        times(cells)


@pytest.mark.parametrize("direction", [1, -1])
def test_the_hour_shown_twice_is_told_apart_by_order(direction):
    clock = ["01:00", "01:30", "02:00", "02:30", "02:00", "02:30", "03:00", "03:30"][::direction]
    read = times([f"2025-10-26 {time}:00" for time in clock], time_zone="Europe/Paris").values
    assert set(read.diff().drop_nulls()) == {direction * 1800 * SECOND}
