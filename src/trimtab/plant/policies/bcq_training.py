"""Training constrained BCQ on a log's transitions."""

from dataclasses import replace

import jax
import numpy as np

from trimtab.learn import bcq
from trimtab.learn.bcq_policy import BCQNetworks
from trimtab.learn.steps import duplicate, finite_metrics
from trimtab.plant.models.dataset import Dataset
from trimtab.plant.models.filters import block_edges, block_means
from trimtab.plant.models.limits import ScaledLimit
from trimtab.plant.policies.bcq import AfterMove, BCQPolicy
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
_ROUND = 100

jax.tree_util.register_dataclass(AfterMove, ["network"], ["steps"])


def untrained_bcq(data: Dataset, window: int, rng: np.random.Generator) -> BCQPolicy:
    spec, window = data.spec, min(window, LONGEST_WINDOW)
    steps = tuple(a.max_step / spread for a, spread in zip(spec.actions.values(), data.profile.spread, strict=False))
    features = len(spec.names) * (len(block_edges(window)) - 1)
    plain = BCQNetworks.of_mlps(features, len(steps), len(spec.limits), HIDDEN, rng)
    rewards, costs = (
        tuple(AfterMove(critic, steps) for critic in twins) for twins in (plain.reward_critics, plain.cost_critics)
    )
    latent = np.asarray(bcq.draw_latent(jax.random.key(rng.integers(2**31)), (SETTINGS.samples,), len(steps)))
    networks = replace(plain, reward_critics=rewards, cost_critics=costs)
    return BCQPolicy(networks, latent, np.zeros(len(spec.limits), np.float32), steps, SETTINGS.phi, window)


def fit_bcq(
    policy: BCQPolicy,
    data: Dataset,
    limits: list[ScaledLimit],
    margins: np.ndarray,
    rng: np.random.Generator,
    budget: Budget,
    effort: float = 1.0,
) -> tuple[BCQPolicy, list[dict[str, float]]]:
    """Trains on from `policy`. A transition is two windows, one row apart, so none spans a gap."""
    padded = np.pad(data.values, ((policy.window - 1, 0), (0, 0)), mode="edge").astype(float)
    states = block_means(padded, block_edges(policy.window)).reshape(len(data), -1).astype(np.float32)
    moves = np.clip(np.diff(data.setpoints, axis=0, prepend=0) / policy.steps, -1, 1).astype(np.float32)
    reward = np.float32(-_REWARD_SCALE * data.spec.sign) * data.outputs[:, 0]
    past = [limit.excess(data.outputs) + margin > 0 for limit, margin in zip(limits, margins, strict=True)]
    cost = _COST_SCALE * np.array(past, np.float32).reshape(-1, len(data)).T
    # A limit that was never passed still gets a sliver of budget, or the critic's own noise would break it.
    allowed = [_COST_SCALE * max(RISK_SHARE * limit.rate, 1e-3) / (1 - SETTINGS.discount) for limit in limits]
    networks, key = duplicate(policy.networks), jax.random.key(rng.integers(2**31))
    agent = bcq.BCQ.start(networks, len(policy.steps), jax.numpy.array(allowed, np.float32), SETTINGS, key)
    arrivals, history = np.flatnonzero(data.with_history(policy.window + 1)), list[dict[str, float]]()
    while not history or (len(history) * _ROUND < effort * UPDATES and not budget.spent):
        at = rng.choice(arrivals, (_ROUND, BATCH))
        agent, metrics = agent.update(
            bcq.CostedTransitions(states[at - 1], moves[at], reward[at], cost[at], states[at])
        )
        history.append({"updates": (len(history) + 1) * _ROUND, **finite_metrics(metrics)})
        budget.report(f"Training BCQ: {len(history) * _ROUND / (effort * UPDATES):.0%}")
    networks, limits_budget = jax.tree.map(np.asarray, (agent.networks, agent.budget))
    return replace(policy, networks=networks, budget=limits_budget), history
