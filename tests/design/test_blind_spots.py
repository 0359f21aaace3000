"""What an adaptive solver would step over, an even grid would miss, or an absolute tolerance would let through."""

import math
import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.integrate import quad

from trimtab import design
from trimtab.design.simulation.samples import interpolant

# A cart speeds up from rest, so s = t**2. What it picks up over a short stretch is 1/k of the integral of `input`.
CART = """
duration = 40
maximize = "final(q)"
[variables]
k = { min = 1, max = 4, start = 2 }
[states]
s = { rate = "v" }
v = { rate = "2" }
q = { rate = "(INPUT)/k" }
"""


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("where(s > 903 and s < 903.4, 1, 0)", lambda s: 903 < s < 903.4),
        ("max(0.2 - abs(s - 903.2), 0)", lambda s: max(0.2 - abs(s - 903.2), 0)),
        ("exp(-((s - 903.2)/0.1)**2)", lambda s: math.exp(-(((s - 903.2) / 0.1) ** 2))),
        ("road(s)", lambda s: max(0.2 - abs(s - 903.2), 0)),
    ],
    ids=["window", "corner", "smooth", "table"],
)
def test_a_short_event_that_a_state_sets_off_is_found(write, text, shape):
    write("road.csv", "s,h\n0,0\n903,0\n903.2,0.2\n903.4,0\n2000,0")
    path = write("p.toml", CART.replace("INPUT", text) + '[inputs]\nroad = { file = "road.csv", x = "s", y = "h" }')
    exact = quad(lambda s: shape(s) / (2 * math.sqrt(s)), 902, 905, points=[903, 903.2, 903.4])[0]
    assert design.simulate(path).objective == pytest.approx(exact / 2, rel=1e-4)
    if text.startswith("where"):
        result = design.optimize(path)
        assert (result.design["k"], result.objective) == pytest.approx((1, exact), rel=1e-4)


@pytest.mark.parametrize("duration", [10, 1e5, 1e11])
def test_a_short_early_peak_is_exact_however_long_the_run(write, duration):
    """b = k (exp(-k t) - exp(-2000 t))/(2000 - k), whose peak is 1/4 at k = 1000."""
    text = f"""
    duration = {duration}
    maximize = "k"
    variables.k = {{ min = 100, max = 1900, start = 300 }}
    states = {{ a = {{ start = 1, rate = "-k*a" }}, b = {{ rate = "k*a - 2000*b" }} }}
    limits."peak(b)" = {{ max = 0.25 }}
    """
    result = design.optimize(write("p.toml", text))
    assert (result.status, result.objective) == ("feasible", pytest.approx(1000, rel=3e-4))


def test_a_short_spike_in_the_middle_of_a_run_is_seen(write):
    """A logistic front, whose rate peaks at k/4 for about a millisecond, after half a minute."""
    text = """
    duration = 100
    minimize = "peak(4000*x*(1 - x)*on)"
    signals.on = "1/(1 + exp(-40*(c - 31.4)))"
    states = { c = { rate = "1" }, x = { start = 1e-30, rate = "4000*x*(1 - x)*on" } }
    """
    result = design.simulate(write("p.toml", text))
    on = 1 - math.exp(-40 * 30 * math.log(10) / 4000)  # when the integral of the gain has made up for the start
    assert result.objective == pytest.approx(1000 * on, rel=0.01)


@pytest.mark.parametrize("limit", ['"final(x) - gap" = { max = 0 }', '"lowest(gap - x)" = { min = 0 }'])
@pytest.mark.parametrize("metre", [1e-6, 1, 1e9])
def test_a_change_of_units_changes_no_design(write, limit, metre):
    """x rises to force/k, so the softest spring that keeps the gap is 4."""
    text = f"""
    duration = 30
    minimize = "k * gap"
    variables.k = {{ min = 0.01, max = 100, start = 0.02, scale = "log" }}
    constants = {{ force = {2e-6 * metre}, gap = {0.5e-6 * metre} }}
    states.x = {{ rate = "force/k - x" }}
    [limits]
    {limit}
    """
    result = design.optimize(write("p.toml", text))
    assert (result.status, result.design["k"]) == ("feasible", pytest.approx(4, rel=1e-4))
    assert design.simulate(write("p.toml", text), values={"k": 3.999}).status == "infeasible"


def test_samples_are_joined_without_overshoot_at_a_bounce_and_closely_where_smooth():
    times, fine = np.linspace(0, 1, 41), np.linspace(0, 1, 4001)
    signals = np.c_[np.where(times < 0.5, -times, 1 - times), np.sin(9 * times)]
    bounce, smooth = interpolant(times, signals)(fine).T
    assert (bounce.max(), smooth.max()) == pytest.approx((0.5, 1), rel=1e-4)


def test_sixteen_threads_corrupt_nothing(write):
    problem = write(
        "p.toml",
        CART.replace("INPUT", "where(t > k and t < 2*k, sin(s/100), 0)").replace("duration = 40", "duration = 10"),
    )
    program = (
        "import sys; from trimtab import design; from trimtab.search import cores\n"
        "cores.usable = lambda: 16; sys.setswitchinterval(1e-5)\n"
        "for seed in range(6):\n"
        "    print(design.optimize(sys.argv[1], method='pso', seed=seed % 2, simulations=49).objective)"
    )
    environment = os.environ | {"MALLOC_PERTURB_": "165"}
    done = subprocess.run([sys.executable, "-c", program, problem], env=environment, capture_output=True, check=True)
    assert done.stdout.split() == done.stdout.split()[:2] * 3
