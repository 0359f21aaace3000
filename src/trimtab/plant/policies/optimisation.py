"""Policy optimisation: gradient descent through simulations of the model, with a Lagrange multiplier for each limit.

Each simulation replays a stretch of the log in a draw from the model's posterior. This is the method of PILCO
(Deisenroth and Rasmussen 2011) and MOOSE (Swazinna, Udluft and Runkler 2021).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from trimtab.learn.networks import MLP
from trimtab.learn.steps import finite_metrics
from trimtab.plant.models.filters import averaging_matrix, pad_start
from trimtab.plant.policies.feedback import FeedbackPolicy
from trimtab.plant.policies.problem import ControlProblem
from trimtab.search.budget import Budget

UPDATES = 400
RISK_SHARE = 0.6
"""The share of a limit's allowed rate that a policy aims to use."""
UNCERTAINTY_PENALTY = 1.0
"""The cost that a policy minimises is this many standard errors above its mean."""
MOVE_COST = 0.05
"""What a move of one standard deviation in each row must earn, in standard deviations of the operators' effect."""
_HIDDEN, _MEMORY, _HARMONICS = (48, 48), 12, 3
_CASES, _MOST_DECISIONS, _LEARNING_RATE = 16, 200, 0.01
_BIAS = 0.5
"""Half of the simulations add a constant error to each signal, so that the policy learns to correct one."""
_IMBALANCE = 0.1
"""Likewise for the flow into a store, in standard deviations of the setpoint."""
_UNCHECKED = 8
_RECALL = 0.5
"""The share of the gradient that passes back through a policy's memory. The whole of it grows from row to row."""


def untrained_policy(problem: ControlProblem, rng: np.random.Generator) -> FeedbackPolicy:
    """It starts near the operators' usual setpoints, and blind to its residuals, so it uses only those that pay."""
    dynamics, count, support = problem.dynamics, problem.setpoints, problem.support
    disturbances = len(dynamics.inputs) - count
    means = averaging_matrix((0, 1, 4, 16) if disturbances <= 8 else (0, 1), 16)
    edges = (*(edge for edge in (0, 1, 4, 12) if edge < dynamics.window), dynamics.window)
    residual_filters = averaging_matrix(edges, dynamics.window)
    watched = [s for s in range(len(dynamics.signals)) if dynamics.deviation[s] > 0.05 or s in problem.stores]
    scales = np.diag([0.5 if s in problem.stores else 1 for s in range(len(dynamics.signals))])[:, watched]
    memory, harmonics = (
        min(_MEMORY, dynamics.window) * (bool(dynamics.ensemble) and count <= 8),
        _HARMONICS * problem.daily,
    )
    outside = 1 + len(means) * disturbances + 2 * harmonics
    network = MLP.start([outside + len(residual_filters) * len(watched) + memory * count, *_HIDDEN, count], rng, 0.1)
    network.weights[0][outside : outside + len(residual_filters) * len(watched)] = 0
    low, high = support.bounds(np.zeros(disturbances, np.float32))
    network.biases[-1][:] = np.arcsin((2 * (support.usual[0] - low) / (high - low + 1e-6) - 1).clip(-0.8, 0.8))
    changes = np.r_[means[:1], 2 * (means[1:] - means[:1])]
    return FeedbackPolicy(
        network,
        dynamics,
        support,
        changes,
        residual_filters,
        scales.astype(np.float32),
        memory,
        harmonics,
        not (memory or harmonics),
    )


class Batch(NamedTuple):
    """Stretches of the log. Arrays start with (cases, rows), unless they say otherwise."""

    inputs: Any
    residuals: Any
    sound: Any
    outside: Any
    """(decisions, cases, features)"""
    bounds: Any
    """(decisions, cases, 2, setpoints)"""
    lags: Any
    """(cases, time constants, terms, signals)"""
    bias: Any
    """(cases, signals)"""
    imbalance: Any
    """(cases, terms): a constant error in what flows into each store."""


class Progress(NamedTuple):
    network: MLP
    moments: Any
    multipliers: Any
    states: Any
    """(cases, time constants, signals): how the slow states differ from the log's.

    Half of the cases keep theirs from one update to the next, so they show the plant after long under the policy.
    """


