import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from trimtab import plant
from trimtab.cli import app
from trimtab.files.errors import NoAnswerError
from trimtab.plant.boiler.operation import SPEC_FILE, operate

STORED = Path(__file__).parents[1] / "plant" / "stored"
WATCHED = """
import atexit, sys
from trimtab.cli import main
atexit.register(lambda: print("jax" in sys.modules))
main()
"""


def trimtab(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("logs"), operate(0, 2000)
    rows.write_csv(folder / "log.csv")
    rows[:100].write_csv(folder / "short.csv")
    rows.drop("nox").write_csv(folder / "no_nox.csv")
    return folder


def test_advise_prints_the_same_advice_as_python():
    expected = plant.advise(STORED, STORED / "recent.csv")
    done = trimtab("plant", "advise", STORED, STORED / "recent.csv", "--json")
    assert (done.exit_code, json.loads(done.stdout)) == (0, expected.model_dump())
    assert trimtab("plant", "advise", STORED, STORED / "recent.csv").stdout == expected.summary() + "\n"


def test_training_with_no_time_still_writes_a_model_that_advises(logs, tmp_path):
    done = trimtab(
        "plant", "train", logs / "log.csv", "--spec", SPEC_FILE, "--out", tmp_path, "--time-limit", 0.01, "--json"
    )
    result = json.loads(done.stdout)
    assert (done.exit_code, result) == (0, json.loads((tmp_path / "result.json").read_text()))
    assert done.stderr.startswith("Reading the log")
    assert (result["verdict"], "--time-limit" in result["reason"]) == ("no_gain_shown", True)
    advice = json.loads(trimtab("plant", "advise", tmp_path, logs / "log.csv", "--json").stdout)
    assert list(advice["setpoints"]) == ["o2_setpoint", "overfire_damper", "burner_tilt"]


@pytest.mark.parametrize(
    ("log", "options", "named"),
    [
        ("absent.csv", [], "absent.csv"),
        ("short.csv", [], "windows"),
        ("no_nox.csv", [], "nox"),
        ("log.csv", ["--method", "magic"], "magic"),
        ("log.csv", ["--time-limit", "0"], "time limit"),
        ("log.csv", ["--seed", "-1"], "seed"),
    ],
)
def test_bad_input_exits_with_2_and_names_the_fault(logs, tmp_path, log, options, named):
    done = trimtab("plant", "train", logs / log, "--spec", SPEC_FILE, "--out", tmp_path / "model", "--json", *options)
    assert done.exit_code == 2
    assert named in json.loads(done.stdout)["error"]
    assert named in done.stderr
    assert not (tmp_path / "model").exists()


def test_a_folder_with_no_model_exits_with_2(logs):
    done = trimtab("plant", "advise", logs, logs / "log.csv")
    assert (done.exit_code, done.stdout) == (2, "")


def test_training_that_diverges_exits_with_3_and_saves_nothing(logs, tmp_path, monkeypatch):
    def diverge(*arguments):
        raise NoAnswerError("Training diverged.")

    monkeypatch.setattr("trimtab.plant.training.train.learn", diverge)
    done = trimtab("plant", "train", logs / "log.csv", "--spec", SPEC_FILE, "--out", tmp_path / "model")
    assert (done.exit_code, done.stderr) == (3, "Reading the log\nError: Training diverged.\n")
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("command", "code"),
    [
        (["--help"], 0),
        (["plant", "init", "log.csv"], 0),
        (["plant", "inspect", "log.csv", "--spec", SPEC_FILE, "--out", "check"], 0),
        (["plant", "train", "short.csv", "--spec", SPEC_FILE, "--out", "model"], 2),
        (["plant", "advise", STORED, STORED / "recent.csv"], 0),
    ],
    ids=["help", "init", "inspect", "a refusal to train", "advise"],
)
def test_light_commands_load_no_jax(logs, command, code):
    done = subprocess.run([sys.executable, "-c", WATCHED, *command], cwd=logs, capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (code, "False")


@pytest.mark.parametrize("name", plant.__all__)
def test_every_public_name_can_be_imported(name):
    assert getattr(plant, name).__name__ == name
