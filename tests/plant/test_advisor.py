"""Advice from `stored/`, which is a model of the kiln in the first format. Later versions must still read it."""

import json
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from trimtab.files.errors import InputError
from trimtab.files.stored import MODEL_FILE, model_bytes, read_model
from trimtab.plant import Advisor, advise
from trimtab.plant.stored import PlantModel

STORED = Path(__file__).with_name("stored")


@pytest.fixture(scope="module")
def advisor():
    return Advisor.load(STORED)


@pytest.fixture(scope="module")
def recent():
    return pl.read_csv(STORED / "recent.csv", try_parse_dates=True)


def newest(rows, count, **values):
    late = pl.int_range(pl.len()) >= len(rows) - count
    return rows.with_columns(
        pl.when(late).then(pl.lit(value, pl.Float64)).otherwise(name).alias(name) for name, value in values.items()
    )


def test_a_stored_model_still_gives_its_advice(advisor, recent):
    advice, expected = advisor.advise(recent), json.loads((STORED / "advice.json").read_text())
    assert not advice.abstained
    for field in ("setpoints", "heading", "expected_change"):
        assert getattr(advice, field) == pytest.approx(expected[field], abs=1e-3)


@pytest.mark.parametrize("method", ["ensemble", "bcq"])
def test_each_method_of_the_first_format_gives_the_setpoints_that_it_did(method, kiln, tmp_path):
    """`setpoints.json` is from release 0.2.0. The model is also written in today's format, and read again."""
    (tmp_path / MODEL_FILE).write_bytes(PlantModel.load(STORED / method).to_bytes())
    log, expected = kiln().run(5, 300), json.loads((STORED / method / "setpoints.json").read_text())
    for advisor in map(Advisor.load, (STORED / method, tmp_path)):
        assert advisor.model.about.method == method
        for end, setpoints in expected.items():
            advice = advisor.advise(log[int(end) - 64 : int(end)])
            assert advice.setpoints == pytest.approx(setpoints, abs=1e-4)


def test_a_measurement_that_stays_unlike_the_log_leads_back_to_the_usual_setpoints(advisor, recent):
    rows = newest(recent, 20, air=7.0)
    once, lasting = (
        advisor.advise(rows.with_columns(newest(rows, n, spare=40)["spare"] + rows["spare"] / 100)) for n in (1, 4)
    )
    assert (once.abstained, once.setpoints["air"]) == (True, 7)
    assert (lasting.abstained, lasting.leading_back) == (False, True)
    assert lasting.setpoints["air"] == pytest.approx(6.3)
    assert lasting.heading["air"] == pytest.approx(4.5, abs=0.3)


def test_drift_is_not_averaged_away_in_the_risk_of_an_averaged_limit(advisor, kiln):
    """Both logs vary by as much, about a mean that is just inside the limit."""
    about, rng = advisor.model.about, np.random.default_rng(0)
    limits = {"heat": about.spec.limits["heat"].model_copy(update={"average": timedelta(minutes=16)})}
    about = about.model_copy(update={"spec": about.spec.model_copy(update={"limits": limits}), "held": ["air", "feed"]})
    averaged, rows = Advisor(replace(advisor.model, about=about)), kiln().run(0, 64).with_columns(feed=6.4)
    white = rng.normal(size=(30, 64))
    walks = white.cumsum(axis=1) - white.sum(axis=1, keepdims=True)

    def risk(errors):
        return (
            averaged.advise(rows.with_columns(heat=65.6 + 0.4 * errors / errors[-32:].std()))
            .limits["heat"]
            .risk_percent
        )

    assert np.mean([risk(walk) for walk in walks]) > 3 * np.mean([risk(noise) for noise in white])


@pytest.mark.parametrize("column", ["air", "load", "heat"])
def test_a_wild_reading_in_an_earlier_row_counts_as_missing(advisor, recent, column):
    def with_earlier(value, rows=1):
        earlier = pl.int_range(pl.len()).is_between(len(recent) - 1 - rows, len(recent) - 2)
        return advisor.advise(recent.with_columns(pl.when(earlier).then(value).otherwise(column).alias(column)))

    assert not with_earlier(-9999.0).abstained
    assert with_earlier(-9999.0) == with_earlier(None)
    assert with_earlier(-9999.0, rows=10).reasons[0].startswith(f"{column} was -9999, which is unlike")