_OPTIMISER = optax.chain(optax.zero_nans(), optax.clip_by_global_norm(3.0), optax.scale_by_adam(b2=0.99))


@dataclass(frozen=True)
class PolicyOptimiser:
    """It compiles once, and can then train on with other margins."""

    problem: ControlProblem
    start: FeedbackPolicy

    @cached_property
    def _past(self) -> int:
        return max(self.problem.dynamics.window, self.start.residual_filters.shape[1])

    @cached_property
    def _stride(self) -> int:
        """The rows from one decision to the next. A long plan is trained with fewer than it will make."""
        problem, pace = self.problem, self.problem.data.spec.pace
        return pace * math.ceil(problem.scored_rows * 1.5 / pace / _MOST_DECISIONS)

    @cached_property
    def _decisions(self) -> int:
        scored = self.problem.scored_rows
        return math.ceil((max(self.problem.settling_rows, scored // 2) + scored) / self._stride)

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray]:
        """For every row of the log, the features that advice cannot change, and the setpoints' bounds."""
        problem, policy, rows = self.problem, self.start, self.start.disturbance_filters.shape[1]
        disturbances = problem.inputs[:, problem.setpoints : len(problem.dynamics.inputs)]
        windows = np.lib.stride_tricks.sliding_window_view(
            pad_start(disturbances, len(disturbances) + rows - 1), rows, 0
        )
        outside = policy.outside_features(windows.swapaxes(1, 2), problem.data.time_of_day)
        allowed = np.stack(problem.constraints.bounds(problem.data.values), axis=1).astype(np.float32)
        return outside, np.concatenate([policy.support.bounds(disturbances), allowed], axis=1)

    def _batch(self, rng: np.random.Generator) -> Batch:
        problem, length = self.problem, self._past + self._decisions * self._stride
        starts = rng.integers(max(len(problem.data) - length, len(problem.data) // 2), size=_CASES)
        rows, sound = problem.rows_from(starts, length)
        deciding, (outside, bounds) = rows[:, self._past - 1 : -1 : self._stride].T, self._tables
        bias = _BIAS * rng.standard_normal((_CASES, len(problem.dynamics.signals)), np.float32) * _LASTING[:, None]
        bias[:, problem.stores] = 0
        lags, feeding = (
            problem.plant.lags[:_CASES],
            problem.dynamics.linear_terms(problem.setpoints)[problem.feeding_stores],
        )
        imbalance = _IMBALANCE * rng.standard_normal((_CASES, len(feeding)), np.float32) @ feeding
        return Batch(
            problem.inputs[rows],
            problem.residuals[rows],
            sound[:, self._past :],
            outside[deciding],
            bounds[deciding],
            lags,
            bias,
            imbalance,
        )

    def _simulate(self, policy: FeedbackPolicy, batch: Batch, states: Array) -> tuple[Array, Array, Array, Array]:
        """The setpoints and the slow states' departures from the log, (cases, rows, ...), the last of those
        departures, and the network's activations.
        """
        problem, stride, past = self.problem, self._stride, self._past
        dynamics, count, constraints = problem.dynamics, problem.setpoints, problem.constraints.paced(stride)
        elapsed, seen = np.arange(1, stride + 1, dtype=np.float32), policy.residual_filters.shape[1]
        approach = (1 - np.exp(-elapsed[:, None] / problem.plant.time_constants))[..., None].astype(np.float32)
        ramp = (elapsed[:, None] * problem.constraints.step).astype(np.float32)

        flat = batch.lags.swapaxes(1, 2).reshape(_CASES, batch.lags.shape[2], -1)

        def by_decision(values: Array) -> Array:
            return values[:, past:].reshape(_CASES, self._decisions, stride, -1).swapaxes(0, 1)

        def step(carried: Any, given: Any) -> tuple[Any, Any]:
            (recent, residuals, states), (outside, bounds, inputs, terms, logged) = carried, given
            remembered = _RECALL * recent + (1 - _RECALL) * jax.lax.stop_gradient(recent)
            activations = policy.activations(outside, residuals, remembered[:, recent.shape[1] - policy.memory :])
            now, proposed = recent[:, -1], policy.within(activations, bounds).clip(bounds[:, 2], bounds[:, 3])
            target = constraints.limited(now, constraints.allowed(proposed, bounds[:, 2], bounds[:, 3]))
            # The constraints are flat in many places, so the gradient is that of a smooth step towards the proposal.
            largest = np.maximum(constraints.step, 1e-9).astype(np.float32)
            smooth = now + largest * jnp.arcsinh((proposed - now) / largest)
            setpoints = (smooth + jax.lax.stop_gradient(target - smooth))[:, None]
            if stride > 1:
                setpoints = now[:, None] + (setpoints - now[:, None]).clip(-ramp, ramp)
            change = (
                dynamics.terms(jnp.concatenate([setpoints, inputs], axis=-1)).mean(axis=1) - terms + batch.imbalance
            )
            drive = jnp.einsum("ct,ctk->ck", change, flat).reshape(states.shape)
            path = states[:, None] + approach * (drive - states)[:, None]
            slow = path.sum(axis=2)
            residuals = jnp.concatenate([residuals, logged + slow / dynamics.deviation], axis=1)[:, -seen:]
            recent = jnp.concatenate([recent, setpoints], axis=1)[:, -recent.shape[1] :]
            return (recent, residuals, path[:, -1]), (setpoints, path, activations)

        logged = batch.residuals + batch.bias[:, None]
        first = logged[:, past - seen : past] + states.sum(axis=1)[:, None] / dynamics.deviation
        carried = batch.inputs[:, past - max(policy.memory, 1) : past, :count], first, states
        inputs = by_decision(batch.inputs)
        given = (
            batch.outside,
            batch.bounds,
            inputs[..., count:],
            dynamics.terms(inputs).mean(axis=2),
            by_decision(logged),
        )
        (_, _, states), (setpoints, path, activations) = jax.lax.scan(step, carried, given)
        setpoints, path = (each.swapaxes(0, 1).reshape(_CASES, -1, *each.shape[3:]) for each in (setpoints, path))
        return setpoints, path, states, activations

    def _loss(self, network: MLP, progress: Progress, batch: Batch, margins: Array) -> tuple[Array, Any]:
        # A store pays once for being run down, so with one only the later rows are costed.
        problem, past = self.problem, self._past
        costed = problem.scored_rows if problem.stores else self._decisions * self._stride
        scored = slice(-costed, None)
        dynamics, count, sizes = problem.dynamics, problem.setpoints, problem.effect_sizes
        setpoints, path, states, activations = self._simulate(
            replace(self.start, network=network), batch, progress.states
        )
        history = jnp.concatenate([batch.inputs[:, :past, :count], setpoints], axis=1)
        whole = jnp.concatenate([history, batch.inputs[..., count:]], axis=-1)
        members, deviation = dynamics.fast_members(whole[:, past - dynamics.window + 1 :])
        residuals, inputs = (batch.residuals + batch.bias[:, None])[:, past:], whole[:, past:]
        signals = members.mean(axis=0) + deviation * residuals + path.sum(axis=2)

        change = (dynamics.terms(inputs[:, scored]) - dynamics.terms(batch.inputs[:, scored])).mean(axis=1)
        window = slice(1 - dynamics.window - costed, None)
        after, before = (dynamics.linear_response(each[:, window]).mean(axis=1) for each in (whole, batch.inputs))
        owed = problem.outstanding(change, after - before, path[:, scored].mean(axis=1))

        def objective(shift: Array) -> Array:
            values = problem.outputs_of(inputs[:, scored], signals[:, scored] + (owed + shift)[:, None])[..., 0]
            return problem.data.spec.sign * values.mean() / sizes[0]

        cost, sensitivity = jax.value_and_grad(objective)(jnp.zeros(len(dynamics.signals)))
        sensitivity = jax.lax.stop_gradient(sensitivity)
        variance = (change.mean(axis=0) @ problem.settled_gains @ sensitivity).var()
        disagreement = (members[:, :, scored] @ sensitivity).mean(axis=-1).var(axis=0).mean()
        moves = jnp.diff(history[:, past - 1 :: self._stride], axis=1)[:, self._decisions // 3 :] / self._stride
        loss = cost + UNCERTAINTY_PENALTY * (jnp.sqrt(variance + 1e-6) + jnp.sqrt(4 * disagreement + 1e-6))
        loss += MOVE_COST * jnp.sqrt(moves**2 + 1e-4).sum(axis=-1).mean()
        loss += jax.nn.relu(jnp.abs(activations) - np.pi / 2 + 0.1).sum(axis=-1).mean() / 20

        spread = members - members.mean(axis=0)
        own = spread[np.arange(_CASES) % len(spread), np.arange(_CASES)]
        outputs, rates = problem.outputs_of(inputs, signals + 2 * own), []
        # A case that starts from the log also answers for the time that its setpoints take to arrive.
        late = np.arange(inputs.shape[1]) >= inputs.shape[1] - problem.scored_rows
        counted, penalised = batch.sound * late, batch.sound * (late | ~_LASTING[:, None])
        for limit, multiplier, margin in zip(problem.limits, progress.multipliers, margins, strict=True):
            excess, width = limit.excess(outputs) + margin, self._softness[limit.output] / limit.rows**0.5
            rates.append((jax.nn.sigmoid(excess / width) * counted).sum() / (counted.sum() + 1))
            hinges = jax.nn.softplus(excess / width) + 3 * jax.nn.softplus((excess - RISK_SHARE * limit.worst) / width)
            loss += limit.binds * multiplier * width / sizes[limit.output] * (hinges * penalised).mean()
        return loss, (cost, jnp.array(rates), states)

    @cached_property
    def _softness(self) -> np.ndarray:
        """For each output, the width over which the penalty starts: a small share of its change from row to row."""
        return np.diff(self.problem.logged_outputs, axis=0).std(axis=0).clip(0.15, 1) / 8

    @cached_property
    def _targets(self) -> np.ndarray:
        return np.array([max(RISK_SHARE * limit.rate, 5e-4) for limit in self.problem.limits], np.float32)

    @cached_property
    def _update(self) -> Callable[..., tuple[Progress, dict[str, Array]]]:
        def update(progress: Progress, batch: Batch, margins: Array, rate: Array) -> tuple[Progress, dict[str, Array]]:
            gradient, (cost, rates, states) = jax.grad(self._loss, has_aux=True)(
                progress.network, progress, batch, margins
            )
            change, moments = _OPTIMISER.update(gradient, progress.moments)
            network = jax.tree.map(lambda weight, by: weight - rate * (by + 0.02 * weight), progress.network, change)
            multipliers = progress.multipliers * jnp.exp(0.04 * jnp.clip(rates / self._targets - 1, -1, 3))
            kept = jnp.nan_to_num(states).clip(-8, 8) * _LASTING[:, None, None]
            progress = Progress(network, moments, multipliers.clip(0.1, 3 / self._targets), kept)
            return progress, {"cost": cost, "risk": rates.sum()}

        return jax.jit(update)

    def first(self) -> Progress:
        network, shape = (
            self.start.network,
            (_CASES, len(self.problem.plant.time_constants), len(self.start.dynamics.signals)),
        )
        moments = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), jax.eval_shape(_OPTIMISER.init, network))
        return Progress(network, moments, 0.2 / np.maximum(self._targets, 0.01), np.zeros(shape, np.float32))

    def train(
        self, progress: Progress, margins: np.ndarray, rng: np.random.Generator, budget: Budget, effort: float = 1.0
    ) -> Progress:
        """Each limit is moved in by its margin. Less `effort` means fewer and smaller steps."""
        updates = round(effort * UPDATES * (2 if self.start.memory else 1))
        for done, share in enumerate(budget.steps(updates)):
            rate = np.float32(_LEARNING_RATE * min(effort, 1) * min(0.05 + 20 * share, 1.02 - share))
            progress, metrics = self._update(progress, self._batch(rng), margins, rate)
            if done % _UNCHECKED == 0:  # a check waits for the result, so the next batch could not be drawn meanwhile
                finite_metrics(metrics)
            budget.report(f"Optimising the policy: {share:.0%}")
        return jax.tree.map(np.asarray, progress)


_LASTING = np.arange(_CASES) >= _CASES // 2
