import math
from importlib.resources import files

import numpy as np
import pytest
from scipy.optimize import brentq

from trimtab import design
from trimtab.files.errors import InputError

RAMP = '[states]\nx = { rate = "1" }'
LAG = '[states]\nx = { rate = "1 - x" }'
RINGING = '[states]\nx = { rate = "v" }\nv = { rate = "1 - x - 0.6*v" }'
LATE = '[signals]\nu = "2*(1 - x)"\n[states]\nx = { rate = "delay(u, 0.25)" }'
THREE_LAGS = """[constants]
k = 4
[signals]
u = "k*(1 - x)"
[states]
a = { rate = "u - a" }
b = { rate = "a - b" }
x = { rate = "b - x" }"""
TABLE = '[inputs]\nroad = { file = "road.csv", x = "time", y = "height" }\n[states]\nx = { rate = "road(t)" }'


def measured(write, goal, model, **values):
    return design.simulate(write("p.toml", f'duration = 10\nminimize = "{goal}"\n{model}'), values=values).objective


@pytest.mark.parametrize(
    ("goal", "model", "exact"),
    [
        ("mean(x, 1.3, 2.9)", RAMP, 2.1),
        ("integral(x, 7.1)", RAMP, (100 - 7.1**2) / 2),
        ("peak(x, 0, 3.33)", RAMP, 3.33),
        ("lowest(x, 4.44)", RAMP, 4.44),
        ("rms(x, 0, 3)", RAMP, math.sqrt(3)),
        ("final(x, 0, 6.1)", RAMP, 6.1),
        ("settling_time(x, 1)", LAG, math.log(50)),
        ("settling_time(x, 1, 0.1)", LAG, math.log(10)),
        ("overshoot(x, 1)", LAG, 0),
        ("overshoot(x, 1)", RINGING, 100 * math.exp(-0.3 * math.pi / math.sqrt(0.91))),
        # L = 2 exp(-s/4)/s has a gain of 1 at 2 rad/s, and half a turn of lag at 2 pi rad/s.
        ("phase_margin(u)", LATE, 90 - math.degrees(0.5)),
        ("delay_margin(u)", LATE, math.pi / 4 - 0.25),
        ("gain_margin(u)", LATE, 20 * math.log10(math.pi)),
        ("gain_margin(u)", THREE_LAGS, 20 * math.log10(2)),
        ("phase_margin(u)", THREE_LAGS, 180 - 3 * math.degrees(math.atan(math.sqrt(4 ** (2 / 3) - 1)))),
        ("final(delay(sin(t), 0.7))", RAMP, math.sin(9.3)),
    ],
)
def test_against_closed_forms(write, goal, model, exact):
    assert measured(write, goal, model) == pytest.approx(exact, rel=1e-5, abs=1e-7)


def test_an_unstable_loop_has_a_negative_margin(write):
    assert measured(write, "gain_margin(u)", THREE_LAGS, k=16) == pytest.approx(-20 * math.log10(2), rel=1e-5)


def test_a_response_that_never_settles_takes_longer_than_the_run(write):
    assert measured(write, "settling_time(x, 2)", LAG) > 10


@pytest.mark.parametrize(
    ("goal", "exact"),
    [("final(x)", 0.001 * 1000 + 1.998 + 4 * 2), ("peak(road_slope(t))", 1e6), ("peak(road(t))", 1e3)],
)
def test_a_table_is_followed_through_a_narrow_spike_and_held_past_its_end(write, goal, exact):
    write("road.csv", "time,height\ns,m\n0,0\n4,0\n4.001,1000\n4.002,0\n6,2\n")
    assert measured(write, goal, TABLE) == pytest.approx(exact, rel=1e-5)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [("0,0\n1,1\n1,2", "line 4.*repeats"), ("0,0\n1,\n2,2", "line 3.*height"), ("0,0", "two or more")],
)
def test_a_faulty_table_is_named(write, rows, cause):
    write("road.csv", f"time,height\n{rows}\n")
    with pytest.raises(InputError, match=cause):
        measured(write, "final(x)", TABLE)


def test_the_servo_keeps_its_phase_margin_with_the_exact_delay(write):
    nominal = (files("trimtab.design") / "examples/servo.toml").read_text("utf-8").partition("[tolerances]")[0]
    result = design.optimize(write("servo.toml", nominal), simulations=40)
    position, speed, reset = result.design.values()

    def margin(load):
        def loop(frequency):
            s = 1j * frequency
            coupling = 400 + 0.08 * s
            motor = 1 / (2e-3 * s**2 + coupling * load * s**2 / (load * s**2 + coupling))
            return speed * (1 + 1 / (reset * s)) * (position + s) * motor * np.exp(-2e-3 * s)

        grid = np.geomspace(0.1, 1e4, 20_000)
        before = np.flatnonzero(np.diff(np.abs(loop(grid)) > 1))
        crossings = [brentq(lambda w: abs(loop(w)) - 1, grid[i], grid[i + 1]) for i in before]
        return min(abs(np.angle(-loop(w), deg=True)) for w in crossings)

    exact = min(margin(2e-3), margin(5e-3))
    assert exact >= 45 - 1e-3
    assert result.limits["phase_margin(command)"].value == pytest.approx(exact, abs=1e-2)
    assert result.objective < result.start_objective / 2
