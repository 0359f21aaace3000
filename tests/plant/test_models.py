"""The model's parts against answers that are known independently."""

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from trimtab.files.settings import check_settings
from trimtab.plant.logs.examination import Usable
from trimtab.plant.models.dataset import Dataset
from trimtab.plant.models.equation import past_means, whitened
from trimtab.plant.models.filters import first_order_lag
from trimtab.plant.models.identification import identify
from trimtab.plant.models.outputs import Outputs
from trimtab.plant.models.uncertainty import Uncertain
from trimtab.plant.spec import Spec
from trimtab.search.budget import Budget


@given(st.floats(0.5, 5000), st.integers(1, 200), st.floats(-3, 3))
def test_a_lag_is_scipys(time_constant, rows, start):
    values, keep = np.random.default_rng(rows).normal(size=(rows, 2)), np.exp(-1 / time_constant)
    expected = lfilter([1 - keep], [1, -keep], values, axis=0, zi=np.full((1, 2), keep * start))[0]
    np.testing.assert_allclose(first_order_lag(values, time_constant, start), expected, atol=1e-9)


def test_whitening_takes_away_the_weighted_past():
    values, weights = np.random.default_rng(0).normal(size=(1, 50)), np.array([0.5, 0.2, 0.1, -0.1, 0.2])
    expected = lfilter([1, -0.5, -0.2, -0.1, 0.1, -0.1, -0.1], [1], values)
    np.testing.assert_allclose(whitened(values, weights), expected, atol=1e-12)
    np.testing.assert_allclose(values - weights @ past_means(values, (0, 1, 2, 3, 4, 6)), expected, atol=1e-12)


def identified(columns, **spec):
    """The model of `y`, and draws of the settled effect of `u` on it, in their own units."""
    rows = len(columns["u"])
    settings = {"time": "t", "time_unit": "min", "period": "1min", "minimize": "y", **spec}
    settings["actions"] = {"u": {"min": -1e6, "max": 1e6, "max_step": 1e6}}
    usable = Usable.of({"t": np.arange(rows), **columns}, check_settings("The spec", settings, Spec))
    data = Dataset.of(usable.log, usable.profile)
    model = identify(data, Outputs(data.spec, data.profile, usable.log.formulas), Budget())
    plant = Uncertain.of(model.dynamics, [fit.equation for fit in model.fits], model.basis, np.random.default_rng(0))
    spread = dict(zip(data.spec.names, data.profile.spread, strict=True))
    return plant, plant.linear_gains(1)[:, 0, 0] * spread["y"] / spread["u"]


def steps(rng, rows, hold):
    return rng.normal(size=rows)[np.maximum.accumulate(np.arange(rows) * (rng.random(rows) < 1 / hold))]


def lag(values, rows):
    return lfilter([1 / rows], [1, 1 / rows - 1], values)


def test_the_error_of_a_settled_effect_is_honest():
    scores = []
    for rng in map(np.random.default_rng, range(30)):
        u, dead = steps(rng, 2000, 30), rng.integers(6)
        drift = 8 * lag(rng.normal(size=2000), 100)
        y = 50 + 2 * lag(np.r_[np.zeros(dead), u][:2000], rng.uniform(1, 12)) + drift + 0.5 * rng.normal(size=2000)
        gains = identified({"u": u, "y": y})[1]
        assert gains.std() < 0.5
        scores.append((gains.mean() - 2) / gains.std())
    assert np.count_nonzero(np.abs(scores) > 2) <= 3


def test_an_effect_is_found_where_feedback_reverses_the_correlation():
    rng, (u, y) = np.random.default_rng(0), np.zeros((2, 6000))
    upset = 20 * lag(rng.normal(size=6000), 200)
    for t in range(1, 6000):
        u[t] = u[t - 1] + (rng.random() < 0.1) * (y[t - 1] - u[t - 1] + 0.3 * rng.normal()) / 3
        y[t] = upset[t] - u[max(t - 2, 0)] + 0.1 * rng.normal()
    assert np.corrcoef(u, y)[0, 1] > 0.3
    assert identified({"u": u, "y": y})[1].mean() == pytest.approx(-1, abs=0.15)


@pytest.mark.parametrize(("leak", "is_store"), [(0, True), (1 / 40, False)])
def test_a_store_is_told_from_a_slow_lag(leak, is_store):
    rng, (u, y) = np.random.default_rng(0), np.zeros((2, 5000))
    for t in range(1, 5000):
        u[t] = rng.normal() - y[t - 1] if rng.random() < 0.15 else u[t - 1]
        y[t] = (1 - leak) * y[t - 1] + 0.1 * u[t] + 0.02 * rng.normal()
    assert identified({"u": u, "y": y})[0].stores(1).item() == is_store


def test_two_disturbances_that_say_the_same_are_not_both_dropped():
    rng = np.random.default_rng(0)
    u, load = steps(rng, 2000, 30), steps(rng, 2000, 50)
    columns = {"u": u, "load": load, "twin": 3 * load, "y": u + 4 * load + 0.1 * rng.normal(size=2000)}
    assert identified(columns, disturbances=["load", "twin"])[0].dynamics.deviation[0] < 0.05


def test_the_response_is_the_same_in_numpy_and_in_jax():
    rng = np.random.default_rng(0)
    u, load = steps(rng, 2000, 30), steps(rng, 2000, 50)
    columns = {"u": u, "load": load, "y": lag(u * load + u**2, 3) + 0.1 * rng.normal(size=2000)}
    dynamics, inputs = identified(columns, disturbances=["load"])[0].dynamics, rng.normal(size=(3, 50, 2)).astype("f4")
    assert dynamics.fast_response(inputs)[0].std() > 0.1
    np.testing.assert_allclose(
        dynamics.fast_response(jnp.array(inputs))[0], dynamics.fast_response(inputs)[0], atol=1e-4
    )
