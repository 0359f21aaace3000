"""A policy optimised by gradient descent through a model, pessimistically, and held to what the log supports."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from trimtab.learn.networks import MLP, STATIC
from trimtab.learn.steps import finite_metrics
from trimtab.plant.dataset import Dataset
from trimtab.plant.fence import Fence
from trimtab.plant.models.checks import Model
from trimtab.plant.risk import Allowance
from trimtab.plant.world import CHATTER_COST, roughness, settling_rows
from trimtab.search.budget import Budget

ADVICE_ROWS = 64
"""No policy looks further back than this."""
PESSIMISM = 0.7
PESSIMISM_WITH_MEMORY = 2.0
"""The cost that a policy minimises is this many of the members' standard deviations above their mean.

A policy with memory can make patterns of moves, and so has far more ways to exploit a model's errors.
"""
RISK_SHARE = 0.7
"""The share of a limit's allowed rate that a policy aims to use."""
UPDATES = 800
_RECALL = 0.5
"""The share of the gradient that passes back through a policy's memory. The whole of it grows from row to row."""
_FIRST_PRICE = 3.0
"""What time past a limit costs at first, in standard deviations of the objective. It then follows the risk."""
_CASES, _SCORED_ROWS, _ROUND, _SURPRISE_ROWS = 24, 48, 50, 4


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SteeredPolicy:
    """Aims from the disturbances, from how far the limits run off the model and, with `memory`, its own last moves."""

    stepwise: ClassVar[bool] = False
    network: MLP
    model: Model
    usual: Array
    """(1 + disturbances, setpoints): the operators' mean setpoints, as a line in the disturbances."""
    reach: Array
    """(2, setpoints): how far below and above that line the log has been."""
    watched: tuple[tuple[int, int], ...] = field(metadata=STATIC)
    """Each limit's place among the model's outputs, and among the columns."""
    memory: int = field(metadata=STATIC)

    @staticmethod
    def untrained(model: Model, data: Dataset, memory: int, rng: np.random.Generator) -> "SteeredPolicy":
        spec, count = data.spec, len(data.spec.actions)
        watched = tuple((spec.outputs.index(name), spec.names.index(name)) for name in spec.limits)
        features = spec.input_count - count + len(watched) + memory * count
        return SteeredPolicy(
            MLP.start([1 + features, 48, 48, count], rng, last_scale=0.1), model, *support(data), watched, memory
        )

    @property
    def window(self) -> int:
        return min(max(self.model.edges[-1] + _SURPRISE_ROWS - 1, self.memory), ADVICE_ROWS)

    def wish(self, recent: Array, disturbances: Array, surprise: Array) -> Array:
        """`recent` is the last `memory` setpoints, and `surprise` each limit's mean over the last few rows."""
        known = jnp.concatenate([jnp.ones((len(recent), 1)), disturbances], axis=-1)
        swing = recent - recent.sum(axis=1, keepdims=True) / max(self.memory, 1)
        raw = self.network(known, jnp.clip(surprise, -4, 4) / 2, swing.reshape(len(recent), -1))
        low, high = self.reach
        # A sine keeps the aim in reach, and unlike tanh has no flat ends in which descent would stall.
        return known @ self.usual + (low + high) / 2 + (high - low) / 2 * jnp.sin(raw)

    def propose(self, rows: Array) -> Array:
        count = self.usual.shape[1]
        inputs = rows[..., : count + len(self.usual) - 1]
        missing = self.model.edges[-1] + _SURPRISE_ROWS - 1 - rows.shape[1]
        mean, spread = (
            members.mean(axis=0)[:, -_SURPRISE_ROWS:]
            for members in self.model.predict(jnp.pad(inputs, ((0, 0), (max(missing, 0), 0), (0, 0)), "edge"))
        )
        outputs, columns = np.array(self.watched, int).reshape(-1, 2).T
        surprise = ((rows[:, -_SURPRISE_ROWS:, columns] - mean[..., outputs]) / spread[..., outputs]).mean(axis=1)
        return self.wish(rows[:, rows.shape[1] - self.memory :, :count], inputs[:, -1, count:], surprise)


def support(data: Dataset) -> tuple[Array, Array]:
    known = np.c_[np.ones(len(data), np.float32), data.inputs[:, len(data.spec.actions) :]]
    usual = np.linalg.lstsq(known, data.setpoints, rcond=1e-4)[0]
    return jnp.asarray(usual), jnp.asarray(
        np.quantile(data.setpoints - known @ usual, [0.003, 0.997], axis=0), jnp.float32
    )


def _follow(policy: SteeredPolicy, fence: Fence, recent: Array, inputs: Array, surprise: Array) -> tuple[Array, Any]:
    """Runs the policy down (rows, cases, ...) of logged inputs.

    Returns the last few setpoints and, for every row, the setpoints and how far outside the fence the wish was.
    """
    count = recent.shape[-1]

    def step(recent: Array, seen: tuple[Array, Array]) -> tuple[Array, Any]:
        now, disturbances = recent[:, -1], seen[0][:, count:]
        remembered = _RECALL * recent + (1 - _RECALL) * jax.lax.stop_gradient(recent)
        wish = policy.wish(remembered[:, recent.shape[1] - policy.memory :], disturbances, seen[1])
        moved = fence.move(jnp.concatenate([now, disturbances], axis=-1), wish)
        # The fence is flat in many places, so the gradient is that of a smooth step towards the wish.
        step = jnp.maximum(fence.step, 1e-9)
        smooth = now + step * jnp.arcsinh((wish - now) / step)
        outside = jnp.abs(fence.aim(seen[0], wish) - wish)
        moved = jax.lax.stop_gradient(moved) + (outside < 1e-6) * (smooth - jax.lax.stop_gradient(smooth))
        return jnp.concatenate([recent[:, 1:], moved[:, None]], axis=1), (moved, outside)

    return jax.lax.scan(step, recent, (inputs, surprise))


