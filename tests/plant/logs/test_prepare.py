import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from trimtab.files.errors import InputError
from trimtab.files.times import SECOND
from trimtab.plant.logs.prepare import open_log, prepare
from trimtab.plant.spec import Spec

NAN = np.nan
ACTIONS = {"valve": {"min": 0, "max": 100, "max_step": 5}}


def prepared(rows, **keys):
    spec = Spec(**{"time": "time", "period": "1min", "minimize": "fuel", "actions": ACTIONS} | keys)
    return prepare(open_log(rows, spec), spec)


def frame(minutes, **columns):
    start, count = dt.datetime(2025, 3, 20, 10), len(minutes)
    plain = {"valve": [50.0] * count, "fuel": np.arange(count, dtype=float)}
    return pl.DataFrame({"time": [start + dt.timedelta(minutes=m) for m in minutes], **plain | columns}, strict=False)


def dropped(log):
    return {(entry.column, entry.reason): entry.count for entry in log.tally.entries()}


def test_rows_are_sorted_and_repeats_are_counted():
    log = prepared(frame([2, 0, 1, 1, 3], fuel=[12, 10, 11, 11, 13]))
    assert_array_equal(log["fuel"], [10, 11, 12, 13])
    assert dropped(log)["fuel", "repeats a reading"] == 1


def test_no_run_spans_a_gap_a_status_or_a_shutdown():
    fuel, speed = ["1", "2", "3", "4", "I/O Timeout", "6", "7", "8", "9"], [9, 9, 9, 9, 9, 9, 0, 9, 9]
    log = prepared(frame([0, 1, 30, 31, 32, 33, 34, 35, 36], fuel=fuel, speed=speed), running="speed > 5")
    assert_array_equal(log.streak, [1, 2, 1, 2, 0, 1, 0, 1, 2])
    assert dropped(log)["fuel", "'I/O Timeout' is not a number"] == dropped(log)[None, "the plant is not running"] == 1


def test_measurements_are_averaged_over_the_past_and_setpoints_are_not():
    log = prepared(frame(range(7), valve=np.arange(7.0)), period="3min")
    assert_array_equal(log.values, [[0, 0], [3, 2], [6, 5]])


def test_a_setpoint_stored_on_change_stands_until_the_next():
    log = prepared(frame(range(6), valve=[40, None, None, None, 45, None]))
    assert_array_equal(log["valve"], [40, 40, 40, 40, 45, 45])


def test_a_laboratory_result_is_known_only_once_it_arrives():
    log = prepared(
        frame(range(9), fuel=[1, None, None, None, None, 2, None, None, None]),
        columns={"fuel": {"delay": "2min", "hold": "3min"}},
    )
    assert_array_equal(log["fuel"], [NAN, NAN, 1, 1, 1, 1, NAN, 2, 2])


def test_values_outside_a_columns_range_are_missing():
    assert_array_equal(prepared(frame(range(3)), columns={"fuel": {"min": 0.5, "max": 1.5}})["fuel"], [NAN, 1, NAN])


def test_a_period_shorter_than_the_logs_is_refused():
    with pytest.raises(InputError, match='Set period = "5min"'):
        prepared(frame(range(0, 50, 5)))


def test_an_export_from_wincc(write):
    rows = [
        ("valve", "00", "40", 1),
        ("fuel", "00", "1,5", 1),
        ("fuel", "01", "2,5", 1),
        ("fuel", "02", "0", 0),
        ("fuel", "03", "4,5", 1),
        ("$RT_OFF$", "04", "0", 2),
        ("fuel", "05", "6,5", 1),
        ("valve", "06", "45", 1),
        ("fuel", "06", "7,5", 1),
    ]
    text = '"VarName";"TimeString";"VarValue";"Validity";"Time_ms"\n' + "".join(
        f'"{tag}";"01.04.98 11:{minute}:52";{value};{code};35886460324,074\n' for tag, minute, value, code in rows
    )
    log = prepared(write("log.csv", text + '"$RT_COUNT$";10;;;\n'), time="TimeString")
    assert log.when(0) == "1998-04-01 11:00:52"
    assert_array_equal(log["fuel"], [1.5, 2.5, NAN, 4.5, NAN, 6.5, 7.5])
    assert_array_equal(log["valve"], [40, 40, 40, 40, NAN, NAN, 45])


@pytest.mark.parametrize(
    ("good", "bad", "keys"),
    [
        ("192", "0", {}),
        ("192", "64", {}),
        ("Good", "Bad_CommFailure", {}),
        ("Good", "Uncertain", {}),
        ("0", "0x80000000", {}),
        ("3", "1", {"good_quality": [3]}),
    ],
)
@pytest.mark.parametrize("long", [True, False])
def test_bad_quality_is_missing(good, bad, keys, long):
    rows = frame(range(3)).with_columns(pl.Series("fuel.Quality", [good, bad, good]))
    if long:
        rows = rows.unpivot(["valve", "fuel"], index="time", variable_name="Tag")
        rows = rows.with_columns(pl.Series("Quality", [good] * 4 + [bad, good]))
    log = prepared(rows, **keys)
    assert_array_equal(log["fuel"], [0, NAN, 2])
    assert dropped(log)["fuel", "bad quality"] == 1


