import numpy as np
import pytest

from trimtab.files.errors import NoAnswerError
from trimtab.learn.ddpg import DDPG, DDPGSettings
from trimtab.learn.networks import MLP
from trimtab.learn.replay import Transitions
from trimtab.learn.steps import finite_metrics

STATES = np.array([[-0.8], [0], [0.8]], np.float32)


def trained(continues, scale=1.0):
    """The reward is 1 - (a - s/2)^2 and the state stays, so the best action is s/2."""
    rng = np.random.default_rng(0)
    state, action = rng.uniform(-1, 1, (2, 1_500, 64, 1)).astype(np.float32)
    reward = scale * (1 - (action - state / 2)[..., 0] ** 2)
    settings = DDPGSettings(discount=0.5, actor_rate=1e-3, critic_rate=3e-3, soft_update=0.05)
    agent = DDPG.start(MLP.start([1, 32, 1], rng), MLP.start([2, 48, 48, 1], rng), settings)
    return agent.update(Transitions(state, action, reward, state, np.full_like(reward, continues)))


@pytest.mark.parametrize(("continues", "value"), [(0, 1), (1, 2)], ids=["episode ends", "time-out bootstraps"])
def test_learns_the_best_action_and_its_value(continues, value):
    agent, _ = trained(continues)
    assert np.asarray(agent.act(STATES)) == pytest.approx(STATES / 2, abs=0.1)
    assert np.asarray(agent.critic.network(STATES, STATES / 2)) == pytest.approx(value, abs=0.06)


def test_divergence_stops_with_its_reason():
    with pytest.raises(NoAnswerError, match=r"diverged: the (critic loss|actor value) became (nan|inf)"):
        finite_metrics(trained(1, scale=1e38)[1])
