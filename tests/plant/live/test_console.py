"""The console beside the stateless advisor, which sees the same rows all at once."""

import asyncio
import sqlite3
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from trimtab.files.errors import InputError
from trimtab.plant import Advisor, Console, review
from trimtab.plant.live.console import ConflictError
from trimtab.plant.live.display import state
from trimtab.plant.live.record import RecordError
from trimtab.plant.live.replay import replaying
from trimtab.plant.spec import Column, Limit


def later_by(monkeypatch, seconds):
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + seconds)


@pytest.mark.parametrize("seed", range(4))
def test_rows_in_any_batches_give_the_advice_of_the_whole_table_before_and_after_a_restart(
    variant, rows, tmp_path, seed
):
    rng = np.random.default_rng(seed)
    model = variant(columns={"air": Column(hold="100d"), "spare": Column(hold="10min", delay="2min")})
    place = pl.int_range(pl.len())
    table = rows.with_columns(
        air=pl.when(place < 20).then("air"),  # stored on change, and last changed long before the history starts
        spare=pl.when(place % 5 == 0).then("spare"),
        time=pl.col("time") + pl.Series(rng.integers(2000, size=len(rows))).cast(pl.Duration("ms")),
    ).filter((place < 700) | (place > 710))
    advisor, start, given = Advisor.load(model), 0, 0
    for stops in np.array_split(np.sort(rng.choice(np.arange(30, len(table)), 24, replace=False)), 2):
        with Console(model, tmp_path / "record.sqlite") as console:
            for stop in stops:
                sent = table[max(start - 2, 0) : stop].sample(fraction=1, shuffle=True, seed=seed)
                receipt = console.submit(sent)
                assert (receipt.stored, receipt.advice) == (stop - start, advisor.advise(table[:stop]))
                start, given = stop, given + (not receipt.advice.abstained)
            assert len(console.log) < 600
    assert given > 15


def test_one_reading_at_a_time_in_the_long_layout_gives_the_same_advice(console, model, rows):
    console.submit(rows[:63])
    for reading in rows[63].unpivot(index="time", variable_name="tag").head(6).iter_slices(1):
        receipt = console.submit(reading)
    assert receipt.advice == Advisor.load(model).advise(rows[:64])


def test_silence_withdraws_advice_and_only_a_newer_row_brings_it_back(console, rows, monkeypatch):
    assert console.withdrawn == "No rows have arrived yet."
    first = console.submit(rows[:64])
    later_by(monkeypatch, 170)
    assert console.withdrawn is None
    later_by(monkeypatch, 20)
    assert "stale" in console.withdrawn
    assert "stale" in console.submit(rows[63]).withdrawn
    assert "stale" in console.submit(rows[10].with_columns(pl.col("time") + timedelta(seconds=1))).withdrawn
    with pytest.raises(ConflictError, match="stale"):
        console.respond(first.advice_id, True)
    second = console.submit(rows[64])
    assert second.withdrawn is None
    with pytest.raises(ConflictError, match="replaced"):
        console.respond(first.advice_id, True)
    assert console.respond(second.advice_id, True).accepted


def test_a_clock_that_was_set_back_does_not_revive_old_advice(console, rows, monkeypatch):
    console.submit(rows[:64])
    ticks = time.monotonic()
    monkeypatch.setattr(time, "monotonic", lambda: ticks + 3600)
    assert "stale" in console.withdrawn


def test_a_column_that_is_filled_in_late_does_not_make_old_rows_fresh(console, rows, monkeypatch):
    console.submit(rows[:64].drop("air"))
    later_by(monkeypatch, 3600)
    assert "stale" in console.submit(rows[:64].select("time", "air")).withdrawn


def ending(rows, ago):
    return rows[:64].with_columns(time=datetime.now(UTC) - ago + (pl.col("time") - pl.col("time").max()))


def test_rows_that_arrive_an_hour_late_are_stale(live, rows):
    assert "stamped 1:00:0" in live.submit(ending(rows, timedelta(hours=1))).withdrawn
    assert live.submit(ending(rows, timedelta())).withdrawn is None


@pytest.fixture
def in_tokyo(monkeypatch):
    monkeypatch.setenv("TZ", "JST-9")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize("zoned", [True, False])
