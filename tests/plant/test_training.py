"""Training on plants whose answers are known."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from trimtab.files.errors import InputError
from trimtab.plant import Advisor, advise, train


def trained(folder, log, spec, method):
    (folder / "plant.toml").write_text(spec)
    with pytest.MonkeyPatch.context() as patch:  # so simple a plant needs far fewer updates than a real one
        patch.setattr("trimtab.plant.models.networks.MOST_UPDATES", 500)
        patch.setattr("trimtab.plant.policies.bcq_training.UPDATES", 1500)
        result = train(log, folder / "plant.toml", folder, method=method)
    return result, Advisor.load(folder)


def closed_loop(plant, advisor, rows=1500):
    """The settled rows under advice, and the percentage of fuel saved against the operators in the long run."""
    advised = plant.run(7, 100 + rows, advisor)[100:]
    return advised, 100 * (1 - plant.fuel(advised) / plant.fuel(plant.run(8, 8000)))


def directions(result):
    return {(effect.setpoint, effect.output): effect.direction for effect in result.effects}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("kiln")


@pytest.fixture(scope="module")
def learned(kiln, folder):
    """With a two-sided, averaged limit that has its own rate, and a constant setpoint and disturbance."""
    spec = (
        kiln.spec.replace("{ max = 66 }", '{ min = 50, max = 66, rate = 0.02, average = "5min" }')
        .replace('["load"]', '["load", "ambient"]')
        .replace("[limits]", "vent = { min = 0, max = 2, max_step = 1 }\n[limits]")
    )
    return trained(folder, kiln().run(0, 2500), spec, "response")


@pytest.fixture(scope="module")
def followed(kiln, learned):
    return closed_loop(kiln(), learned[1])


def test_advice_settles_at_the_known_optimum(followed):
    advised, _ = followed
    assert advised["air"].mean() == pytest.approx(6, abs=0.3)
    assert 6.1 < advised["feed"].mean() < 6.55


def test_advice_keeps_the_limit_that_the_operators_broke(learned, followed):
    (risk,) = learned[0].limits
    assert risk.advised_percent <= risk.allowed_percent == 2 < risk.operators_percent
    assert (followed[0]["heat"].rolling_mean(5) > 66).mean() <= 0.02


def test_the_claimed_interval_holds_the_measured_gain(learned, followed):
    result, gain = learned[0], learned[0].gain_percent
    assert (result.verdict, result.method) == ("gain", "response")
    assert 0 < gain.low < followed[1] < gain.high


def test_advice_does_not_chatter(followed):
    assert followed[0]["air"].diff().abs().mean() < 0.02


def test_effects_are_stated_only_where_there_are_some(learned):
    assert directions(learned[0]) == {
        ("air", "fuel"): "mixed",
        ("air", "heat"): "cannot_tell",
        ("feed", "fuel"): "lowers",
        ("feed", "heat"): "raises",
        ("vent", "fuel"): "cannot_tell",
        ("vent", "heat"): "cannot_tell",
    }


def test_a_setpoint_that_never_moved_is_held_and_gets_a_step_test(kiln, learned):
    result, advisor = learned
    assert advisor.advise(kiln().run(3, 64)).setpoints["vent"] == 1
    assert [test.setpoint for test in result.step_tests] == ["vent"]


def test_the_files_say_what_the_result_says(learned, folder):
    result, report = learned[0], (folder / "report.html").read_text()
    assert json.loads((folder / "result.json").read_text())["gain_percent"] == result.gain_percent.model_dump()
    assert f"lower fuel by {result.gain_percent}" in report


def test_networks_learn_a_shape_that_no_square_has(kiln, tmp_path):
    """Fuel has a narrow dip with air at 6, on a slope that falls the other way."""

    def dipped(log):
        return log.with_columns(pl.col("fuel") + 0.2 * pl.col("air") - 4 * (-((pl.col("air") - 6) ** 2) / 0.5).exp())

    result, advisor = trained(tmp_path, dipped(kiln(effect=0).run(0, 4000)), kiln.spec.split("[limits]")[0], "auto")
    advised = kiln(effect=0).run(1, 200, SimpleNamespace(advise=lambda rows: advisor.advise(dipped(rows))))
    assert (result.verdict, result.method) == ("gain", "ensemble")
    assert (dipped(advised)["fuel"] - advised["fuel"])[100:].mean() < 0.2 * 6 - 0.8 * 4


def test_a_seed_gives_one_model_whatever_the_hash_seed_and_a_limit_that_is_not_reached(kiln, write, tmp_path):
    kiln().run(0, 1200).write_csv(tmp_path / "log.csv")
    command = [
        Path(sys.executable).with_name("trimtab"),
        "plant",
        "train",
        tmp_path / "log.csv",
        "--method",
        "response",
    ]
    command += ["--spec", write("plant.toml", kiln.spec)]
    for name, options in (("1", []), ("2", ["--time-limit", "900"])):
        subprocess.run(
            [*command, "--out", tmp_path / name, *options], env=os.environ | {"PYTHONHASHSEED": name}, check=True
        )
    assert json.loads((tmp_path / "1/result.json").read_text())["verdict"] == "gain"
    assert (tmp_path / "1/model.safetensors").read_bytes() == (tmp_path / "2/model.safetensors").read_bytes()


def test_bcq_learns_to_save_fuel(kiln, tmp_path, monkeypatch):
    monkeypatch.setattr("trimtab.plant.policies.bcq_training.UPDATES", 2_000)
    result, advisor = trained(tmp_path, kiln().run(0, 2500), kiln.spec.split("[limits]")[0], "bcq")
    advised, saved = closed_loop(kiln(), advisor)
    assert (result.verdict, result.method) == ("gain", "bcq")
    assert saved > 1.5
    assert advised["feed"].mean() > 6


def test_a_placebo_shows_no_gain_holds_and_proposes_step_tests(kiln, tmp_path):
    log = kiln(effect=0, chasing=0.5).run(0, 2500)
    assert np.corrcoef(log["feed"], log["fuel"])[0, 1] > 0.5
    result, advisor = trained(tmp_path, log, kiln.spec, "auto")
    advice = advisor.advise(log[-64:])
    assert (result.verdict, result.method, result.gain_percent.high) == ("no_gain_shown", "hold", 0)
    assert directions(result)["feed", "fuel"] == "cannot_tell"
    assert [(test.setpoint, test.output) for test in result.step_tests] == [("air", "fuel"), ("feed", "fuel")]
    assert advice.abstained
    assert advice.setpoints == log.select("air", "feed").row(-1, named=True)


def test_a_correlation_of_the_wrong_sign_is_seen_through(kiln, tmp_path):
    """The spec also has an expression to maximise, and neither limits nor disturbances."""
    plant = kiln(effect=0.5, chasing=0.5)
    log = plant.run(0, 4000)
    assert np.corrcoef(log["feed"], log["fuel"])[0, 1] > 0.2
    spec = kiln.spec.split("[limits]")[0].replace('disturbances = ["load"]', "")
    result, advisor = trained(tmp_path, log, spec.replace('minimize = "fuel"', 'maximize = "200 - fuel"'), "response")
    advised, saved = closed_loop(plant, advisor)
    assert (result.verdict, result.goal) == ("gain", "raise")
    assert directions(result)["feed", "200 - fuel"] == "raises"
    assert advised["feed"].mean() > log["feed"].mean() + 1
    assert saved > result.gain_percent.low


@pytest.mark.parametrize("kept", [pl.int_range(pl.len()) < 200, pl.int_range(pl.len()) % 8 < 5], ids=["short", "gappy"])
def test_a_log_with_too_few_windows_is_refused_and_nothing_is_written(kiln, write, tmp_path, kept):
    with pytest.raises(InputError, match="windows"):
        train(kiln().run(0, 1500).filter(kept), write("plant.toml", kiln.spec), tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_shuffled_rows_other_names_and_other_units_give_the_same_advice(kiln, write, tmp_path, monkeypatch):
    monkeypatch.setattr("trimtab.plant.policies.optimisation.UPDATES", 100)

    def renamed(log):
        return log.with_columns(pl.col("air") * 1e-7, pl.col("fuel") * 3.6e9, pl.col("heat") * 1.8 + 32).rename(names)

    names, log = {"air": "Luft", "fuel": "a", "spare": "zz"}, kiln().run(1, 1500)
    other = kiln.spec.replace("max = 10, max_step = 0.7", "max = 1e-6, max_step = 0.7e-7", 1).replace("66", "150.8")
    for old, new in names.items():
        other = other.replace(old, new)
    first = train(log, write("a.toml", kiln.spec), tmp_path / "a", method="response")
    shuffled = renamed(log).sample(fraction=1, shuffle=True, seed=0)
    second = train(shuffled, write("b.toml", other), tmp_path / "b", method="response")
    assert first.verdict == second.verdict == "gain"
    assert second.gain_percent.estimate == pytest.approx(first.gain_percent.estimate, rel=0.02)
    ours, theirs = advise(tmp_path / "a", log[-64:]), advise(tmp_path / "b", renamed(log[-64:]))
    assert [theirs.heading["Luft"] * 1e7, theirs.heading["feed"]] == pytest.approx([*ours.heading.values()], rel=0.02)
