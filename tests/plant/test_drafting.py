import datetime as dt
import tomllib

import numpy as np
import polars as pl
import pytest

from trimtab.files.errors import InputError
from trimtab.plant.logs.drafting import init
from trimtab.plant.logs.inspection import inspect


@pytest.fixture
def rows():
    rng, count = np.random.default_rng(0), 600
    return pl.DataFrame(
        {
            "stamp": [dt.datetime(2025, 3, 20, 20) + dt.timedelta(minutes=row) for row in range(count)],
            "unit": "B3",
            "load": rng.normal(200, 5, count),
            'X"17': np.repeat(rng.uniform(20, 40, count // 20), 20),
            "ambient": rng.normal(15, 1, count),
            "casing": (60 + 9 * np.sin(np.arange(count) / 90)).round(),
            "spare": 0,
            "fuel rate": rng.normal(400, 8, count).round(2),
        }
    )


def test_roles_and_ranges(rows, tmp_path):
    rows.write_csv(log := tmp_path / "log.csv")
    drafted = init(log, spec := tmp_path / "plant.toml")
    assert (drafted.time, drafted.period, drafted.objective) == ("stamp", "1min", "fuel rate")
    assert (drafted.actions, drafted.disturbances, drafted.states) == (
        ['X"17'],
        ["load", "ambient"],
        ["casing", "fuel rate"],
    )
    action = tomllib.loads(drafted.spec)["actions"]['X"17']
    assert action["min"] <= rows['X"17'].min() < rows['X"17'].max() <= action["max"] < 40.1
    assert inspect(log, spec).supports_advice


@pytest.mark.parametrize("layout", ["long", "date and time", "date and time in Excel", "elapsed", "Parquet", "GBK"])
def test_a_draft_reads_its_own_log(rows, tmp_path, layout):
    log, stamp = tmp_path / "log.csv", pl.col("stamp")
    halves = rows.with_columns(Date=stamp.dt.date(), Time=stamp.dt.time()).drop("stamp")
    match layout:
        case "long":
            rows.drop("unit").unpivot(index="stamp", variable_name="TagName").write_csv(log)
        case "date and time":
            halves.write_csv(log, date_format="%m/%d/%Y", time_format="%I:%M %p")
        case "date and time in Excel":
            halves.write_excel(log := tmp_path / "log.xlsx")
        case "elapsed":
            rows.drop("stamp").with_columns(time=60 * pl.row_index()).write_csv(log)
        case "Parquet":
            rows.write_parquet(log := tmp_path / "log.parquet")
        case "GBK":
            log.write_text(rows.rename({"stamp": "时间", "load": "负荷", "fuel rate": "煤耗"}).write_csv(), "gbk")
    assert init(log, spec := tmp_path / "plant.toml").actions == ['X"17']
    assert inspect(log, spec).complete_rows == 600


def test_lost_decimals_are_named_even_when_the_dates_stop_the_draft(rows, tmp_path):
    fuel = pl.col("fuel rate") * pl.when(pl.row_index() % 7 > 0).then(100).otherwise(1)
    rows.with_columns(fuel).head(200).write_csv(log := tmp_path / "log.csv", datetime_format="01/02/2025 %H:%M")
    with pytest.raises(InputError, match=r"date_order.*Decimal points are lost in fuel rate"):
        init(log)
    assert "Decimal points are lost in fuel rate" in init(log, date_order="dmy").summary()


def test_a_table_without_times_is_refused(rows, tmp_path):
    rows.drop("stamp").write_csv(log := tmp_path / "log.csv")
    with pytest.raises(InputError, match="no column holds dates or times"):
        init(log)


def test_weather_that_is_held_is_no_setpoint_and_a_doubtful_objective_is_not_guessed(rows, tmp_path):
    hourly = np.repeat(20 + 5 * np.sin(np.arange(100) / 4), 6).round(1)
    rows = rows.drop("fuel rate").with_columns(T7=hourly, OutdoorTemp=hourly, kW_1="load", kW_2="ambient")
    rows.write_csv(log := tmp_path / "log.csv")
    drafted = init(log)
    assert (drafted.actions, drafted.objective) == (['X"17'], None)
    assert "OutdoorTemp" in drafted.disturbances
    assert "refreshed every 6 rows" in drafted.evidence["T7"]
    assert "cannot tell, as it may be any of kW_1, kW_2" in drafted.summary()
    assert "minimize" not in tomllib.loads(drafted.spec)
    rows.with_columns(kW_total="load").write_csv(log)
    assert init(log).objective == "kW_total"
    rows.drop("kW_2").with_columns(wind="ambient").write_csv(log)
    assert init(log).objective is None


def test_files_whose_time_columns_differ_are_joined(rows, tmp_path):
    rows.drop("ambient").write_csv(tmp_path / "a.csv")
    rows.select("ambient", Zeit="stamp").write_csv(tmp_path / "b.csv")
    logs = [tmp_path / "a.csv", tmp_path / "b.csv"]
    assert init(logs, spec := tmp_path / "plant.toml").disturbances == ["load", "ambient"]
    assert inspect(logs, spec).complete_rows == 600


def test_a_log_with_no_times_is_read_at_the_period_given(rows, tmp_path):
    rows.drop("stamp").with_columns(residence_time="load").write_csv(log := tmp_path / "log.csv")
    init(log, spec := tmp_path / "plant.toml", period="10min")
    result = inspect(log, spec)
    assert (result.complete_rows, result.end) == (600, f"{599 * 600} s")
