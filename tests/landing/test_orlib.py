import json
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from trimtab import landing
from trimtab.cli import app
from trimtab.files.errors import InputError
from trimtab.landing import rules
from trimtab.landing.commands import load
from trimtab.landing.traffic import Schedule

# Neighbours need 2, but the third aircraft needs 10 behind the first.
NO_TRIANGLE = "3 0\n0 0 10 99 1 1  999 2 10\n0 0 11 99 1 1  2 999 2\n0 0 12 99 1 1  10 2 999\n"


def test_fcfs_separates_every_pair_not_only_neighbours(write):
    result = landing.solve(write("a.txt", NO_TRIANGLE), method="fcfs")
    assert ([row.time for row in result.schedule], result.cost) == ([10, 12, 20], 9)


@pytest.mark.parametrize(
    ("last", "code", "faults"), [(20, 0, []), (14, 3, ["3 is 4 time units behind 1, but needs 10"])]
)
def test_check_on_the_command_line(write, last, code, faults):
    paths = write("a.txt", NO_TRIANGLE), write("s.csv", f"id,runway,time\n1,1,10\n2,1,12\n3,1,{last}\n")
    run = CliRunner().invoke(app, ["landing", "check", *map(str, paths), "--json"])
    assert (run.exit_code, json.loads(run.stdout)["faults"]) == (code, faults)


@settings(max_examples=150)
@given(seed=st.integers(0, 2**31), count=st.integers(1, 5))
def test_the_check_agrees_with_comparing_every_pair(tmp_path_factory, seed, count):
    rng, path = np.random.default_rng(seed), tmp_path_factory.getbasetemp() / "random.txt"
    gaps = rng.choice([0, 3], (count, count))
    runway, time = rng.integers(2, size=count), rng.integers(7, size=count)
    path.write_text(f"{count} 0 " + " ".join(f"0 0 5 9 1 1 {' '.join(map(str, row))}" for row in gaps))
    separated = all(
        runway[a] != runway[b] or time[b] - time[a] >= gaps[a, b] or time[a] - time[b] >= gaps[b, a]
        for a, b in combinations(range(count), 2)
    )
    assert (not rules.faults(load(path, 2, None)[0], Schedule(runway, time))) == separated


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (NO_TRIANGLE[:-5], "3 aircraft need 29 numbers, but there are 28"),
        (NO_TRIANGLE.replace("11", "nan"), "line 3: 'nan' is not a finite number"),
        ("id,wake,eta\n", "--airport"),
    ],
)
def test_errors_name_their_cause(write, text, cause):
    with pytest.raises(InputError, match=cause):
        landing.solve(write("a.txt", text), method="fcfs")


@pytest.mark.parametrize(
    ("name", "runways", "method"), [("airland8", 1, "fcfs"), ("airland8", 2, "pso"), ("airland9", 1, "pso")]
)
def test_schedules_pass_the_judge_at_the_cost_claimed(shared, judge, tmp_path, name, runways, method):
    path = shared / "landing/orlib" / f"{name}.txt"
    result = landing.solve(path, tmp_path, runways=runways, method=method)
    verdict = judge("landing_judge").judge(path, tmp_path / "schedule.csv", runways)
    assert verdict == {"cost": pytest.approx(result.cost, abs=0.01), "faults": []}
    assert result.method == method
    assert result.cost <= result.fcfs_cost
