import math
import re

import numpy as np
import pytest

from trimtab import design
from trimtab.design.problem.source import read_source
from trimtab.design.simulation.simulation import Simulation
from trimtab.files.errors import InputError, NoAnswerError

OSCILLATOR = """
duration = {duration}
minimize = "{goal}"
[variables]
k = {{ min = 1, max = 9, start = 4 }}
[states]
x = {{ start = {start}, rate = "v" }}
v = {{ rate = "{force} - k*x" }}
"""


def oscillator(goal="peak(x)", duration=10, start=1, force="0"):
    return OSCILLATOR.format(goal=goal, duration=duration, start=start, force=force)


def by_both_solvers(path):
    simulation = Simulation(read_source(path))
    problem = simulation.problem
    return np.array([simulation.respond(problem.start)[0].goals[0], simulation.verify(problem.start)[0].goals[0]])


@pytest.mark.parametrize(
    ("goal", "exact"),
    [
        ("peak(v)", 2),
        ("highest(x - 3)", -2),
        ("lowest(x)", -1),
        ("final(x)", math.cos(20)),
        ("integral(x)", math.sin(20) / 2),
        ("mean(x)", math.sin(20) / 20),
        ("rms(x)", math.sqrt(0.5 + math.sin(40) / 80)),
        ("peak(v)/peak(x) + k", 6),
    ],
)
def test_measures_of_a_cosine(write, goal, exact):
    assert by_both_solvers(write("p.toml", oscillator(goal))) == pytest.approx(exact, rel=2e-4)


@pytest.mark.parametrize(
    "force",
    [
        "where(t > 5, where(t < 5.001, 1000, 0), 0)",
        "1e5*(abs(t - 5.00023) < 5e-6)",
        "1000*(5 < t < 5.001)",
        "exp(-((t - 5.0337)/1e-3)**2)/(1e-3*sqrt(pi))",
    ],
)
def test_a_short_unit_impulse_is_not_stepped_over(write, force):
    assert by_both_solvers(write("p.toml", oscillator(start=0, force=force))) == pytest.approx(0.5, rel=1e-3)


@pytest.mark.parametrize(
    ("goal", "extra"), [("peak(clip(50*v, -1, 1))", ""), ("highest(fast)", 'fast = { rate = "1e9*(1 - fast)" }')]
)
def test_no_peak_is_read_into_a_corner(write, goal, extra):
    assert by_both_solvers(write("p.toml", oscillator(goal) + extra)) == pytest.approx(1, rel=1e-5)


def test_a_pulse_moves_with_the_design(write):
    simulation = Simulation(
        read_source(write("p.toml", oscillator("final(x)", start=0, force="1e4*(k < t < k + 1e-4)")))
    )
    assert simulation.respond(np.array([9.0]))[0].goals[0] == pytest.approx(math.sin(3) / 3, rel=5e-3)


def test_a_model_with_one_state_and_no_variables(write):
    path = write("p.toml", 'duration = 2\nminimize = "final(x)"\n[states]\nx = { start = 1, rate = "-x" }')
    assert design.simulate(path).objective == pytest.approx(math.exp(-2))
    with pytest.raises(InputError, match="nothing to tune"):
        design.optimize(path, method="pso")


def test_values_replace_the_start(write):
    path = write("p.toml", oscillator("peak(v)"))
    assert design.simulate(path, values={"k": 9}).objective == pytest.approx(3)
    with pytest.raises(InputError, match=r"'kk' to set\. Did you mean 'k'"):
        design.simulate(path, values={"kk": 9})


def test_a_response_that_blows_up_is_no_answer(write):
    with pytest.raises(NoAnswerError, match="simulation failed"):
        design.simulate(write("p.toml", oscillator(force="10*x**3")))


@pytest.mark.parametrize(("goal", "cause"), [("rms(x, 12)", "the window"), ("overshoot(x, 1)", "the signal starts at")])
def test_a_measure_that_has_no_value_says_why(write, goal, cause):
    with pytest.raises(NoAnswerError, match=re.escape(f"in {goal}, {cause}")):
        design.simulate(write("p.toml", oscillator(goal)))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("duration", "duraton", "'duraton' is not a key here. Did you mean 'duration'"),
        ("max = 9", "max = inf", r"variables\.k\.max"),
        ("start = 4", "start = 40", r"start \(40\) is outside 1 to 9"),
        ("k*x", "kk*x", r"states\.v\.rate: 'kk' is not defined"),
        ("k*x", "sine(x)", "sine"),
        ("k*x", "peak(x)", "known only after the run"),
        ('"peak(x)"', '"x"', "minimize changes over time"),
        ("[states]", "[constants]\nx = 1\n[states]", "'x' has two meanings"),
    ],
)
def test_errors_name_their_cause(write, old, new, cause):
    with pytest.raises(InputError, match=cause):
        design.simulate(write("p.toml", oscillator().replace(old, new)))


@pytest.mark.parametrize("name", ["absorber", "mass_damper", "short_pulse", "vehicle", "roll_former"])
def test_agrees_with_the_scipy_judge(shared, judge, name):
    path = shared / "design" / f"{name}.toml"
    result = design.simulate(path)
    verdict = judge("design_judge").Problem(path).evaluate(result.design)
    assert result.objective == pytest.approx(verdict["objective"], rel=1e-4)
    assert {text: limit.value for text, limit in result.limits.items()} == pytest.approx(verdict["limits"], rel=1e-4)
