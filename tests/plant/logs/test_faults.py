import numpy as np
import pytest

from trimtab.plant.logs import faults


@pytest.fixture
def flow():
    return np.random.default_rng(0).normal(400, 8, 500).round(2)


def test_lost_decimal_points_are_found(flow):
    lost = np.arange(500) % 10 > 0
    assert (faults.lost_decimals(np.where(lost, flow * 1000, flow)) == lost).all()


@pytest.mark.parametrize("case", ["shutdown", "failure code", "switch", "clean"])
def test_other_changes_of_size_are_not_lost_decimals(flow, case):
    rows = np.arange(500)
    values = {
        "shutdown": np.where(rows < 100, flow / 1000, flow),
        "failure code": np.where(rows % 50, flow / 4, 9999),
        "switch": np.where(rows % 3, 1.0, 100.0),
        "clean": flow,
    }
    assert not faults.lost_decimals(values[case]).any()


def test_a_shut_valve_is_not_frozen(flow):
    flow[100:104], flow[200:230], flow[300:330] = 401, 402, 0
    assert np.flatnonzero(faults.frozen(flow, 12)).tolist() == list(range(201, 230))


def test_only_the_inner_points_of_a_straight_stretch_are_interpolated(flow):
    flow[100:111] = np.linspace(390, 410, 11)
    assert np.flatnonzero(faults.interpolated(flow)).tolist() == list(range(101, 110))
