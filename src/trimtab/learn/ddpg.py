"""Deep deterministic policy gradient (Lillicrap et al. 2016), for actions in [-1, 1]."""

from dataclasses import dataclass, field, replace

import jax
import jax.numpy as jnp
import optax
from jax import Array

from trimtab.learn.networks import STATIC, Network
from trimtab.learn.replay import Transitions
from trimtab.learn.steps import Trained, duplicate, over_batches


@dataclass(frozen=True)
class DDPGSettings:
    discount: float = 0.99
    actor_rate: float = 1e-4
    critic_rate: float = 1e-3
    soft_update: float = 0.005
    saturation_penalty: float = 1e-3
    """Weight on the square of the actor's output before tanh; a saturated tanh passes no gradient back."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class DDPG:
    """`actor(state)` gives the action before tanh, and `critic(state, action)` one value."""

    actor: Trained
    critic: Trained
    targets: tuple[Network, Network]
    settings: DDPGSettings = field(metadata=STATIC)

    @staticmethod
    def start(actor: Network, critic: Network, settings: DDPGSettings) -> "DDPG":
        trained = Trained.start(actor, settings.actor_rate), Trained.start(critic, settings.critic_rate)
        return DDPG(*trained, duplicate((actor, critic)), settings)

    def act(self, state: Array) -> Array:
        return act(self.actor.network, state)

    def update(self, batches: Transitions) -> tuple["DDPG", dict[str, Array]]:
        return _update(self, batches)


@jax.jit
def act(actor: Network, state: Array) -> Array:
    return jnp.tanh(actor(state))


def bellman_target(agent: DDPG, batch: Transitions) -> Array:
    """y[t] = r[t] + discount Q'(s[t+1], mu'(s[t+1])), with the target networks Q' and mu'."""
    actor, critic = agent.targets
    ahead = critic(batch.next_state, act(actor, batch.next_state))[:, 0]
    return batch.reward + agent.settings.discount * batch.continues * ahead


def _step(agent: DDPG, batch: Transitions) -> tuple[DDPG, dict[str, Array]]:
    target = bellman_target(agent, batch)

    def critic_loss(network: Network) -> tuple[Array, Array]:
        loss = jnp.mean((network(batch.state, batch.action)[:, 0] - target) ** 2)
        return loss, loss

    critic, loss = agent.critic.descend(critic_loss)

    def actor_loss(network: Network) -> tuple[Array, Array]:
        raw = network(batch.state)
        value = critic.network(batch.state, jnp.tanh(raw)).mean()
        return agent.settings.saturation_penalty * jnp.mean(raw**2) - value, value

    actor, value = agent.actor.descend(actor_loss)
    targets = optax.incremental_update((actor.network, critic.network), agent.targets, agent.settings.soft_update)
    return replace(agent, actor=actor, critic=critic, targets=targets), {"critic_loss": loss, "actor_value": value}


_update = over_batches(_step)
