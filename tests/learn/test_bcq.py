import jax
import jax.numpy as jnp
import numpy as np
import pytest

from trimtab.learn import bcq

STATES = np.zeros((50, 1), np.float32)


def trained(budget, phi=0.5):
    """The log's actions lie in [-0.6, 0.6]. An action a pays 1 + a and costs 1 + a, and the discount is 0.5."""
    rng = np.random.default_rng(0)
    action = rng.uniform(-0.6, 0.6, (4, 500, 32, 1)).astype(np.float32)
    networks = bcq.BCQNetworks.of_mlps(1, 1, 1, (16,), rng)
    settings = bcq.BCQSettings(discount=0.5, rate=3e-3, phi=phi, soft_update=0.05, pid=(1, 0.01, 0))
    agent = bcq.BCQ.start(networks, 1, jnp.array([budget], float), settings, jax.random.key(0))
    for a in action:
        agent, metrics = agent.update(bcq.CostedTransitions(0 * a, a, 1 + a[..., 0], 1 + a, 0 * a))
    return np.asarray(agent.act(STATES, jax.random.key(1))), metrics


def test_with_a_loose_budget_it_improves_on_the_log_by_phi_and_no_more():
    actions, metrics = trained(budget=100)
    assert actions == pytest.approx(0.5, abs=0.1)
    assert float(metrics["value"]) == pytest.approx(3, abs=0.2)
    assert metrics["multiplier"] == 0


def test_a_tight_budget_holds_in_training():
    # Holding a costs 2 (1 + a) in all, so a budget of 1.6 allows a = -0.2, at a price of 1 reward per cost.
    actions, metrics = trained(budget=1.6)
    assert float(metrics["cost"]) == pytest.approx(1.6, abs=0.1)
    assert float(metrics["multiplier"]) == pytest.approx(1, abs=0.2)
    assert actions.max() < 0


def linear(slope, offset=0.0):
    return jax.tree_util.Partial(lambda state, action: slope * action[..., :1] + offset)


@pytest.mark.parametrize(
    ("budget", "expected"), [(9, 0.4), (0.35, 0.2), (0.25, 0), (-9, -0.4)], ids=["loose", "tight", "twins", "unmet"]
)
def test_acting_takes_the_best_proposal_that_both_cost_critics_allow(budget, expected):
    latent = jnp.arctanh(jnp.array([[0.0, 0], [0.4, 0], [-0.4, 0], [0.2, 0]]))
    networks = bcq.BCQNetworks(None, linear(1), linear(0), (linear(1), linear(1)), (linear(1), linear(1, 0.1)))
    action = bcq.act(networks, jnp.zeros((1, 1)), latent[None], jnp.array([budget]), 0.05)
    assert float(action[0, 0]) == pytest.approx(expected, abs=1e-5)


def test_the_multiplier_follows_the_pid_law_and_is_never_negative():
    before = bcq.Multiplier(jnp.zeros(2), jnp.array([3.0, 1]), jnp.array([0.5, 0]))
    after = bcq.steer_multiplier(before, jnp.array([2.0, -4]), (0.1, 0.01, 1))
    assert after.value.tolist() == pytest.approx([0.2 + 0.05 + 1.5, 0])
    assert after.integral.tolist() == [5, 0]
