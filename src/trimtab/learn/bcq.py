"""Batch-constrained Q-learning (Fujimoto et al. 2019) with cost critics, for actions in [-1, 1].

A conditional VAE proposes what the logged policy would do, a perturbation network improves each proposal a little,
and critics choose among them. Each cost has a budget, held by a Lagrange multiplier under PID control.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from trimtab.learn.bcq_policy import BCQNetworks, act, pick, propose, worst_cost
from trimtab.learn.networks import STATIC, Network
from trimtab.learn.steps import Trained, duplicate, over_batches

jax.tree_util.register_dataclass(BCQNetworks)


@dataclass(frozen=True)
class BCQSettings:
    discount: float = 0.99
    rate: float = 1e-3
    samples: int = 10
    phi: float = 0.05
    twin_mix: float = 0.75
    kl_weight: float = 0.5
    soft_update: float = 0.005
    pid: tuple[float, float, float] = (0.1, 0.003, 0.001)


class CostedTransitions(NamedTuple):
    """Logged transitions. None is terminal, and `cost` has one column per constraint."""

    state: Any
    action: Any
    reward: Any
    cost: Any
    next_state: Any


class Multiplier(NamedTuple):
    value: Array
    integral: Array
    error: Array


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class BCQ:
    vae: Trained
    perturbation: Trained
    critics: Trained
    targets: Any
    multiplier: Multiplier
    budget: Array
    key: Array
    actions: int = field(metadata=STATIC)
    settings: BCQSettings = field(metadata=STATIC)

    @staticmethod
    def start(networks: BCQNetworks, actions: int, budget: Array, settings: BCQSettings, key: Array) -> "BCQ":
        """`budget` is the largest discounted sum allowed for each cost."""
        critics = networks.reward_critics, networks.cost_critics
        parts = (networks.encoder, networks.decoder), networks.perturbation, critics
        vae, perturbation, trained_critics = (Trained.start(part, settings.rate) for part in parts)
        multiplier = Multiplier(*(jnp.zeros_like(budget) for _ in range(3)))
        targets = duplicate((networks.perturbation, critics))
        return BCQ(vae, perturbation, trained_critics, targets, multiplier, duplicate(budget), key, actions, settings)

    @property
    def networks(self) -> BCQNetworks:
        encoder, decoder = self.vae.network
        return BCQNetworks(encoder, decoder, self.perturbation.network, *self.critics.network)

    def act(self, state: Array, key: Array) -> Array:
        latent = draw_latent(key, (self.settings.samples,), self.actions)
        return _act(self.networks, state, latent, self.budget, self.settings.phi)

    def update(self, batches: CostedTransitions) -> tuple["BCQ", dict[str, Array]]:
        return _update(self, batches)


def draw_latent(key: Array, shape: tuple[int, ...], actions: int) -> Array:
    """Latent codes near the mode, which keeps proposals to what the log shows often."""
    return jnp.clip(jax.random.normal(key, (*shape, 2 * actions)), -0.5, 0.5)


def vae_loss(vae: tuple[Network, Network], batch: CostedTransitions, key: Array, kl_weight: float) -> Array:
    """|a[t] - G(s[t], z)|^2 + kl_weight KL(N(mu, sigma) || N(0, 1)), with z drawn from the encoder."""
    encoder, decoder = vae
    mean, log_spread = jnp.split(encoder(batch.state, batch.action), 2, axis=-1)
    log_spread = jnp.clip(log_spread, -4, 4)
    latent = mean + jnp.exp(log_spread) * jax.random.normal(key, mean.shape)
    error = jnp.mean((jnp.tanh(decoder(batch.state, latent)) - batch.action) ** 2)
    return error + kl_weight * jnp.mean(0.5 * (mean**2 + jnp.exp(2 * log_spread) - 1) - log_spread)


def bellman_targets(agent: BCQ, batch: CostedTransitions, key: Array) -> tuple[Array, Array]:
    """r[t] + discount Qr'(s[t+1], a) and c[t] + discount Qc'(s[t+1], a), at the best proposal a.

    The first twins rank the proposals by Qr - lambda Qc. Both twins then value the winner, mixed towards the
    lower reward and the higher cost.
    """
    settings = agent.settings
    perturbation, (reward_critics, cost_critics) = agent.targets
    state = batch.next_state[:, None]
    latent = draw_latent(key, (len(state), settings.samples), agent.actions)
    actions = propose(agent.vae.network[1], perturbation, state, latent, settings.phi)
    scores = reward_critics[0](state, actions)[..., 0]
    if cost_critics:
        scores -= cost_critics[0](state, actions) @ agent.multiplier.value
    best = pick(actions, scores)

    def ahead(twins: tuple[Network, ...], weight_of_lower: float) -> Array:
        first, second = (critic(batch.next_state, best) for critic in twins)
        return weight_of_lower * jnp.minimum(first, second) + (1 - weight_of_lower) * jnp.maximum(first, second)

    reward = batch.reward[:, None] + settings.discount * ahead(reward_critics, settings.twin_mix)
    cost_ahead = jnp.maximum(ahead(cost_critics, 1 - settings.twin_mix), 0) if cost_critics else 0
    return reward, batch.cost + settings.discount * cost_ahead


def steer_multiplier(multiplier: Multiplier, error: Array, pid: tuple[float, float, float]) -> Multiplier:
    """lambda = max(0, Kp e + Ki sum(e) + Kd max(0, e - e_before)), with e the cost over budget (Stooke 2020)."""
    integral = jnp.maximum(multiplier.integral + error, 0)
    value = pid[0] * error + pid[1] * integral + pid[2] * jnp.maximum(error - multiplier.error, 0)
    return Multiplier(jnp.maximum(value, 0), integral, error)


def _step(agent: BCQ, batch: CostedTransitions) -> tuple[BCQ, dict[str, Array]]:
    settings = agent.settings
    key, vae_key, target_key, policy_key = jax.random.split(agent.key, 4)
    goals = bellman_targets(agent, batch, target_key)

    def imitation_loss(networks: tuple[Network, Network]) -> tuple[Array, Array]:
        loss = vae_loss(networks, batch, vae_key, settings.kl_weight)
        return loss, loss

    def critic_loss(networks: tuple[tuple[Network, ...], ...]) -> tuple[Array, list[Any]]:
        losses = [
            sum((jnp.mean((critic(batch.state, batch.action) - goal) ** 2) for critic in twins), jnp.float32(0))
            for twins, goal in zip(networks, goals, strict=True)
        ]
        return losses[0] + losses[1], losses

    vae, imitation = agent.vae.descend(imitation_loss)
    critics, (reward_loss, cost_loss) = agent.critics.descend(critic_loss)
    reward_critics, cost_critics = critics.network
    latent = draw_latent(policy_key, (len(batch.state),), agent.actions)

    def policy_loss(network: Network) -> tuple[Array, tuple[Array, Array]]:
        action = propose(vae.network[1], network, batch.state, latent, settings.phi)
        value = reward_critics[0](batch.state, action).mean()
        cost = worst_cost(cost_critics, batch.state, action).mean(axis=0)
        return agent.multiplier.value @ cost - value, (value, cost)

    perturbation, (value, cost) = agent.perturbation.descend(policy_loss)
    agent = replace(
        agent,
        vae=vae,
        perturbation=perturbation,
        critics=critics,
        targets=optax.incremental_update((perturbation.network, critics.network), agent.targets, settings.soft_update),
        multiplier=steer_multiplier(agent.multiplier, cost - agent.budget, settings.pid),
        key=key,
    )
    losses = {"vae_loss": imitation, "reward_critic_loss": reward_loss, "cost_critic_loss": cost_loss}
    return agent, losses | {"value": value, "cost": cost.sum(), "multiplier": agent.multiplier.value.sum()}


_act = jax.jit(act)
_update = over_batches(_step)
