"""Deep Q-learning (Mnih et al. 2015): replay, and a target network that is copied at intervals."""

from dataclasses import dataclass, field, replace

import jax
import jax.numpy as jnp
import optax
from jax import Array

from trimtab.learn.networks import STATIC, Network
from trimtab.learn.replay import Transitions
from trimtab.learn.steps import Trained, duplicate, over_batches


@dataclass(frozen=True)
class DQNSettings:
    discount: float = 0.99
    rate: float = 1e-3
    copy_every: int = 200


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class DQN:
    """`network(state)` gives one value per action, and a very low one for an action that is not allowed."""

    values: Trained
    target: Network
    updates: Array
    settings: DQNSettings = field(metadata=STATIC)

    @staticmethod
    def start(network: Network, settings: DQNSettings) -> "DQN":
        return DQN(Trained.start(network, settings.rate), duplicate(network), jnp.int32(0), settings)

    def act(self, state: Array) -> Array:
        return act(self.values.network, state)

    def update(self, batches: Transitions) -> tuple["DQN", dict[str, Array]]:
        return _update(self, batches)


@jax.jit
def act(network: Network, state: Array) -> Array:
    return jnp.argmax(network(state), axis=-1)


def bellman_target(agent: DQN, batch: Transitions) -> Array:
    """y[t] = r[t] + discount max_a Q'(s[t+1], a), with the target network Q'."""
    return batch.reward + agent.settings.discount * batch.continues * agent.target(batch.next_state).max(axis=-1)


def _step(agent: DQN, batch: Transitions) -> tuple[DQN, dict[str, Array]]:
    target = bellman_target(agent, batch)

    def value_loss(network: Network) -> tuple[Array, Array]:
        taken = jnp.take_along_axis(network(batch.state), batch.action.astype(int)[:, None], axis=1)[:, 0]
        loss = optax.huber_loss(taken, target).mean()
        return loss, loss

    values, loss = agent.values.descend(value_loss)
    updates = agent.updates + 1
    copied = optax.periodic_update(values.network, agent.target, updates, agent.settings.copy_every)
    return replace(agent, values=values, target=copied, updates=updates), {"value_loss": loss}


_update = over_batches(_step)
