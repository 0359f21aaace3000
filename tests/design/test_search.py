import csv
import json
import logging
import math

import numpy as np
import pytest
from typer.testing import CliRunner

from trimtab import design
from trimtab.cli import app
from trimtab.design.checks.verification import best_verified
from trimtab.design.problem.source import read_source
from trimtab.design.search.evaluation import Evaluator, Outcome
from trimtab.design.simulation.simulation import Simulation
from trimtab.search.budget import Budget

# x = sin(w t)/w with w = sqrt(k/m). Its peak force is k/w, and a stroke of 0.5 needs w >= 2.
SPRING = """
duration = 3
minimize = "peak(k*x)"
[variables]
k = { min = 1, max = 16, start = 9 }
[constants]
m = 1
[states]
x = { rate = "v" }
v = { start = 1, rate = "-k*x/m" }
[limits]
"peak(x)" = { max = 0.5 }
"""


@pytest.mark.parametrize(("method", "within"), [("auto", 1e-4), ("cmaes", 5e-3)])
def test_the_optimum_on_the_limit(write, method, within):
    result = design.optimize(write("p.toml", SPRING), method=method, simulations=300)
    assert (result.status, result.objective) == ("feasible", pytest.approx(2, rel=within))
    assert result.variables["k"].breaks_a_limit
    assert result.simulations <= 300


def test_maximize_ends_on_a_bound_and_the_report_says_so(write, tmp_path):
    result = design.optimize(write("p.toml", SPRING.replace("minimize", "maximize")), tmp_path / "out")
    assert (result.start_objective, result.objective) == pytest.approx((3, 4))
    assert result.variables["k"].on_bound == "max"
    assert result.variables["k"].objective_percent == pytest.approx(100 * (1 - math.sqrt(15.25) / 4), rel=1e-3)
    assert "at its max" in (tmp_path / "out/report.html").read_text("utf-8")
    best, *_ = csv.DictReader((tmp_path / "out/evaluations.csv").read_text("utf-8-sig").splitlines())
    assert float(best["objective"]) == pytest.approx(4, rel=1e-4)


@pytest.mark.parametrize(
    ("variable", "best"),
    [("{ min = 1, max = 16, start = 9, integer = true }", 5), ("{ choices = [12, 3.3, 4.7] }", 4.7)],
)
def test_whole_numbers_and_catalogues(write, variable, best):
    text = SPRING.replace("{ min = 1, max = 16, start = 9 }", variable).replace("max = 0.5", "max = 0.49")
    assert design.optimize(write("p.toml", text)).design == {"k": best}


def test_integer_catalogue_and_continuous_variables_together(write):
    text = """
    duration = 1
    minimize = "final(x)"
    [variables]
    n = { min = 0, max = 60, start = 3, integer = true }
    c = { choices = [1, 2.2, 4.7, 10] }
    a = { min = 0, max = 9, start = 1 }
    [states]
    x = { rate = "1 + (n - 37.3)**2 + (c - 4)**2 + (a - c)**2" }
    """
    result = design.optimize(write("p.toml", text))
    assert result.design == {"n": 37, "c": 4.7, "a": pytest.approx(4.7, abs=0.02)}
    assert result.objective == pytest.approx(1.58, rel=1e-4)


def test_the_worst_condition_sets_the_design(write, tmp_path):
    path = write("p.toml", SPRING + "[conditions]\nempty = {}\nladen = { m = 2 }")
    result = design.optimize(path, tmp_path / "out")
    assert result.design["k"] == pytest.approx(8, rel=1e-4)
    assert result.conditions == pytest.approx({"empty": math.sqrt(8), "laden": 4}, rel=1e-4)
    assert (result.objective, result.limits["peak(x)"].value) == pytest.approx((4, 0.5), rel=1e-4)
    assert "laden" in (tmp_path / "out/report.html").read_text("utf-8")


@pytest.mark.parametrize(("tolerance", "worst"), [('k = "10%"', 2 * (1.1 / 0.9) ** 0.5), ("m = 0.1", 2.2)])
def test_a_design_keeps_its_limit_across_the_tolerance(write, tmp_path, tolerance, worst):
    result = design.optimize(write("p.toml", f"{SPRING}[tolerances]\n{tolerance}"), tmp_path / "out")
    # The stroke needs k/m of 4 or more at one end of the tolerance, and the force is the root of k*m.
    assert result.objective == pytest.approx(worst, rel=1e-4)
    assert result.robustness.keep_limits_percent == 100
    assert "of 100 samples keep every limit" in (tmp_path / "out/report.html").read_text("utf-8")


