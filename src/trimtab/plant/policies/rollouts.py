"""Differentiable simulations of the feedback policy, for its optimisation.

The policy's residuals are those of the log, plus what its own moves add to the slow response. So only the lags have to
be stepped in time, and the fast response can be found afterwards for all rows at once.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from trimtab.plant.models.filters import pad_start
from trimtab.plant.policies.feedback import FeedbackPolicy
from trimtab.plant.policies.problem import ControlProblem

CASES = 16
LASTING = np.arange(CASES) >= CASES // 2
"""The cases that keep their slow states from one update to the next, and so show the plant after long under advice."""
_MOST_DECISIONS = 200
_BIAS = 0.5
"""The lasting cases add a constant error to each signal, so that the policy learns to correct one."""
_IMBALANCE = 0.1
"""Likewise for the flow into a store, in standard deviations of the setpoint."""
_SHIFT = 0.6
"""They also shift each disturbance, so that the policy is ready for loads a little beyond those of the log."""
_RECALL = 0.5
"""The share of the gradient that passes back through a policy's memory. The whole of it grows from row to row."""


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


class Rollout(NamedTuple):
    setpoints: Array
    """(cases, rows, setpoints)"""
    slow: Array
    """(cases, rows, time constants, signals): the slow states' departures from the log."""
    last_states: Array
    activations: Array


@dataclass(frozen=True)
class Simulator:
    problem: ControlProblem
    start: FeedbackPolicy

    @property
    def past(self) -> int:
        """The logged rows before the policy takes over."""
        return self.problem.dynamics.window

    @cached_property
    def stride(self) -> int:
        """The rows from one decision to the next. A long plan is trained with fewer than it will make."""
        problem, pace = self.problem, self.problem.data.spec.pace
        return pace * math.ceil(problem.scored_rows * 1.5 / pace / _MOST_DECISIONS)

    @cached_property
    def decisions(self) -> int:
        scored = self.problem.scored_rows
        return math.ceil((max(self.problem.settling_rows, scored // 2) + scored) / self.stride)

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

    @cached_property
    def _unexplained(self) -> np.ndarray:
        """For each signal, the share of its residual's size that the slow response leaves. 0 for a store."""
        problem, dynamics = self.problem, self.problem.dynamics
        errors = dynamics.signals(problem.data.values) - dynamics.response(problem.inputs)
        shares = np.minimum(errors.std(axis=0) / dynamics.deviation, 1)
        shares[problem.stores] = 0
        return shares

    def batch(self, rng: np.random.Generator) -> Batch:
        problem, length = self.problem, self.past + self.decisions * self.stride
        starts = rng.integers(max(len(problem.data) - length, len(problem.data) // 2), size=CASES)
        rows, sound = problem.rows_from(starts, length)
        deciding, (outside, bounds) = rows[:, self.past - 1 : -1 : self.stride].T, self._tables
        bias = _BIAS * rng.standard_normal((CASES, len(problem.dynamics.signals)), np.float32) * LASTING[:, None]
        bias *= self._unexplained
        lags = problem.plant.lags[:CASES]
        feeding = problem.dynamics.linear_terms(problem.setpoints)[problem.feeding_stores]
        imbalance = _IMBALANCE * rng.standard_normal((CASES, len(feeding)), np.float32) @ feeding
        inputs, outside, bounds, first = problem.inputs[rows], outside[deciding], bounds[deciding], problem.setpoints
        numeric = problem.dynamics.inputs.categories[first:] < 0
        shift = _SHIFT * rng.standard_normal((CASES, len(numeric)), np.float32) * (LASTING[:, None] & numeric)
        if not problem.stores:  # a store would also need the shift's effect on its level
            inputs[..., first : first + len(numeric)] += shift[:, None]
            outside[..., 1 : 1 + len(numeric)] += shift
            bounds[..., :2, :] = self.start.support.bounds(outside[..., 1 : 1 + len(numeric)])
        return Batch(inputs, problem.residuals[rows], sound[:, self.past :], outside, bounds, lags, bias, imbalance)

    def simulate(self, policy: FeedbackPolicy, batch: Batch, states: Array) -> Rollout:
        """`states` are the slow states' departures from the log at the start."""
        problem, stride, past = self.problem, self.stride, self.past
        dynamics, count, constraints = problem.dynamics, problem.setpoints, problem.constraints.paced(stride)
        elapsed, seen = np.arange(1, stride + 1, dtype=np.float32), policy.residual_filters.shape[1]
        approach = (1 - np.exp(-elapsed[:, None] / problem.plant.time_constants))[..., None].astype(np.float32)
        ramp = (elapsed[:, None] * problem.constraints.step).astype(np.float32)
        flat = batch.lags.swapaxes(1, 2).reshape(CASES, batch.lags.shape[2], -1)

        def by_decision(values: Array) -> Array:
            return values[:, past:].reshape(CASES, self.decisions, stride, -1).swapaxes(0, 1)

        def step(carried: Any, given: Any) -> tuple[Any, Any]:
            (recent, residuals, states), (outside, bounds, inputs, terms, logged) = carried, given
            remembered = _RECALL * recent + (1 - _RECALL) * jax.lax.stop_gradient(recent)
            activations = policy.activations(outside, residuals, remembered[:, recent.shape[1] - policy.memory :])
            now, proposed = recent[:, -1], policy.within(activations, bounds).clip(bounds[:, 2], bounds[:, 3])
            proposed = constraints.relations.projected(proposed, bounds[:, 2], bounds[:, 3])
            target = constraints.limited(now, constraints.supported(proposed, bounds[:, 2], bounds[:, 3]))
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
        setpoints, path = (each.swapaxes(0, 1).reshape(CASES, -1, *each.shape[3:]) for each in (setpoints, path))
        return Rollout(setpoints, path, states, activations)
