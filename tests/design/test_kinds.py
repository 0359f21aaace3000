"""Sizing, fronts, frequency responses, fits, long inputs and expensive models, on problems with known answers."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import curve_fit
from scipy.signal import lsim

from trimtab import design
from trimtab.files.errors import InputError, NoAnswerError


def box(**ranges):
    return {name: {"min": low, "max": high, "start": start} for name, (low, high, start) in ranges.items()}


def test_a_coil_spring_is_sized_with_no_time_axis(tmp_path):
    """Arora's tension spring, whose least weight is 0.012665."""
    limits = [
        "1 - coil**3*turns/(71785*wire**4)",
        "(4*coil**2 - wire*coil)/(12566*(coil*wire**3 - wire**4)) + 1/(5108*wire**2) - 1",
        "1 - 140.45*wire/(coil**2*turns)",
    ]
    problem = design.Problem(
        minimize="(turns + 2)*coil*wire**2",
        variables=box(wire=(0.05, 0.2, 0.1), coil=(0.25, 1.3, 1), turns=(2, 15, 8)),
        limits={text: {"max": 0} for text in limits},
    )
    assert design.optimize(problem, tmp_path).objective == pytest.approx(0.012665, rel=1e-3)
    whole = design.optimize(problem.changed(variables={"turns": {"integer": True}}), simulations=1500)
    assert (whole.design["turns"], whole.objective) == (11, pytest.approx(0.012666, rel=1e-3))
    assert whole.frame("evaluations")["objective"].min() < whole.objective * 1.001
    with pytest.raises(InputError, match="duration is missing"):
        design.optimize(problem.changed(minimize="peak(coil)"))


def test_a_sharp_minimum_is_reached():
    problem = {"minimize": "sqrt((a - 0.3)**2 + 50*(b - a**2)**2)", "variables": box(a=(-2, 2, -1), b=(-2, 2, 2))}
    for offset in (0, 5):
        result = design.optimize(problem | {"minimize": f"{offset} + {problem['minimize']}"})
        assert result.objective - offset < 5e-5 * (result.start_objective - offset)


def test_a_concave_front_is_evenly_covered(tmp_path):
    """ZDT2, whose front is f2 = 1 - f1**2."""
    problem = {
        "minimize": ["a", "g*(1 - (a/g)**2)"],
        "signals": {"g": "1 + 4.5*(b + c)"},
        "variables": box(a=(0, 1, 0.5), b=(0, 1, 0.5), c=(0, 1, 0.5)),
    }
    result = design.optimize(problem, tmp_path)
    first, second = np.transpose([point.objectives for point in result.front])
    assert second == pytest.approx(1 - first**2, abs=1e-3)
    assert (first[0], first[-1]) == pytest.approx((0, 1), abs=1e-3)
    steps = np.hypot(np.diff(first), np.diff(second))
    assert steps.max() < 1.6 * steps.min()
    assert result.frame("front").height == 21
    assert sum(point.knee for point in result.front) == 1


def test_a_worst_case_between_the_corners_is_found():
    problem = {
        "minimize": "(a - 2)**2 + 1/(1 + 20*(b - 0.3)**2)",
        "variables": box(a=(0, 4, 3)),
        "constants": {"b": 0},
        "tolerances": {"a": 0.5, "b": 1},
    }
    assert design.optimize(problem).objective == pytest.approx(1.25, rel=1e-3)


def test_the_frequency_response_is_that_at_the_equilibrium(tmp_path):
    """A hardening spring under a load of 10 rests at 2, where its stiffness is 13."""
    problem = design.Problem(
        minimize="peak_gain(load, x)",
        constants={"load": 10, "c": 0.5},
        states={"x": {"rate": "v"}, "v": {"rate": "load - x - x**3 - c*v"}},
        limits={"natural_frequency()": {"min": 1}, "damping_ratio()": {"min": 0.01}},
    )
    result, zeta = design.simulate(problem, tmp_path), 0.25 / 13**0.5
    assert result.objective == pytest.approx(1 / (13 * 2 * zeta * (1 - zeta**2) ** 0.5), rel=1e-8)
    assert [limit.value for limit in result.limits.values()] == pytest.approx([13**0.5, zeta])
    assert "The phase in" in (tmp_path / "report.html").read_text("utf-8")
    for damping, reason in [(-0.1, "unstable"), (0, "no bound")]:
        with pytest.raises(NoAnswerError, match=reason):
            design.simulate(problem, values={"c": damping})