@pytest.mark.parametrize("hours", [6, 9, 25, 24 * 400])
def test_late_rows_give_no_advice_to_accept_with_a_zone_or_without(live, rows, in_tokyo, zoned, hours):
    def late(by):
        sent = ending(rows, timedelta(hours=by))
        return sent if zoned else sent.with_columns(pl.col("time").dt.replace_time_zone(None) + timedelta(hours=9))

    with pytest.raises(ConflictError, match="stale"):
        live.respond(live.submit(late(hours)).advice_id, True)
    assert live.respond(live.submit(late(0)).advice_id, True).accepted


def test_a_row_that_is_hours_ahead_does_not_silence_advice(live, model, rows, tmp_path):
    now, ahead = ending(rows, timedelta()), ending(rows, timedelta(hours=-8))[-1]
    live.submit(now[:-1])
    with pytest.raises(InputError, match="in the future"):
        live.submit(ahead)
    assert not live.submit(now[-1]).advice.abstained
    with Console(model, tmp_path / "older.sqlite", rehearsal=True) as older:
        older.submit(pl.concat([now[:-1], ahead]))
    with Console(model, tmp_path / "older.sqlite") as reopened:
        assert reopened.submit(now[-1]).advice == live.issued.advice


def test_damaged_rows_of_the_record_are_passed_over(console, model, rows, tmp_path):
    expected = console.submit(rows[:200]).advice
    with console.record.change():
        console.record._db.execute("UPDATE rows SET cells = '{\"air' WHERE id = 3")
        console.record._db.execute("UPDATE advice SET advice = '[1'")
    console.record.close()
    with Console(model, tmp_path / "record.sqlite", rehearsal=True) as reopened:
        assert reopened.issued.advice.setpoints == pytest.approx(expected.setpoints)
    assert review(tmp_path / "record.sqlite").rows == 200


def test_the_record_is_private_even_if_it_was_not(console, model, rows, tmp_path):
    console.submit(rows[:64])
    assert {file.stat().st_mode & 0o777 for file in tmp_path.glob("record.sqlite*")} == {0o600}
    console.record.close()
    (tmp_path / "record.sqlite").chmod(0o644)
    with Console(model, tmp_path / "record.sqlite"):
        assert {file.stat().st_mode & 0o777 for file in tmp_path.glob("record.sqlite*")} == {0o600}


@pytest.mark.parametrize(
    ("coding", "good", "bad"),
    [("opc-da", [192, 216], [0, 24, 64, 404, 500]), ("opc-ua", [0], [192, 2**31, 404]), (None, [192, "Good"], [0, 24])],
)
def test_a_quality_code_sent_alone_is_read_by_the_coding_of_the_training_log(variant, rows, coding, good, bad):
    with Console(variant(quality_coding=coding), rehearsal=True) as console:
        console.submit(rows[:64])
        for row, code in enumerate([*good, *bad], 64):
            receipt = console.submit(rows[row].with_columns(pl.lit(code).alias("heat.Quality")))
            assert (receipt.stored, receipt.advice.abstained) == (1, code in bad)


def test_a_replay_of_todays_log_is_not_stale(live, rows):
    console = live
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(replaying(console, ending(rows, timedelta(hours=1)), None)(), 0.05))
    assert console.withdrawn is None


def test_a_reading_that_overflows_is_passed_over_and_leaves_the_record_readable(console, rows):
    console.submit(rows[:63].with_columns(load=pl.when(pl.int_range(63) == 62).then(1e300).otherwise("load")))
    receipt = console.submit(rows[63])
    assert receipt.advice.limits["heat"].expected == pytest.approx(65.5, abs=0.5)
    assert console.record.advice().advice == receipt.advice


def test_a_days_average_is_over_the_day_or_says_that_it_is_not(variant, rows):
    with Console(variant(limits={"heat": Limit(max=66, average="1000min")})) as console:
        console.submit(rows[:120])
        assert state(console)["limits"][0]["limit"].endswith("(now: the last 2h)")
        console.submit(rows[120:])
        assert state(console)["limits"][0]["now"] == pytest.approx(rows["heat"][-1000:].mean())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": ["2026-01-05 01:04:00", "2026-01-05 01:05:00", "soon"]}, "1 row: no time"),
        ({"time": ["2026-01-05T01:04:00Z"] * 3}, "a time zone, but the record's"),
        ({"time": ["2026-01-05 01:04:00", "2026-01-05 01:05:00", "2126-01-05 01:06:00"]}, "in the future"),
    ],
)
def test_rows_with_a_bad_time_are_refused_whole(live, rows, change, message):
    console = live
    before = console.submit(rows[:64])
    with pytest.raises(InputError, match=message):
        console.submit(rows[64:67].with_columns(pl.DataFrame(change)))
    assert (console.record.count("rows"), console.issued.id) == (64, before.advice_id)


