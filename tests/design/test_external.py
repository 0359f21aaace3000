import json
import os
import signal
import subprocess
import sys
import time
from functools import reduce
from pathlib import Path

import pytest

from trimtab import design
from trimtab.design.problem.source import read_source
from trimtab.design.simulation.fmu import Fmu
from trimtab.design.simulation.solvers import SimulationError
from trimtab.files.errors import InputError, NoAnswerError
from trimtab.search import cores

# x = sin(w t)/w with w = sqrt(k). It follows the wanted motion exactly at k = 4.
PROBLEM = """
duration = 3
minimize = "0.01 + mean((x - sin(2*t)/2)**2)"
[variables]
k = { min = 1, max = 12, start = 9 }
[limits]
"peak(x)" = { max = 0.9 }
[model]
outputs = ["x"]
python = "model.py:spring"
"""
MODEL = """
import os, time
from pathlib import Path
import numpy as np

def spring(values):
    k, t, here = values["k"], np.linspace(0, 3, 601), Path(FOLDER)
    with open(here / "calls", "a") as calls:
        print(k, file=calls)
    EXTRA
    return {"t": t, "x": np.sin(k**0.5 * t) / k**0.5}
"""
WAIT_AT_THE_GATE = 'while (here / "gate").exists() and len((here / "calls").read_text().split()) > 12: time.sleep(0.02)'
FMU = """
import math
from pythonfmu import Fmi2Causality, Fmi2Slave, Fmi2Variability, Integer, Real

class Spring(Fmi2Slave):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.k, self.x, self.v = 1.0, 0.0, 1.0
        self.register_variable(Real("k", causality=Fmi2Causality.parameter, variability=Fmi2Variability.tunable))
        self.register_variable(Real("x", causality=Fmi2Causality.output))
        self.n = 1
        self.register_variable(Integer("n", causality=Fmi2Causality.parameter, variability=Fmi2Variability.tunable))
        self.register_variable(Real("v", causality=Fmi2Causality.local))

    def do_step(self, now, step):
        w = math.sqrt(self.k)
        c, s = math.cos(w * step), math.sin(w * step)
        self.x, self.v = c * self.x + s * self.v / w, c * self.v - s * w * self.x
        return True
"""
TRIMTAB = str(Path(sys.executable).with_name("trimtab"))


@pytest.fixture
def problem(write, tmp_path):
    def written(extra="", text=PROBLEM):
        write("model.py", MODEL.replace("FOLDER", repr(str(tmp_path))).replace("EXTRA", extra))
        return write("p.toml", text)

    return written


@pytest.fixture
def start():
    """Starts a command in a process group of its own, all of which is ended afterwards."""
    started = []

    def begun(*command):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        started.append(subprocess.Popen(list(map(str, command)), start_new_session=True, **quiet))
        return started[-1]

    yield begun
    for process in started:
        kill(process)


def kill(process):
    if process.returncode is None:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_until(ready):
    for _ in range(1200):
        if ready():
            return
        time.sleep(0.05)
    pytest.fail("this never happened")


def calls(folder):
    return (folder / "calls").read_text().split() if (folder / "calls").exists() else []


def test_a_python_function_reaches_the_optimum_and_its_prints_stay_off_stdout(problem, tmp_path):
    command = [TRIMTAB, "design", "optimize", problem("print('chatter')"), "--out", tmp_path / "out", "--json"]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert result["objective"] == pytest.approx(0.01, rel=1e-4)


def test_a_model_that_raises_hangs_or_crashes_ranks_last_with_its_reason(problem, tmp_path):
    text = PROBLEM.replace("min = 1, max = 12, start = 9", "choices = [4, 4.5, 5, 6, 8], start = 8")
    faults = "k == 4 and 1 / 0; k == 4.5 and time.sleep(600); k == 5 and os._exit(1)"
    result = design.optimize(problem(faults, text + 'timeout = "1s"'), tmp_path / "out")
    assert result.design == {"k": 6}
    assert result.failures == {
        "the model raised ZeroDivisionError: division by zero": 1,
        "the model ran past its timeout": 1,
        "the model crashed": 1,
    }
    rows = (tmp_path / "out/evaluations.csv").read_text("utf-8").splitlines()
    assert ["the model" in row for row in rows[-4:]] == [False, True, True, True]
    assert "the model crashed" in (tmp_path / "out/report.html").read_text("utf-8")