@pytest.mark.parametrize("cubic", ["", " - 1e-9*x**3"])
def test_a_long_input_gives_the_exact_response(tmp_path, cubic):
    times, force = np.linspace(0, 10, 401), np.random.default_rng(0).normal(size=401)
    pl.DataFrame({"t": times, "f": force}).write_csv(tmp_path / "force.csv")
    problem = {
        "duration": 10,
        "minimize": "final(x)",
        "variables": box(c=(1, 1, 1)),
        "inputs": {"f": {"file": str(tmp_path / "force.csv"), "x": "t", "y": "f"}},
        "states": {"x": {"rate": "v"}, "v": {"rate": f"f(t) - 40*x - c*v{cubic}"}},
    }
    result, exact = design.optimize(problem), lsim(([1], [1, 1, 40]), force, times)[1][-1]
    assert [result.objective, result.frame("evaluations")["objective"][0]] == pytest.approx([exact] * 2, rel=1e-6)


def measured(folder, name, **columns):
    pl.DataFrame(columns).write_csv(folder / name)
    return {"file": str(folder / name), "time": "t"}


def test_a_fit_finds_a_fast_vibration_from_a_far_start_with_the_standard_errors_of_curve_fit(tmp_path):
    def exact(t, k, c):
        turning = np.sqrt(k - c**2 / 4)
        return np.exp(-c * t / 2) * (np.cos(turning * t) + c / 2 / turning * np.sin(turning * t))

    rng = np.random.default_rng(1)
    times = np.sort(rng.uniform(0, 10, 300))
    readings = exact(times, 150, 0.3) + 0.02 * rng.normal(size=300)
    model = {"states": {"x": {"start": 1, "rate": "v"}, "v": {"rate": "-k*x - c*v"}}}
    run = measured(tmp_path, "a.csv", t=times, y=readings) | {"columns": {"x": "y"}}
    result = design.fit(model | {"variables": box(k=(1, 400, 20), c=(0, 5, 1)), "measured": run}, tmp_path / "fit")
    best, covariance = curve_fit(exact, times, readings, [150, 0.3])
    assert list(result.design.values()) == pytest.approx(best, rel=1e-4)
    assert list(result.standard_errors.values()) == pytest.approx(np.sqrt(covariance.diagonal()), rel=0.01)
    assert result.doubts() == []
    used = model | {"minimize": "natural_frequency()", "constants": {"k": 1, "c": 0}}
    assert design.simulate(used | {"fitted": str(tmp_path / "fit/result.json")}).objective == pytest.approx(
        best[0] ** 0.5, rel=1e-4
    )


def test_several_runs_and_signals_and_parameters_that_the_data_cannot_tell_apart(tmp_path):
    rng, times, runs = np.random.default_rng(2), np.linspace(0, 4, 30), []
    for dose in (1, 3):
        left, noise = dose * np.exp(-0.6 * times), rng.normal(size=(2, 30))
        table = measured(
            tmp_path, f"{dose}.csv", t=times, a=left + 0.01 * noise[0], b=500 * (dose - left) + 20 * noise[1]
        )
        runs.append(table | {"columns": {"left": "a", "made": "b"}, "constants": {"dose": dose}})
    problem = {
        "variables": box(rate=(0.1, 5, 2), share=(0.1, 1, 0.9), gain=(10, 2000, 100)),
        "constants": {"dose": 1},
        "states": {"left": {"start": "dose", "rate": "-rate*share*left"}, "made": {"rate": "gain*rate*share*left"}},
        "measured": runs,
    }
    result = design.fit(problem)
    assert (result.indistinguishable, result.standard_errors["rate"]) == ([["rate", "share"]], None)
    assert result.design["rate"] * result.design["share"] == pytest.approx(0.6, rel=0.01)
    assert result.design["gain"] == pytest.approx(500, abs=3 * result.standard_errors["gain"])
    assert result.residual_rms == pytest.approx({"left": 0.01, "made": 20}, rel=0.25)
    few = measured(tmp_path, "few.csv", t=[1, 2], a=[0.5, 0.3]) | {"columns": {"left": "a"}}
    with pytest.raises(InputError, match="2 readings cannot fit 3"):
        design.fit(problem | {"measured": few})


@pytest.mark.parametrize(
    ("cap", "extra"), [(30, {}), (20, {"tolerances": {"a": 0.1}}), (9, {"limits": {"y - a": {"min": 0}}})]
)
def test_an_expensive_model_is_called_no_more_than_the_cap(write, tmp_path, cap, extra):
    code = f"def f(v):\n    print(file=open({str(tmp_path / 'calls')!r}, 'a'))\n"
    model = write("m.py", code + "    return {'y': (v['a'] - 1)**2 + 3*(v['b'] + v['a'])**2}")
    problem = {
        "minimize": "y",
        "model": {"python": f"{model}:f", "outputs": ["y"]},
        "variables": box(a=(-3, 3, -2), b=(-3, 3, 0)),
    }
    result = design.optimize(problem | extra, simulations=cap)
    assert len((tmp_path / "calls").read_text()) == result.simulations <= cap
    assert result.objective < (result.start_objective if extra else 1e-6)