def test_no_feasible_design_gives_the_nearest_and_exit_code_3(write, tmp_path):
    path = write("p.toml", SPRING.replace("max = 0.5", "max = 0.1"))
    run = CliRunner().invoke(app, ["design", "optimize", str(path), "--out", str(tmp_path / "out"), "--json"])
    result = json.loads(run.stdout)
    assert (run.exit_code, result["status"], result["design"]) == (3, "infeasible", {"k": 16})
    assert result["limits"]["peak(x)"]["margin_percent"] == pytest.approx(-150, rel=1e-5)


def test_diverging_designs_are_counted_in_silence(write, capfd):
    text = """
    duration = 1
    maximize = "final(x)"
    [variables]
    a = { min = 0, max = 3, start = 2 }
    [states]
    x = { start = 1, rate = "a*x**2" }
    [limits]
    "peak(x)" = { max = 5 }
    """
    result = design.optimize(write("p.toml", text), simulations=150)
    assert (result.start_objective, result.design["a"]) == (None, pytest.approx(0.8, rel=1e-4))
    assert sum(result.failures.values()) > 5
    out, err = capfd.readouterr()
    assert not out
    assert [line for line in err.splitlines() if " simulations, " not in line] == []


def test_a_search_that_was_too_loose_is_refined_again(write, monkeypatch, caplog):
    monkeypatch.setattr(Simulation.__init__, "__defaults__", (3e-3, 128, False))
    monkeypatch.setattr(logging.getLogger("trimtab"), "propagate", True)
    text = """
    duration = 1
    maximize = "final(x)"
    [variables]
    a = { min = 5, max = 15, start = 9 }
    [states]
    x = { start = 1, rate = "a*x" }
    [limits]
    "final(x)" = { max = 2e4 }
    """
    with caplog.at_level(logging.INFO, "trimtab"):
        result = design.optimize(write("p.toml", text))
    assert "refined again" in caplog.text
    assert (result.status, result.objective) == ("feasible", pytest.approx(2e4, rel=1e-3))


def test_a_limit_as_small_as_the_solver_s_error_is_still_met_closely(write):
    text = """
    duration = 60
    minimize = "c"
    [variables]
    c = { min = 0.5, max = 0.6, start = 0.5 }
    [states]
    x = { start = 1, rate = "v" }
    v = { rate = "-9*x - c*v" }
    [limits]
    "peak(x, 50)" = { max = 1e-6 }
    """
    result, t = design.optimize(write("p.toml", text)), np.linspace(50, 52, 2001)
    decay = result.objective / 2
    rate = np.sqrt(9 - decay**2)
    exact = np.exp(-decay * t) * (np.cos(rate * t) + decay / rate * np.sin(rate * t))
    assert (result.status, np.abs(exact).max()) == ("feasible", pytest.approx(1e-6, rel=2e-3))


def test_a_window_may_move_with_the_design(write):
    text = """
    duration = 6
    minimize = "T + 10*integral(x, T)"
    [variables]
    T = { min = 0.1, max = 5, start = 4 }
    [states]
    x = { start = 1, rate = "-x" }
    """
    best = np.log(10) + 1 - 10 * np.exp(-6)
    assert design.optimize(write("p.toml", text), simulations=60).objective == pytest.approx(best, rel=3e-5)


def test_a_crowd_of_designs_on_the_edge_of_a_limit_does_not_hide_one_that_keeps_it(write):
    loose = Evaluator(Simulation(read_source(write("p.toml", SPRING))), Budget())
    # The search takes each of these to keep the stroke, which needs k >= 4.
    loose.outcomes = [Outcome(np.array([k]), np.array([k]), np.zeros(1)) for k in 3.9975 + 1e-4 * np.arange(60)]
    found = best_verified(loose).outcome
    assert (found.feasible, found.design[0]) == (True, pytest.approx(4, abs=1e-3))


def test_compare_gives_each_method_one_budget(write, tmp_path):
    result = design.compare(write("p.toml", SPRING), tmp_path / "out", simulations=60)
    assert [contender.method for contender in result.methods] == ["auto", "ddpg", "pso", "cmaes"]
    assert all(c.simulations <= 60 and 2 - 1e-4 < c.objective < 2.5 for c in result.methods)
    # This budget ends before the polish, and a rough refinement stays a little inside the limit.
    assert result.methods[0].objective == pytest.approx(2, rel=1e-3)
    assert "cmaes" in (tmp_path / "out/report.html").read_text("utf-8")