@partial(jax.jit, static_argnames=("sign", "scored"))
def _improve(
    policy: SteeredPolicy,
    carried: Any,
    fence: Fence,
    cases: Any,
    rate: float,
    margins: Array,
    limits: tuple[Allowance, ...],
    sign: float,
    scored: int,
) -> tuple[Any, dict[str, Array]]:
    count, felt = policy.usual.shape[1], scored + policy.model.edges[-1] - 1
    targets = jnp.maximum(RISK_SHARE * jnp.array([limit.rate for limit in limits]), 2e-4)

    def loss(network: MLP, prices: Array, inputs: Array, surprise: Array, watched: Array) -> tuple[Array, Any]:
        inputs, watched = inputs.swapaxes(0, 1), watched.swapaxes(0, 1)
        start = jnp.repeat(inputs[0, :, None, :count], max(policy.memory, 1), axis=1)
        frozen = replace(policy, network=jax.lax.stop_gradient(network))
        recent, _ = _follow(frozen, fence, start, inputs[: -felt - 1], watched[: -felt - 1])
        _, (setpoints, outside) = _follow(
            replace(policy, network=network), fence, recent, inputs[-felt - 1 : -1], watched[-felt - 1 : -1]
        )
        mean, spread = policy.model.predict(
            jnp.concatenate([setpoints, inputs[-felt:, :, count:]], axis=-1).swapaxes(0, 1)
        )
        costs = sign * mean[..., 0].mean(axis=-1)
        cost = (
            costs.mean()
            + (PESSIMISM_WITH_MEMORY if policy.memory else PESSIMISM) * jnp.sqrt(costs.var(axis=0) + 1e-8).mean()
        )
        outputs = mean + spread * surprise[:, -scored:]
        rates, penalty = jnp.zeros(len(limits)), 0.0
        for place, limit in enumerate(limits):
            if not limit.binds:
                continue
            excess = limit.feared_excess(outputs) + margins[place]
            softness = jax.lax.stop_gradient(spread[..., limit.output].mean()) / 5 / limit.rows**0.5
            rates = rates.at[place].set((excess > 0).mean())
            # The second term pulls a setpoint back from far past the limit, where the first is flat.
            soft = jax.nn.sigmoid(excess / softness) + 0.05 * jax.nn.relu(excess) / softness
            penalty += prices[place] * soft.mean() + 50 * jax.nn.relu(excess - 0.6 * limit.worst).mean()
        chatter = roughness(setpoints.swapaxes(0, 1))
        return cost + penalty + CHATTER_COST * chatter + 0.1 * outside.sum(axis=-1).mean(), (costs.mean(), rates)

    def step(carried: Any, case: Any) -> tuple[Any, dict[str, Array]]:
        network, moments, prices = carried
        gradient, (cost, rates) = jax.grad(loss, has_aux=True)(network, prices, *case)
        change, moments = _OPTIMISER.update(jax.tree.map(_bounded, gradient), moments)
        prices = jnp.clip(prices * jnp.exp(0.04 * jnp.clip(rates / targets - 1, -1, 4)), 0.02, 300)
        return (jax.tree.map(lambda weight, by: weight - rate * by, network, change), moments, prices), {
            "cost": cost,
            "risk": rates.sum(),
        }

    carried, metrics = jax.lax.scan(step, carried, cases)
    return carried, jax.tree.map(jnp.mean, metrics)


def _bounded(gradient: Array) -> Array:
    """A gradient that has passed back through a policy's memory can overflow."""
    return jnp.clip(jnp.nan_to_num(gradient), -1e6, 1e6)


_OPTIMISER = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99))


def steer(
    policy: SteeredPolicy,
    data: Dataset,
    surprise: np.ndarray,
    fence: Fence,
    limits: tuple[Allowance, ...],
    margins: np.ndarray,
    rng: np.random.Generator,
    budget: Budget,
    effort: float = 1.0,
) -> tuple[SteeredPolicy, list[dict[str, float]]]:
    """Trains on from `policy`, over the log's disturbances, with `surprise` replayed as the plant's noise."""
    scored = max([_SCORED_ROWS, *(2 * limit.rows for limit in limits)])
    length, rounds = settling_rows(fence, data.window) + scored + 8, max(effort * UPDATES // _ROUND, 2)
    padded = np.pad(surprise[:, [output for output, _ in policy.watched]], ((_SURPRISE_ROWS - 1, 0), (0, 0)))
    watched = np.lib.stride_tricks.sliding_window_view(padded, _SURPRISE_ROWS, axis=0).mean(axis=-1)
    carried = policy.network, jax.jit(_OPTIMISER.init)(policy.network), np.full(len(limits), _FIRST_PRICE, np.float32)
    history: list[dict[str, float]] = []
    while (progress := budget.fraction(len(history), rounds)) < 1 or not history:
        rows = data.stretches(rng, _ROUND * _CASES, length).reshape(_ROUND, _CASES, length)
        rate = 8e-3 * effort * (1.03 - progress)
        carried, metrics = _improve(
            policy,
            carried,
            fence,
            (data.inputs[rows], surprise[rows], watched[rows]),
            rate,
            margins,
            limits,
            data.spec.sign,
            scored,
        )
        history.append({"updates": (len(history) + 1) * _ROUND, **finite_metrics(metrics)})
        budget.report(f"Optimising a policy: {progress:.0%}")
    return replace(policy, network=carried[0]), history
