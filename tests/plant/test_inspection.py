import html
import re

import numpy as np
import polars as pl
import pytest

from trimtab.plant.logs.drafting import init
from trimtab.plant.logs.inspection import inspect


@pytest.fixture
def columns():
    rng = np.random.default_rng(0)
    noisy = {name: rng.normal(400, 8, 600).round(2) for name in ["load", "fuel", "steam", "spare"]}
    return {"time": 60 * np.arange(600), "valve": np.repeat(rng.uniform(20, 40, 30), 20), **noisy}


@pytest.fixture
def inspected(write):
    def run(columns, objective="fuel", more="", out=None):
        spec = (
            f'time = "time"\nperiod = "1min"\nminimize = "{objective}"\ndisturbances = ["load"]\nstates = ["steam"]\n'
            f"[actions]\nvalve = {{ min = 0, max = 100, max_step = 5 }}\n{more}"
        )
        return inspect(pl.DataFrame(columns), write("plant.toml", spec), out)

    return run


def kinds(result):
    return {(finding.severity, finding.kind, finding.column) for finding in result.findings}


def test_a_sound_log_with_one_gap(columns, inspected):
    columns["time"][300:] += 600 * 60
    result = inspected(columns)
    assert (result.supports_advice, result.findings, result.dropped) == (True, [], [])
    assert (result.gaps, result.usable_windows, result.coverage_percent) == (1, 600 - 2 * 7, 50)


def test_bad_sensors_are_found_and_counted(columns, inspected):
    columns["fuel"][100:140], columns["load"][200], columns["steam"][300:321] = 401, -9999, np.linspace(390, 410, 21)
    result = inspected(columns)
    assert {kind[1:] for kind in kinds(result)} == {
        ("frozen", "fuel"),
        ("impossible", "load"),
        ("interpolated", "steam"),
    }
    assert {entry.column: entry.count for entry in result.dropped} == {"fuel": 39, "load": 1, "steam": 19}


def test_relations_come_first_and_warnings_of_one_kind_share_a_line(columns, inspected):
    for name in ("fuel", "load", "steam"):
        columns[name][100:140] = 401
    lines = inspected(columns | {"water": columns["valve"] / 1.5}).summary().splitlines()
    assert "water = 0.66667 * valve" in lines[1]
    assert "load is frozen for 39 rows, from 6060 s to 8340 s" in lines[2]
    assert lines[2].endswith("Have the sensor checked. Likewise steam, fuel.")


def test_lost_decimals_block_only_where_they_are_used(columns, inspected):
    scale = np.where(np.arange(600) % 7, 100, 1)
    columns |= {
        "time": columns["time"] // 9000 * 60,
        "fuel": columns["fuel"] * scale,
        "spare": columns["spare"] * scale,
    }
    result = inspected(columns)
    assert result.rows == 4
    assert kinds(result) >= {("blocker", "lost_decimals", "fuel"), ("warning", "lost_decimals", "spare")}
    assert "Most rows share a time stamp" in result.summary()


@pytest.mark.parametrize("objective", ["valve", "valve / load"])
def test_something_must_respond_to_the_setpoints(columns, inspected, objective):
    assert kinds(inspected(columns, objective)) == {("blocker", "no_response", objective)}
    assert inspected(columns, objective, "[limits]\nsteam = { max = 420 }").supports_advice


def test_a_setpoint_that_only_follows_the_load_is_a_blocker(columns, inspected):
    assert ("blocker", "no_independent_moves", "valve") in kinds(inspected(columns | {"valve": columns["load"] / 10}))


@pytest.mark.parametrize("name", ["<script>alert(1)</script>", "=1+1"])
def test_names_stay_text_in_the_report(columns, inspected, tmp_path, name):
    columns["fuel"][100:140] = 401
    inspected(columns | {name: columns["fuel"]}, name, out=tmp_path / "out")
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert f"{html.escape(name)} is frozen" in page
    assert "<script>alert" not in page


def drafted_and_inspected(log, write, objective=None, **settings):
    spec = init(log, **settings).spec
    if objective:
        spec = re.sub(r"(?m)^(# )?m..imize = .*", f'minimize = "{objective}"', spec)
    return inspect(log, write("plant.toml", spec))


def test_real_logs(shared, write):
    real = shared / "plant" / "real"
    assert "UREA = 1.5 *" in inspect(real / "boiler_urea.csv", real / "boiler_urea.toml").summary()
    assert init(real / "boiler_urea.csv").actions == ["UREA"]
    assert drafted_and_inspected(real / "flotation.csv", write).supports_advice
    coal = drafted_and_inspected(real / "coal_unit.csv", write, "`DGS3` / `1JT66801S`")
    assert "unbroken runs have a median of 2 rows" in coal.summary()


def test_real_exports(shared, write):
    exports = shared / "plant" / "exports"
    damaged = drafted_and_inspected(exports / "repeated_times_lost_decimals.csv", write, date_order="mdy")
    assert ("blocker", "lost_decimals", "Amina Flow") in kinds(damaged)
    assert "60 cells of column_2: 'Bad Data'" in init(exports / "pi_semicolon_bad_data.csv").summary()
    assert init(exports / "long_layout.csv").period == "500ms"


def test_a_held_sensor_that_freezes_and_a_rare_assay_are_named(columns, inspected):
    columns["load"] = np.repeat(np.random.default_rng(1).integers(8, size=200), 3) + 390.0
    columns["load"][400:], columns["fuel"] = 393.5, np.repeat(columns["fuel"][:8], 75)
    result = inspected(columns)
    assert kinds(result) == {("warning", "frozen", "load"), ("blocker", "few_readings", "fuel")}


def test_setpoints_that_are_tied_and_a_computed_column_have_their_relation_stated(columns, inspected):
    columns |= {"bypass": 90 - columns["valve"], "rise": columns["steam"] - 2 * columns["spare"]}
    result = inspected(columns, more="bypass = { min = 0, max = 100, max_step = 5 }")
    assert [finding.message.partition(" in every row")[0] for finding in result.findings] == [
        "rise = steam - 2 * spare",
        "valve and bypass sum to 90",
    ]


def test_a_limit_in_the_wrong_units_is_named(columns, inspected):
    assert kinds(inspected(columns, more="[limits]\nsteam = { max = 0.42 }")) == {
        ("warning", "limit_always_passed", "steam")
    }
