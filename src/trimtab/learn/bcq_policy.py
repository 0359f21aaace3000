"""How constrained BCQ acts. It runs in NumPy or in JAX; `bcq` trains it."""

from dataclasses import dataclass

import numpy as np

from trimtab.learn.networks import MLP, Array, Network


@dataclass(frozen=True)
class BCQNetworks:
    """The critics come as twins. Without constraints there are no cost critics."""

    encoder: Network
    decoder: Network
    perturbation: Network
    reward_critics: tuple[Network, ...]
    cost_critics: tuple[Network, ...]

    @staticmethod
    def of_mlps(
        states: int, actions: int, costs: int, hidden: tuple[int, ...], rng: np.random.Generator
    ) -> "BCQNetworks":
        def network(inputs: int, outputs: int) -> MLP:
            return MLP.start([states + inputs, *hidden, outputs], rng)

        latent = 2 * actions
        return BCQNetworks(
            encoder=network(actions, 2 * latent),
            decoder=network(latent, actions),
            perturbation=network(actions, actions),
            reward_critics=(network(actions, 1), network(actions, 1)),
            cost_critics=(network(actions, costs), network(actions, costs)) if costs else (),
        )


def propose(decoder: Network, perturbation: Network, state: Array, latent: Array, phi: float) -> Array:
    """a = G(s, z) + xi(s, G(s, z)), where the perturbation xi is at most phi."""
    xp = state.__array_namespace__()
    sampled = xp.tanh(decoder(state, latent))
    return xp.clip(sampled + phi * xp.tanh(perturbation(state, sampled)), -1, 1)


def worst_cost(cost_critics: tuple[Network, ...], state: Array, action: Array) -> Array:
    """The larger of the twins' estimates: an optimistic cost would let a policy slip past its budget."""
    xp = state.__array_namespace__()
    if not cost_critics:
        return xp.zeros((*action.shape[:-1], 0))
    return xp.maximum(*(critic(state, action) for critic in cost_critics))


def pick(actions: Array, scores: Array) -> Array:
    xp = actions.__array_namespace__()
    return xp.take_along_axis(actions, scores.argmax(axis=-1)[:, None, None], axis=1)[:, 0]


def act(networks: BCQNetworks, state: Array, latent: Array, budget: Array, phi: float) -> Array:
    """The most valuable proposal within every budget or, if there is none, the one that is least over."""
    xp, state = state.__array_namespace__(), state[:, None]
    actions = propose(networks.decoder, networks.perturbation, state, latent, phi)
    value = xp.minimum(*(critic(state, actions)[..., 0] for critic in networks.reward_critics))
    excess = xp.maximum(worst_cost(networks.cost_critics, state, actions) - budget, 0).sum(axis=-1)
    safe = excess == 0
    return pick(actions, xp.where(safe.any(axis=1, keepdims=True), xp.where(safe, value, -xp.inf), -excess))