@pytest.mark.parametrize(("old", "new", "cause"), [(":spring", ":sprung", "mean 'spring'"), ("x", "y", "with 'y'")])
def test_a_wrong_name_is_an_error_of_the_input(problem, old, new, cause):
    with pytest.raises(InputError, match=cause):
        design.simulate(problem(text=PROBLEM.replace(old, new).replace("may", "max")))


def test_a_model_that_always_fails_leaves_no_failures_to_resume_from(problem, tmp_path):
    with pytest.raises(NoAnswerError, match="ZeroDivisionError"):
        design.optimize(problem("1 / 0"), tmp_path / "out", simulations=10)
    assert not (tmp_path / "out/unfinished.jsonl").exists()


def test_an_fmu_reaches_the_optimum_and_refuses_values_that_it_cannot_take(write, tmp_path):
    build = [sys.executable, "-m", "pythonfmu", "build", "-f", write("spring.py", FMU), "-d", tmp_path]
    subprocess.run(build, check=True, capture_output=True)
    text = PROBLEM.replace('python = "model.py:spring"', 'fmu = "Spring.fmu"')
    result = design.optimize(write("p.toml", text), simulations=80)
    assert (result.failures, result.objective) == ({}, pytest.approx(0.01, rel=1e-4))
    with pytest.raises(InputError, match=r"(?s)'n' has the type Integer.*does not let 'v' be set"):
        design.simulate(write("p.toml", text + "[constants]\nn = 2.5\nv = 1"))


def test_a_killed_run_resumes_to_the_same_result_without_repeating_itself(problem, write, start, tmp_path):
    path, journal = problem(WAIT_AT_THE_GATE), tmp_path / "out/unfinished.jsonl"
    whole = design.optimize(path)
    (tmp_path / "calls").unlink()
    gate, run = write("gate", ""), start(TRIMTAB, "design", "optimize", path, "--out", tmp_path / "out")
    wait_until(lambda: len(calls(tmp_path)) > 12)
    kill(run)
    stored = [str(json.loads(line)[0]) for line in journal.read_text().splitlines()[1:]]
    journal.write_text(journal.read_text() + '["a torn li')
    gate.unlink()
    (tmp_path / "calls").unlink()
    resumed = design.optimize(path, tmp_path / "out")
    assert resumed.model_dump(exclude={"seconds"}) == whole.model_dump(exclude={"seconds"})
    assert len(stored) >= 8
    verified = {"9.0", str(whole.design["k"])}
    assert not [k for k in set(calls(tmp_path)) - verified if any(f"[{k}]" in question for question in stored)]
    assert not journal.exists()


def test_a_cluster_that_loses_a_worker_gives_the_local_result(problem, write, start, tmp_path):
    from distributed import Client

    path, dask, found = problem(WAIT_AT_THE_GATE), Path(sys.executable).with_name("dask"), tmp_path / "scheduler.json"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", found]
    start(dask, "scheduler", "--port", 0, *local)
    workers = {name: start(dask, "worker", "--nthreads", 1, "--no-nanny", "--name", name, *local) for name in "ab"}
    alone = design.optimize(path)
    (tmp_path / "calls").unlink()
    with Client(scheduler_file=str(found), set_as_default=False) as client:
        client.wait_for_workers(2, timeout=60)
        gate, address = write("gate", ""), client.scheduler.address
        run = start(TRIMTAB, "design", "optimize", path, "--out", tmp_path / "out", "--scheduler", address)
        wait_until(lambda: len(calls(tmp_path)) > 12 or run.poll() is not None)
        busy = next(worker for worker, tasks in client.processing().items() if tasks)
        kill(workers[client.scheduler_info()["workers"][busy]["name"]])
    gate.unlink()
    assert run.wait(60) == 0
    spread = json.loads((tmp_path / "out/result.json").read_text())
    assert (spread["design"], spread["simulations"], spread["failures"]) == (alone.design, alone.simulations, {})


