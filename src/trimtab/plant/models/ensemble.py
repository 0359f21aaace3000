"""An ensemble of networks, each predicting the outputs' means and spreads from the inputs' recent past."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from trimtab.learn.networks import MLP, STATIC
from trimtab.learn.steps import finite_metrics
from trimtab.plant.dataset import Dataset
from trimtab.plant.models.lags import Edges, block_edges, lagged
from trimtab.search.budget import Budget

MEMBERS = 4
HIDDEN = (96, 96, 96)
BATCH = 256
EPOCHS = 40
MOST_UPDATES = 8_000
_WELL_KNOWN, _WIDENING = 1.5, 0.8
"""Near the edge of the log all members err alike, so spreads widen for each standard deviation past the well known."""
_ROUND = 250


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Ensemble:
    members: tuple[MLP, ...]
    edges: Edges = field(metadata=STATIC)

    @staticmethod
    def untrained(inputs: int, outputs: int, window: int, rng: np.random.Generator) -> "Ensemble":
        edges = block_edges(window, single_rows=16)
        sizes = [inputs * (len(edges) - 1), *HIDDEN, 2 * outputs]
        return Ensemble(tuple(MLP.start(sizes, rng) for _ in range(MEMBERS)), edges)

    def predict(self, inputs: Any) -> tuple[Any, Any]:
        """(..., rows, inputs) to the outputs' means and spreads, each (members, ..., rows - window + 1, outputs)."""
        blocks = lagged(inputs, self.edges)
        mean, spread = zip(
            *(_predict(member, blocks.reshape(*blocks.shape[:-2], -1)) for member in self.members), strict=True
        )
        beyond = jax.nn.relu(jnp.abs(blocks[..., 0, :]).max(axis=-1, keepdims=True) - _WELL_KNOWN)
        return jnp.stack(mean), jnp.stack(spread) * (1 + _WIDENING * beyond)


def _predict(member: MLP, features: Array) -> tuple[Array, Array]:
    mean, raw_spread = jnp.split(member(features), 2, axis=-1)
    return mean, 0.01 + jax.nn.softplus(raw_spread)


def _loss(member: MLP, features: Array, outputs: Array) -> Array:
    """Squared error for the mean, and a pinball loss that puts two spreads at the 96th percentile of the miss.

    Limits are broken in the tail, which a fitted variance gets wrong wherever noise changes its shape.
    """
    mean, spread = _predict(member, features)
    beyond = jnp.abs(outputs - jax.lax.stop_gradient(mean)) - 2 * spread
    weight = 1 / jax.lax.stop_gradient(spread.mean(axis=0) + spread)
    return jnp.mean(weight * (outputs - mean) ** 2 + 3 * jnp.maximum(0.96 * beyond, -0.04 * beyond))


_OPTIMISER = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(), optax.add_decayed_weights(0.05))


@partial(jax.jit, donate_argnums=1)
def _descend(
    member: MLP, moments: Any, features: Array, outputs: Array, batches: Array, rate: float
) -> tuple[Any, Array]:
    def step(carried: tuple[MLP, Any], rows: Array) -> tuple[tuple[MLP, Any], Array]:
        member, moments = carried
        loss, gradient = jax.value_and_grad(_loss)(member, features[rows], outputs[rows])
        change, moments = _OPTIMISER.update(gradient, moments, member)
        return (jax.tree.map(lambda weight, by: weight - rate * by, member, change), moments), loss

    return jax.lax.scan(step, (member, moments), batches)


def _descend_and_wait(*arguments: Any) -> tuple[Any, Array]:
    """Waiting keeps each member's work on its own thread."""
    return jax.block_until_ready(_descend(*arguments))


def fit_ensemble(
    start: Ensemble, data: Dataset, rng: np.random.Generator, budget: Budget, effort: float = 1.0
) -> Ensemble:
    """Trains on from `start`. Each member has its own resample of stretches, so they differ where data are thin."""
    features = jax.device_put(data.blocks(data.inputs, start.edges).reshape(len(data.ends), -1))
    outputs = jax.device_put(data.outputs[data.ends])
    rounds = max(effort * np.clip(EPOCHS * len(data.ends) / BATCH, 4 * _ROUND, MOST_UPDATES) // _ROUND, 2)
    stretch = np.arange(len(data.ends)) // (2 * data.window)
    chances = [weights / weights.sum() for weights in rng.gamma(2.0, size=(MEMBERS, stretch[-1] + 1))[:, stretch]]
    states, done = [(member, jax.jit(_OPTIMISER.init)(member)) for member in start.members], 0
    with ThreadPoolExecutor() as threads:
        while (progress := budget.fraction(done, rounds)) < 1 or not done:
            rate = 4e-3 * min(effort, 1) ** 0.5 * (1.02 - progress)
            batches = [rng.choice(len(stretch), (_ROUND, BATCH), p=p).astype(np.int32) for p in chances]
            work = [
                threads.submit(_descend_and_wait, member, moments, features, outputs, rows, rate)
                for (member, moments), rows in zip(states, batches, strict=True)
            ]
            states, losses = [each.result()[0] for each in work], [each.result()[1] for each in work]
            finite_metrics({"model_loss": jnp.asarray(np.mean(losses))})
            budget.report(f"Fitting the ensemble: {progress:.0%}")
            done += 1
    return Ensemble(tuple(member for member, _ in states), start.edges)
