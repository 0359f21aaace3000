"""One quick pass through each job and its report. CI also runs this on the lowest versions of the libraries."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from trimtab.cli import app
from trimtab.plant.boiler.operation import SPEC_FILE, operate

STORED = Path(__file__).parents[1] / "plant" / "stored"


def result(*arguments):
    done = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def test_plant(tmp_path):
    operate(0, 600).write_csv(log := tmp_path / "log.csv")
    assert "o2_setpoint" in result("plant", "init", log, "--out", tmp_path / "plant.toml")["actions"]
    assert result("plant", "inspect", log, "--spec", SPEC_FILE, "--out", tmp_path / "check")["supports_advice"]
    assert not result("plant", "advise", STORED, STORED / "recent.csv")["abstained"]


def test_design(write, tmp_path):
    text = (
        'duration = 1\nminimize = "(final(x) - 2)**2 + 1"\nstates.x.rate = "a"\nvariables.a = {min=0, max=5, start=1}'
    )
    found = result("design", "optimize", write("p.toml", text), "--out", tmp_path / "out")
    assert found["design"]["a"] == pytest.approx(2, abs=0.01)


def test_landing(write, tmp_path):
    case = write("case.txt", "2 0  0 5 10 40 1 3 0 9  0 5 11 40 1 3 9 0")
    assert result("landing", "solve", case, "--method", "fcfs", "--out", tmp_path / "out")["cost"] == 3 * 8
    assert result("landing", "check", case, tmp_path / "out/schedule.csv")["valid"]