def test_files_polars_and_pandas_give_the_same_advice(advisor, recent):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(recent.to_dict(as_series=False))
    assert advisor.advise(recent) == advisor.advise(frame) == advisor.advise(STORED / "recent.csv")


def test_64_rows_are_enough(advisor, kiln):
    log = kiln().run(5, 300)
    assert advisor.advise(log).setpoints == pytest.approx(advisor.advise(log[-64:]).setpoints)


def test_advice_is_exactly_inside_the_range_and_the_step(advisor, kiln):
    log, full_steps = kiln().run(4, 300), 0
    for end in range(64, 300, 2):
        advice = advisor.advise(log[end - 64 : end])
        for name, value in advice.setpoints.items():
            move = abs(value - advice.current[name])
            assert 0 <= value <= 10
            assert move <= 0.7
            full_steps += move > 0.699
    assert full_steps > 50


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda rows: newest(rows, 3, heat=None), "heat are missing"),
        (lambda rows: newest(rows, 1, load=np.inf), "load are missing"),
        (lambda rows: newest(rows, 30, spare=20.5), "spare is frozen"),
        (lambda rows: newest(rows, 1, load=95), "load is 95, which is unlike"),
        (lambda rows: newest(rows, 1, air=12), "air is 12"),
        (lambda rows: rows[-2:], "the newest run has 2"),
        (lambda rows: pl.concat([rows[:40], rows[-2:]]), "the newest run has 2"),
    ],
    ids=["missing", "infinite", "frozen", "strange load", "strange setpoint", "few rows", "after a gap"],
)
def test_abstaining_holds_and_says_why(advisor, recent, spoil, reason):
    rows = spoil(recent)
    advice = advisor.advise(rows)
    assert advice.abstained
    assert reason in advice.summary()
    assert advice.setpoints == advice.current == rows.select("air", "feed").row(-1, named=True)


def test_one_lost_reading_is_bridged(advisor, recent):
    assert not advisor.advise(recent.with_columns(recent["heat"].clone().scatter(60, None))).abstained


def test_a_setpoint_that_one_step_cannot_bring_into_range_is_left_to_the_operator(advisor, recent):
    about = advisor.model.about
    actions = about.spec.actions | {"air": about.spec.actions["air"].model_copy(update={"min": 5.0})}
    about = about.model_copy(update={"spec": about.spec.model_copy(update={"actions": actions})})
    narrower = Advisor(replace(advisor.model, about=about))
    far, near = (narrower.advise(newest(recent, 8, air=air)) for air in (3, 4.5))
    assert (far.abstained, far.setpoints["air"]) == (True, 3)
    assert near.setpoints["air"] >= 5


@pytest.mark.parametrize("spoil", [lambda rows: rows.drop("air"), lambda rows: newest(rows, 64, air=None)])
def test_rows_without_a_setpoint_are_an_error(advisor, recent, spoil):
    with pytest.raises(InputError, match="air"):
        advisor.advise(spoil(recent))


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[: len(content) // 2],
        lambda content: content[:-1] + bytes([content[-1] ^ 1]),
        lambda content: content.replace(b"0.7", b"9.7"),
        lambda content: b"",
    ],
    ids=["cut short", "a weight changed", "the spec changed", "empty"],
)
def test_a_damaged_model_is_refused(tmp_path, damage):
    (tmp_path / MODEL_FILE).write_bytes(damage((STORED / MODEL_FILE).read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        PlantModel.load(tmp_path)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / MODEL_FILE).write_bytes(
        model_bytes("plant model", 99, *read_model((STORED / MODEL_FILE).read_bytes(), STORED, "plant model", 1)[:2])
    )
    with pytest.raises(InputError, match="Upgrade trimtab"):
        PlantModel.load(tmp_path)


def test_rows_with_ambiguous_dates_take_their_order_as_an_option(tmp_path):
    model = Path(__file__).parent / "stored"
    rows = pl.read_csv(model / "recent.csv", try_parse_dates=True)
    rows.write_csv(path := tmp_path / "recent.csv", datetime_format="%d/%m/%Y %H:%M")
    with pytest.raises(InputError, match="--date-order"):
        advise(model, path)
    assert advise(model, path, date_order="dmy") == advise(model, rows)
