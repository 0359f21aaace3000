"""The paper's method: constrained BCQ, with a window of past rows as the state and setpoint moves as the action."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import jax
import numpy as np
from jax import Array

from trimtab.learn import bcq
from trimtab.learn.networks import STATIC, Network
from trimtab.learn.steps import finite_metrics
from trimtab.plant.dataset import Dataset
from trimtab.plant.models.lags import block_edges, lagged
from trimtab.plant.risk import Allowance
from trimtab.search.budget import Budget

HIDDEN = (128, 128)
BATCH = 256
UPDATES = 6_000
LONGEST_WINDOW = 16
SETTINGS = bcq.BCQSettings(discount=0.97, phi=0.3, soft_update=0.02, rate=5e-4)
RISK_SHARE = 0.5
"""The share of a limit's allowed rate that the cost critic's budget stands for."""
# These keep the critics' values near 1, the size for which the optimiser's and the multiplier's gains are set.
_REWARD_SCALE, _COST_SCALE = 0.1, 0.3
REACH = 1.6
"""In standard deviations of a setpoint. The VAE keeps each move usual, but many add up to a place that is not."""
_ROUND = 100


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class AfterMove:
    """A critic that sees where a move leaves the setpoints, since their level matters far more than the move."""

    network: Network
    steps: tuple[float, ...] = field(metadata=STATIC)

    def __call__(self, state: Array, move: Array) -> Array:
        return self.network(state, state[..., : len(self.steps)] + move * np.array(self.steps, np.float32))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class BCQPolicy:
    stepwise: ClassVar[bool] = True
    networks: bcq.BCQNetworks
    latent: Array
    """The same draws for every decision, so that the same rows give the same advice."""
    budget: Array
    steps: tuple[float, ...] = field(metadata=STATIC)
    phi: float = field(metadata=STATIC)
    window: int = field(metadata=STATIC)

    @staticmethod
    def untrained(data: Dataset, rng: np.random.Generator) -> "BCQPolicy":
        spec, window = data.spec, min(2 * data.window, LONGEST_WINDOW, int(np.quantile(data.streak, 0.6)))
        steps = tuple(
            action.max_step / spread for action, spread in zip(spec.actions.values(), data.profile.spread, strict=False)
        )
        features = len(spec.names) * (len(block_edges(window)) - 1)
        plain = bcq.BCQNetworks.of_mlps(features, len(steps), len(spec.limits), HIDDEN, rng)
        rewards, costs = (
            tuple(AfterMove(critic, steps) for critic in twins) for twins in (plain.reward_critics, plain.cost_critics)
        )
        latent = bcq.draw_latent(jax.random.key(rng.integers(2**31)), (SETTINGS.samples,), len(steps))
        budget = jax.numpy.zeros(len(spec.limits))
        return BCQPolicy(
            replace(plain, reward_critics=rewards, cost_critics=costs), latent, budget, steps, SETTINGS.phi, window
        )

    def propose(self, rows: Array) -> Array:
        state = lagged(rows, block_edges(self.window)).reshape(len(rows), -1)
        moves = bcq.act(self.networks, state, self.latent, self.budget, self.phi)
        wish = rows[:, -1, : len(self.steps)] + moves * np.array(self.steps, np.float32)
        return wish.clip(-REACH, REACH)


def fit_bcq(
    policy: BCQPolicy,
    data: Dataset,
    limits: tuple[Allowance, ...],
    margins: np.ndarray,
    rng: np.random.Generator,
    budget: Budget,
    effort: float = 1.0,
) -> tuple[BCQPolicy, list[dict[str, float]]]:
    """Trains on from `policy`. A transition is two windows, one row apart, so none spans a gap."""
    padded = np.pad(data.values, ((policy.window - 1, 0), (0, 0)), mode="edge").astype(float)
    states = lagged(padded, block_edges(policy.window)).reshape(len(data), -1).astype(np.float32)
    moves = np.clip(np.diff(data.setpoints, axis=0, prepend=0) / policy.steps, -1, 1).astype(np.float32)
    reward = np.float32(-_REWARD_SCALE * data.spec.sign) * data.outputs[:, 0]
    past = [limit.excess(data.outputs) + margin > 0 for limit, margin in zip(limits, margins, strict=True)]
    cost = _COST_SCALE * np.array(past, np.float32).reshape(-1, len(data)).T
    # A limit that was never passed still gets a sliver of budget, or the critic's own noise would break it.
    allowed = [_COST_SCALE * max(RISK_SHARE * limit.rate, 1e-3) / (1 - SETTINGS.discount) for limit in limits]
    networks, key = jax.tree.map(jax.numpy.copy, policy.networks), jax.random.key(rng.integers(2**31))
    agent = bcq.BCQ.start(networks, len(policy.steps), jax.numpy.array(allowed, np.float32), SETTINGS, key)
    arrivals, history = np.flatnonzero(data.streak > policy.window), list[dict[str, float]]()
    while (progress := budget.fraction(len(history) * _ROUND, effort * UPDATES)) < 1 or not history:
        at = rng.choice(arrivals, (_ROUND, BATCH))
        agent, metrics = agent.update(
            bcq.CostedTransitions(states[at - 1], moves[at], reward[at], cost[at], states[at])
        )
        history.append({"updates": (len(history) + 1) * _ROUND, **finite_metrics(metrics)})
        budget.report(f"Training BCQ: {progress:.0%}")
    return replace(policy, networks=agent.networks, budget=agent.budget), history
