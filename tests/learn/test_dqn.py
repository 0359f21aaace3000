import numpy as np
import pytest

from trimtab.learn.dqn import DQN, DQNSettings
from trimtab.learn.networks import MLP
from trimtab.learn.replay import Transitions

STATES = np.eye(3, dtype=np.float32)


def corridor(updates):
    """Action 0 quits for 0.5. Action 1 walks on, and pays 1 on leaving the third cell."""
    rng = np.random.default_rng(0)
    cell, walks = rng.integers(3, size=(updates, 32)), rng.integers(2, size=(updates, 32))
    reward = np.where(walks, cell == 2, 0.5)
    return Transitions(STATES[cell], walks, reward, STATES[(cell + 1) % 3], walks * (cell < 2))


def learner():
    network = MLP.start([3, 32, 2], np.random.default_rng(0))
    return DQN.start(network, DQNSettings(discount=0.6, rate=5e-3, copy_every=50))


def test_learns_the_corridor_s_values_and_policy():
    agent, _ = learner().update(corridor(800))
    values = np.array([[0.5, 0.36], [0.5, 0.6], [0.5, 1]])
    assert np.asarray(agent.values.network(STATES)) == pytest.approx(values, abs=0.02)
    assert agent.act(STATES).tolist() == [0, 1, 1]


def test_the_target_network_is_copied_only_at_its_interval():
    agent, _ = learner().update(corridor(25))
    assert np.array_equal(agent.target(STATES), learner().target(STATES))
    agent, _ = agent.update(corridor(25))
    assert np.array_equal(agent.target(STATES), agent.values.network(STATES))