def test_conditions_and_tolerances_reach_a_python_function(problem):
    text = PROBLEM.replace("0.01 + mean((x - sin(2*t)/2)**2)", "peak(x)").replace(
        "min = 1, max = 12,", "choices = [9],"
    )
    text += '[constants]\nm = 1\n[conditions]\nempty = {}\nladen = { m = 4 }\n[tolerances]\nm = "10%"'
    result = design.optimize(problem('k /= values["m"]', text))
    assert result.conditions == pytest.approx({"empty": 1.1**0.5 / 3, "laden": 1.1**0.5 * 2 / 3}, rel=1e-4)
    assert result.robustness.worst_objective == pytest.approx(2 / 3 * 1.1**0.5, rel=2e-3)


@pytest.fixture
def fmu(write, tmp_path):
    """Builds the spring with `changes` to its code, and returns the problem's text."""

    def built(*changes, options=()):
        code = reduce(lambda text, change: text.replace(*change), changes, FMU)
        build = [sys.executable, "-m", "pythonfmu", "build", "-f", write("spring.py", code), "-d", tmp_path, *options]
        subprocess.run(build, check=True, capture_output=True)
        return PROBLEM.replace('python = "model.py:spring"', 'fmu = "Spring.fmu"\ntimeout = "20s"')

    return built


def test_an_fmu_s_fixed_step_is_kept_and_a_misspelt_constant_is_refused(write, fmu):
    text = fmu(
        ("import Fmi2C", "import DefaultExperiment, Fmi2C"),
        ("(Fmi2Slave):", "(Fmi2Slave):\n    default_experiment = DefaultExperiment(step_size=0.007)"),
        ("        w = ", "        step = 0.007\n        w = "),
        options=["--no-variable-step"],
    )
    assert design.simulate(write("p.toml", text), values={"k": 4}).objective == pytest.approx(0.01, rel=1e-6)
    with pytest.raises(InputError, match=r"no 'N', and no expression uses it\. Did you mean 'n'"):
        design.simulate(write("p.toml", text + "[constants]\nN = 2"))


def test_a_failed_run_of_an_fmu_does_not_spoil_the_next(write, fmu, monkeypatch):
    monkeypatch.setattr(cores, "usable", lambda: 1)
    spoilt = "        math.spoilt = getattr(math, 'spoilt', False) or self.k > 8.5\n        assert not math.spoilt\n"
    text = fmu(("        w = ", spoilt + "        w = ")).replace("max = 12", "max = 9")
    assert design.optimize(write("p.toml", text), method="pso", simulations=7).status == "feasible"


def test_a_step_that_an_fmu_discards_is_a_failure(write, fmu, tmp_path, monkeypatch):
    from fmpy import fmi1, fmi2

    def discard(*_, **__):
        raise fmi1.FMICallException("fmi2DoStep", fmi2.fmi2Discard)

    source = read_source(write("p.toml", fmu()))
    monkeypatch.setattr(fmi2.FMU2Slave, "doStep", discard)
    monkeypatch.setattr(fmi2.FMU2Slave, "getBooleanStatus", lambda *_: False)
    with pytest.raises(SimulationError, match="discarded a step"):
        Fmu(source.problem, tmp_path / "Spring.fmu")({"k": 4}, 1e-6, 100)


def test_workers_end_when_the_command_alone_is_killed(problem, write, start, tmp_path):
    path = problem('(here / f"pid{os.getpid()}").touch(); time.sleep(60)')
    run = start(TRIMTAB, "design", "simulate", path, "--out", tmp_path / "out")
    wait_until(lambda: list(tmp_path.glob("pid*")))
    run.kill()
    state = Path("/proc", next(tmp_path.glob("pid*")).name[3:], "stat")
    wait_until(lambda: not state.exists() or ") Z" in state.read_text())