def test_rows_that_lack_a_setpoint_are_stored_and_the_lack_is_named(console, rows):
    receipt = console.submit(rows[:64].drop("air"))
    assert (receipt.stored, receipt.advice) == (64, None)
    assert "no value of air" in receipt.withdrawn


def test_a_response_is_recorded_once_and_a_dismissal_needs_a_reason(console, rows):
    number, moved = console.submit(rows[:64]).advice_id, []
    console.on_accept = moved.append
    with pytest.raises(InputError, match="needs one"):
        console.respond(number, False, " ")
    assert console.respond(number, True) == console.respond(number, True)
    with pytest.raises(ConflictError, match="already accepted"):
        console.respond(number, False, "No")
    assert (console.record.count("responses"), moved) == (1, [console.issued.advice])


def test_a_full_disk_acknowledges_nothing(console, rows):
    console.submit(rows[:64])
    console.record._db.execute("PRAGMA max_page_count = 1")
    with pytest.raises(RecordError, match="full"):
        console.submit(rows[64:])
    assert (console.record.count("rows"), len(console.log)) == (64, 64)


def test_a_swap_that_cannot_be_committed_changes_nothing(console, variant, rows):
    before = console.submit(rows[:64]).advice_id, console.deployed.version
    console.record._db.set_authorizer(lambda _, what, *rest: sqlite3.SQLITE_DENY * (what == "COMMIT"))
    with pytest.raises(RecordError):
        console.swap(variant(decimal=","))
    assert (console.issued.id, console.deployed.version) == before


def test_a_swap_outlasts_a_restart_and_can_be_undone(model, variant, rows, tmp_path):
    spec = Advisor.load(model).spec
    cautious = variant(actions={name: a.model_copy(update={"max_step": 0.1}) for name, a in spec.actions.items()})
    with Console(model, tmp_path / "record.sqlite") as console:
        first = console.submit(rows[:64]).advice
        with pytest.raises(InputError, match="period"):
            console.swap(variant(period=timedelta(minutes=5)))
        console.swap(cautious)
    with Console(model, tmp_path / "record.sqlite") as console:
        assert first != console.issued.advice == Advisor.load(cautious).advise(rows[:64])
        console.swap_back()
        assert console.issued.advice == first
        with pytest.raises(ConflictError, match="no earlier model"):
            console.swap_back()


def test_a_file_that_is_not_this_plants_free_record_is_refused_and_left_alone(console, model, variant, tmp_path, write):
    with pytest.raises(InputError, match="another service"):
        Console(model, tmp_path / "record.sqlite")
    console.record.close()
    with pytest.raises(InputError, match="another plant's"):
        Console(variant(time="stamp"), tmp_path / "record.sqlite")
    sqlite3.connect(tmp_path / "record.sqlite").executescript("PRAGMA user_version = 2").connection.close()
    with pytest.raises(InputError, match="Upgrade trimtab"):
        Console(model, tmp_path / "record.sqlite")
    sqlite3.connect(other := tmp_path / "other.sqlite").executescript("CREATE TABLE mine (x)").connection.close()
    for path in (other, write("log.csv", "time,air\n" * 100)):
        before = path.read_bytes()
        with pytest.raises((InputError, RecordError), match="another"):
            Console(model, path)
        assert path.read_bytes() == before


def test_drift_is_flagged_when_the_plant_changes_and_not_before(console, rows):
    console.submit(rows[:100])
    assert console.drift().status == "unknown"
    console.submit(rows[100:600].with_columns(fuel=pl.when(pl.int_range(500) == 300).then(1e4).otherwise("fuel")))
    assert console.drift().status == "steady"
    console.submit(rows[600:].with_columns(pl.col("heat") + 1.5))
    found = console.drift()
    assert (found.status, found.outputs["heat"].bias) == ("retrain", pytest.approx(1.5, abs=0.1))
    assert found.outputs["heat"].covered_percent < 20 < 80 < found.outputs["fuel"].covered_percent


def test_a_load_that_the_log_never_had_calls_for_retraining(console, rows):
    console.submit(rows.with_columns(pl.col("load") + 60, pl.col("fuel") + 12))
    assert (console.drift().familiar_percent, console.drift().status) == (0, "retrain")
    assert "load is unlike the log" in console.drift().reason