def test_quality_codes_of_unknown_meaning_need_the_setting():
    with pytest.raises(InputError, match="good_quality"):
        prepared(frame(range(2)).with_columns(pl.Series("fuel quality", [0, 1])))


def test_numbered_tags_in_a_workbook(tmp_path):
    rows = frame(range(3)).rename({"valve": "7", "fuel": "8"}).unpivot(index="time", variable_name="Nr")
    rows.cast({"Nr": pl.Int64}).write_excel(path := tmp_path / "log.xlsx")
    log = prepared(path, long={"tag": "Nr", "value": "value"}, minimize="8", actions={"7": ACTIONS["valve"]})
    assert_array_equal(log.values, [[50, 0], [50, 1], [50, 2]])


def test_a_folder_of_files_split_by_time_and_by_column(tmp_path):
    rows = frame(range(6))
    rows[3:].drop("valve").write_parquet(tmp_path / "a.parquet")
    rows[:4].drop("valve").write_excel(tmp_path / "b.xlsx")
    rows.drop("fuel").write_csv(tmp_path / "c.tsv", separator="\t")
    assert_array_equal(prepared(tmp_path).values, rows.drop("time"))


def test_one_file_settles_the_date_order_of_another(write):
    files = [write(f"{day}.csv", f"time,valve,fuel\n{day}/03/2025 10:00,1,2\n") for day in (12, 13)]
    log = prepared(files)
    assert (log.when(0), log.spec.date_order) == ("2025-03-12 10:00:00", "dmy")


@pytest.mark.parametrize("day", ["2025-03-30", "2025-10-26"])
def test_a_time_zone_carries_a_run_over_a_clock_change(day):
    start = dt.datetime.fromisoformat(f"{day}T00:00Z") - dt.timedelta(hours=2)
    local = pl.Series([start + dt.timedelta(minutes=10 * row) for row in range(36)])
    rows = frame(range(36)).with_columns(time=local.dt.convert_time_zone("Europe/Paris").dt.strftime("%F %T"))
    log = prepared(rows, period="10min", time_zone="Europe/Paris")
    assert_array_equal(log["fuel"], range(36))
    assert log.streak[-1] == 36
    without = prepared(rows, period="10min")
    assert set(np.diff(without["fuel"])[without.streak[1:] > 1]) == {1}


def test_separate_date_and_time_columns(write):
    path = write("log.csv", "Date;Time;valve;fuel\n" + "20.03.2025;23:58;1;1\n20.03.2025;23:59;1;2\n" * 2)
    for half in ("Date", "Time"):
        with pytest.raises(InputError, match=r'Set time = "Date \+ Time"'):
            prepared(path, time=half)
    assert prepared(path, time="Date + Time").when(-1) == "2025-03-20 23:59:00"


@pytest.mark.parametrize("direction", [1, -1])
def test_clock_times_pass_midnight(direction):
    log = prepared(frame(range(4)).with_columns(time=pl.Series(["23:58", "23:59", "00:00", "00:01"]))[::direction])
    assert_array_equal(log["fuel"], range(4))
    assert log.streak[-1] == 4


@pytest.mark.parametrize("kind", ["polars", "pandas", "indexed pandas", "text"])
def test_an_empty_newest_row_stays(kind):
    trained, rows = prepared(frame(range(50))), frame(range(3), valve=[1.0, 2.0, None], fuel=[3.0, 4.0, None])
    pandas = pd.DataFrame(rows.to_dict(as_series=False))
    given = {"polars": rows, "pandas": pandas, "indexed pandas": pandas.set_index("time"), "text": rows.cast(pl.String)}
    log = prepare(open_log(given[kind], trained.spec), trained.spec, trained.formulas)
    assert_array_equal(log.values, [[1, 3], [2, 4], [NAN, NAN]])


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.integers(1, 100), st.booleans()), min_size=2, max_size=30),
    st.sampled_from([{}, {"hold": "10min"}, {"delay": "90s"}]),
    st.data(),
)
def test_resampling_never_uses_the_future(readings, column, data):
    seconds = np.cumsum([step for step, _ in readings])
    values = np.where([written for _, written in readings], seconds, NAN)
    cut = data.draw(st.sampled_from(seconds.tolist()))
    before, after = (
        prepared({"time": seconds, "valve": cells, "fuel": cells}, columns={"fuel": column})
        for cells in (values, np.where(seconds >= cut, -values, values))
    )
    past = before.times < cut * SECOND
    assert_array_equal(before.values[past], after.values[past])
    # Each value is its own time, so none may exceed its row's.
    assert not (before["valve"] > before.times / SECOND).any()
    assert not (before["fuel"] + 90 * ("delay" in column) > before.times / SECOND).any()


def test_the_quality_coding_is_settled_over_all_columns_and_kept():
    rows = frame(range(3)).with_columns(pl.Series("fuel.Quality", [0] * 3), pl.Series("valve.Quality", [192, 404, 192]))
    log = prepared(rows)
    assert_array_equal(log.values, [[50, NAN], [NAN, NAN], [50, NAN]])
    assert (log.spec.quality_coding, prepared(rows.drop("valve.Quality")).spec.quality_coding) == ("opc-da", "opc-ua")
