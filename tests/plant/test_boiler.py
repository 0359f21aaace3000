"""The simulator against the sourced figures in docs/boiler.md."""

import numpy as np
import polars as pl
import pytest

from trimtab.plant.boiler.operation import operate, trial
from trimtab.plant.boiler.simulator import Boiler, Condition


def steady(o2=3.5, overfire=30, tilt=0, condition=None):
    """Mean readings, over the same loads, coal and noise every time."""
    boiler, setpoints = Boiler(0, condition), {"o2_setpoint": o2, "overfire_damper": overfire, "burner_tilt": tilt}
    return pl.DataFrame([boiler.step(setpoints) for _ in range(600)]).mean().row(0, named=True)


def test_efficiency_has_the_sourced_sensitivities():
    runs = pl.DataFrame(
        [steady(o2, overfire, tilt) for o2 in (3, 4, 5) for overfire in (0, 60) for tilt in (-15, 0, 15)]
    )
    causes = np.c_[runs.select("o2", "exit_gas_temperature", "ash_carbon", "co").to_numpy(), np.ones(len(runs))]
    o2, exit_gas, ash_carbon, *_ = np.linalg.lstsq(causes, runs["efficiency"].to_numpy(), rcond=None)[0]
    assert [o2, 10 * exit_gas, ash_carbon] == pytest.approx([-0.32, -0.45, -0.21], abs=0.01)


def test_over_fire_air_cuts_nox_by_two_fifths_for_little_efficiency():
    shut, opened = steady(4.5, 0), steady(4.5, 100)
    assert opened["nox"] / shut["nox"] == pytest.approx(0.6, abs=0.01)
    assert shut["efficiency"] - opened["efficiency"] == pytest.approx(0.13, abs=0.05)


def test_too_little_air_costs_more_than_it_saves():
    starved, lean, rich = (steady(o2) for o2 in (2, 3.2, 5))
    assert starved["co"] > 5 * lean["co"]
    assert lean["efficiency"] > max(starved["efficiency"], rich["efficiency"])


def test_usual_operation_lies_within_the_published_tests():
    usual = operate(0, 3000).median().row(0, named=True)
    published = {
        "o2": (2.8, 4.7),
        "exit_gas_temperature": (119, 150),
        "ash_carbon": (0.7, 1.7),
        "nox": (686, 1085),
        "efficiency": (93, 94.2),
    }
    assert {name: usual[name] for name, (low, high) in published.items() if not low <= usual[name] <= high} == {}


@pytest.mark.parametrize("condition", [Condition(fouling=1), Condition(hard_coal=1)])
def test_drift_costs_efficiency(condition):
    assert steady(condition=condition)["efficiency"] < steady()["efficiency"] - 0.3


def test_a_trial_tells_a_good_policy_from_an_unsafe_one():
    lean, rich = (
        trial(lambda rows, o2=o2: {"o2_setpoint": o2, "overfire_damper": 20, "burner_tilt": 0}, range(1), 200)
        for o2 in (3.3, 6)
    )
    assert lean.operators_efficiency == rich.operators_efficiency
    assert lean.gain_percent > 0 > rich.gain_percent
    assert lean.past_limit_percent < 5 < 90 < rich.past_limit_percent
