"""What the model expects from the newest rows on, with the disturbances staying as they are. All is scaled."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trimtab.plant.models.filters import pad_start
from trimtab.plant.models.limits import ScaledLimit
from trimtab.plant.policies.constraints import Constraints
from trimtab.plant.policies.policy import Planner
from trimtab.plant.stored import PlantModel

MOST_ROWS = 256
"""More rows than this add next to nothing to the estimate of the plant's state."""
RECENT_ROWS = 32
"""The unlogged disturbances and the noise are estimated from this many rows."""
_AHEAD, _REPLANNED = 32, 16
"""How many rows a plan has: where it is one move to a target, and where the policy must be asked anew for each."""
_DRIFT_ROWS = 4
"""How long an unlogged disturbance drifts before advice has answered it."""
_ERFC = np.frompyfunc(math.erfc, 1, 1)


@dataclass(frozen=True)
class Expected:
    outputs: np.ndarray
    """(..., outputs)"""
    changes: np.ndarray
    """(2, signals, ..., outputs): what an error of two standard deviations in each signal would do, up and down.

    The tail that matters is about that far out, where a transformed signal's slope is not that at its mean.
    """


@dataclass(frozen=True)
class Outlook:
    model: PlantModel
    rows: np.ndarray
    """(rows, columns), up to the newest."""

    @cached_property
    def inputs(self) -> np.ndarray:
        return self.model.dynamics.inputs_of(self.rows)

    @property
    def now(self) -> np.ndarray:
        return self.rows[-1, : self.model.usual.shape[1]]

    @property
    def usual(self) -> np.ndarray:
        """The operators' usual setpoints at the newest disturbances."""
        return (
            self.model.usual[0]
            + self.inputs[-1, len(self.now) : len(self.model.dynamics.inputs)] @ self.model.usual[1:]
        )

    @cached_property
    def slow_states(self) -> np.ndarray:
        return self.model.dynamics.slow_states(self.inputs)

    @cached_property
    def residuals(self) -> np.ndarray:
        """(recent rows, signals), in their standard deviations."""
        return self.model.dynamics.residuals(self.rows, RECENT_ROWS, self.inputs)

    @cached_property
    def _disturbance(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each signal, in the residual's standard deviations: the level of what the model leaves unexplained, the
        variance of its noise, and that of its drift in a row. This is the local level model, fitted by moments.
        """
        slow = pad_start(self.slow_states[:, -RECENT_ROWS:].sum(axis=0), RECENT_ROWS)
        recent = self.residuals - slow / self.model.dynamics.deviation
        near, far = (((recent[lag:] - recent[:-lag]) ** 2).mean(axis=0) + 1e-6 for lag in (1, 8))
        drift = ((far - near) / 7).clip(near / 400, near)
        noise = (near - drift) / 2
        kept = 1 - 2 / (1 + np.sqrt(1 + 4 * noise / drift))
        weights = kept ** np.arange(RECENT_ROWS)[::-1, None]
        return (weights * recent).sum(axis=0) / weights.sum(axis=0), noise, drift

    def with_setpoints(self, setpoints: np.ndarray) -> np.ndarray:
        """The newest inputs, with each of `setpoints`, (..., setpoints)."""
        inputs = np.empty((*setpoints.shape[:-1], self.inputs.shape[1]), np.float32)
        inputs[:], inputs[..., : len(self.now)] = self.inputs[-1], setpoints
        return inputs

    def plan(self, planner: Planner, first: np.ndarray, constraints: Constraints, pace: int) -> np.ndarray:
        """(rows, setpoints): where the policy leads, from its `first` target on."""
        dynamics, policy, paced = self.model.dynamics, self.model.policy, constraints.paced(pace)
        bounds, states = constraints.bounds(self.rows[-1]), self.slow_states[:, -1]
        path, slow = (
            np.empty((_REPLANNED, len(first)), np.float32),
            np.zeros((_REPLANNED, len(dynamics.signals)), np.float32),
        )
        approach, now, target = 1 - np.exp(-1 / dynamics.time_constants)[:, None], self.now, first
        for row in range(_REPLANNED):
            if row and row % pace == 0:
                target = paced.limited(now, paced.allowed(planner(path[None, :row], slow[None, :row])[0], *bounds))
            path[row] = now = target.clip(now - constraints.step, now + constraints.step)
            if self.model.about.stores and not policy.stepwise:
                states = states + approach * (dynamics.terms(self.with_setpoints(now)) @ dynamics.slow - states)
                slow[row] = (states - self.slow_states[:, -1]).sum(axis=0)
        return path

    def ramp(self, target: np.ndarray, constraints: Constraints) -> np.ndarray:
        """(rows, setpoints): straight to `target`, at the step limits, but not across a band that is wider."""
        for start, end in constraints.bands:
            wide = end - start > constraints.step * (1 + 1e-5)
            target = np.where(wide & (self.now <= start + 1e-5), np.minimum(target, start), target)
            target = np.where(wide & (self.now >= end - 1e-5), np.maximum(target, end), target)
        reach = np.arange(1, _AHEAD + 1)[:, None] * constraints.step
        return target.clip(self.now - reach, self.now + reach)

    def forecast(self, paths: np.ndarray) -> Expected:
        """For setpoints along `paths`, (cases, rows, setpoints)."""
        dynamics, inputs = self.model.dynamics, self.with_setpoints(paths)
        past = np.repeat(self.inputs[None, len(self.inputs) - dynamics.window + 1 :], len(paths), axis=0)
        mean, deviation = dynamics.fast_response(np.concatenate([past, inputs], axis=1))
        slow = dynamics.slow_states(inputs, self.slow_states[:, -1]).sum(axis=0)
        return self._expected(inputs, mean + slow, deviation)

    def settled(self, setpoints: np.ndarray) -> Expected:
        """For setpoints that are held for good, (cases, setpoints). A store stays at its level."""
        return self._expected(*self._settled(setpoints))

    def settled_signals(self, setpoints: np.ndarray) -> np.ndarray:
        _, response, deviation = self._settled(setpoints)
        return response + deviation * self._disturbance[0]

    def _settled(self, setpoints: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        dynamics, inputs = self.model.dynamics, self.with_setpoints(setpoints)
        networks, deviation = dynamics.settled_networks(inputs)
        rest = dynamics.offset + (self.slow_states[:, -1] * ~self.model.settling).sum(axis=0) + networks.mean(axis=0)
        return inputs, dynamics.terms(inputs) @ self.model.settled_gains + rest, deviation

    def _expected(self, inputs: np.ndarray, response: np.ndarray, deviation: np.ndarray) -> Expected:
        (level, noise, drift), count = self._disturbance, response.shape[-1]
        shifts = np.diag(2 * np.sqrt(noise + _DRIFT_ROWS * drift))
        shifts = np.concatenate([0 * shifts[:1], shifts, -shifts]).reshape(-1, *[1] * (response.ndim - 1), count)
        outputs = self.model.outputs_of(inputs, response + deviation * (level + shifts))
        return Expected(outputs[0], (outputs[1:] - outputs[0]).reshape(2, count, *outputs.shape[1:]))

    def risk(self, limit: ScaledLimit, expected: Expected, coming: bool = False) -> np.ndarray:
        """The chance that each `expected` value is past the limit. If `coming`, they follow the newest row."""
        mean, changes = expected.outputs[..., limit.output], expected.changes[..., limit.output]
        if limit.rows > 1:  # averaging removes noise, but not drift
            _, noise, drift = self._disturbance
            kept = (noise / limit.rows + drift * max(_DRIFT_ROWS, limit.rows / 3)) / (noise + _DRIFT_ROWS * drift)
            changes = changes * np.sqrt(kept).reshape(-1, *[1] * mean.ndim)
        if limit.rows > 1 and coming:
            past = pad_start(self.rows[-limit.rows :, [self.model.about.spec.output_places[limit.output]]], limit.rows)
            sums = np.cumsum(np.concatenate([np.repeat(past.T, len(mean), axis=0), mean], axis=1), axis=1)
            mean = (sums[:, limit.rows :] - sums[:, : -limit.rows]) / limit.rows
            changes = changes * np.sqrt(np.minimum(np.arange(1, mean.shape[1] + 1) / limit.rows, 1))
        chance = np.zeros(mean.shape)
        for sign, bound in limit.sides:
            spread = np.sqrt((np.maximum(sign * changes, 0) ** 2).sum(axis=(0, 1))) / 2 + 1e-9
            chance += _ERFC(sign * (bound - mean) / spread / math.sqrt(2)).astype(float) / 2
        return np.minimum(chance, 1)


def heading_of(now: np.ndarray, path: np.ndarray) -> np.ndarray:
    """Where each setpoint's first move leads: the furthest that it goes along `path` before it turns back."""
    direction = np.sign(path[0] - now)
    progress = direction * (path - now)
    onwards = np.logical_and.accumulate(np.diff(progress, axis=0, prepend=0) >= 0, axis=0)
    return now + direction * (progress * onwards).max(axis=0)
