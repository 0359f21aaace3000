import numpy as np
import pytest

from trimtab.search.budget import Budget
from trimtab.search.swarm import particle_swarm


def fly(costs, shape, rounds=80, budget=None):
    rng = np.random.default_rng(0)
    return particle_swarm(costs, rng.random(shape), rounds, rng, budget or Budget())


def test_finds_the_global_minimum_among_many_local_ones():
    def rastrigin(positions):
        x = 6 * (positions - [0.3, 0.8])
        return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=-1)

    found = fly(rastrigin, (30, 2))
    assert found.position == pytest.approx([0.3, 0.8], abs=1e-3)
    assert found.evaluations == 30 * 80


def test_swarms_side_by_side_each_find_their_own_minimum():
    centres = np.array([[0.1, 0.9], [0.7, 0.2], [0.5, 0.5]])
    found = fly(lambda positions: ((positions - centres[:, None]) ** 2).sum(axis=-1), (3, 12, 2))
    assert found.position == pytest.approx(centres, abs=1e-3)


def test_a_minimum_outside_the_box_gives_the_corner_exactly():
    assert fly(lambda positions: positions @ [1, -1], (12, 2)).position.tolist() == [0, 1]


def test_a_swarm_does_not_stick_to_a_wall_beside_the_minimum():
    found = fly(lambda positions: np.abs(positions[..., 0] - 0.01), (500, 8, 1), rounds=40)
    assert found.cost.max() < 0.005


def test_a_cost_that_is_nan_ranks_last():
    found = fly(lambda positions: np.where(positions[:, 0] < 0.5, np.nan, positions[:, 0]), (12, 1))
    assert 0.5 <= found.cost < 0.501


def test_a_spent_budget_still_gives_the_best_of_one_round():
    found = fly(lambda positions: positions[:, 0], (12, 1), budget=Budget(1e-12))
    assert (found.evaluations, found.cost) == (12, np.random.default_rng(0).random(12).min())
