"""What a policy is optimised for, and judged by."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from trimtab.learn.networks import Array
from trimtab.plant.models.dataset import Dataset
from trimtab.plant.models.dynamics import Dynamics
from trimtab.plant.models.filters import harmonics
from trimtab.plant.models.limits import ScaledLimit
from trimtab.plant.models.outputs import Outputs
from trimtab.plant.models.regression import least_squares
from trimtab.plant.models.uncertainty import Uncertain
from trimtab.plant.policies.constraints import Constraints
from trimtab.plant.policies.feedback import Support

_LEAST_ROWS, _MOST_ROWS = 96, 2_880
_STORE_RATE = 0.005
_REACH = 1.5
"""A policy may go this many times as far from the operators' line as they did, within the range that they visited."""
_DAILY_SHARE = 0.1
NOTABLE_EFFECT = 0.1
"""In an output's standard deviations."""


@dataclass(frozen=True)
class ControlProblem:
    """A model of the plant, with the log whose disturbances and residuals are replayed in it."""

    plant: Uncertain
    data: Dataset
    outputs: Outputs
    constraints: Constraints
    support: Support
    limits: list[ScaledLimit]
    """The spec's, and then those of the stores."""

    @staticmethod
    def of(
        plant: Uncertain, data: Dataset, outputs: Outputs, unproved: np.ndarray, limits: list[ScaledLimit]
    ) -> "ControlProblem":
        """The `unproved` setpoints are not optimised. Those that operators move with the disturbances go on doing so,
        since holding them would take the plant where the log has never been. The rest are held.
        """
        known = np.c_[np.ones(len(data), np.float32), plant.dynamics.inputs(data.values)[:, len(unproved) :]]
        usual = np.linalg.lstsq(known, data.setpoints, rcond=1e-4)[0]
        own = data.setpoints - known @ usual
        follows = own.var(axis=0) < data.setpoints.var(axis=0) / 2
        held = [name for name, still in zip(data.spec.actions, unproved & ~follows, strict=True) if still]
        constraints = Constraints.of(data.spec, data.profile, held, scaled=True)
        reach = _REACH * np.quantile(own, [0.003, 0.997], axis=0) * ~unproved
        support = Support(usual, reach.astype(np.float32), constraints.visited.astype(np.float32))
        problem = ControlProblem(plant, data, outputs, constraints, support, limits)
        return replace(problem, limits=[*map(problem._waived_if_unmoved, limits), *problem._store_limits()])

    @property
    def dynamics(self) -> Dynamics:
        return self.plant.dynamics

    @property
    def setpoints(self) -> int:
        return len(self.data.spec.actions)

    @cached_property
    def inputs(self) -> np.ndarray:
        return self.dynamics.inputs_of(self.data.values)

    @cached_property
    def residuals(self) -> np.ndarray:
        return self.dynamics.residuals(self.data.values, len(self.data), self.inputs)

    @cached_property
    def stores(self) -> list[int]:
        return np.flatnonzero(self.plant.stores(self.setpoints).any(axis=0)).tolist()

    @cached_property
    def feeding_stores(self) -> np.ndarray:
        return np.flatnonzero(self.plant.stores(self.setpoints).any(axis=1))

    def outputs_of(self, inputs: Array, signals: Array) -> Array:
        return self.outputs(self.dynamics.inputs, self.dynamics.signals, inputs, signals)

    @cached_property
    def logged_outputs(self) -> np.ndarray:
        return self.outputs_of(self.inputs, self.dynamics.signals(self.data.values))

    @cached_property
    def operators_effects(self) -> np.ndarray:
        """(rows, outputs): what the operators' moves did, by the model, beside holding the setpoints at their means."""
        dynamics, moved, signals = self.dynamics, self.inputs, self.dynamics.signals(self.data.values)
        unmoved = moved * (np.arange(moved.shape[1]) >= self.setpoints)
        before, after = dynamics.response(moved), dynamics.response(unmoved)
        return self.logged_outputs - self.outputs_of(unmoved, signals + (after - before).clip(-6, 6))

    @cached_property
    def effect_sizes(self) -> np.ndarray:
        return self.operators_effects.std(axis=0) + 1e-3

    @cached_property
    def settling_rows(self) -> int:
        """How long after a policy takes over its setpoints have arrived, and the fast response has followed."""
        moving = self.constraints.step > 0
        crossing = np.ptp(self.constraints.visited, axis=0)[moving] / self.constraints.step[moving]
        return self.dynamics.window + int(min(0.6 * crossing.max(initial=0), 200)) + self.data.spec.pace

    @cached_property
    def scored_rows(self) -> int:
        """How long a policy must be followed to see a day's plan, a limit's average and several advices."""
        spec, slow = self.data.spec, np.abs(self.dynamics.slow[1:].sum(axis=0)).max(initial=0) > 1
        day = round(86_400 / spec.period.total_seconds()) * (self.daily and slow)
        return min(max(_LEAST_ROWS, day, 4 * spec.pace, *(2 * limit.rows for limit in self.limits)), _MOST_ROWS)

    @cached_property
    def settled_gains(self) -> np.ndarray:
        """(draws, terms, signals): what a lasting change of each term brings about."""
        return self.dynamics.fast.sum(axis=0) + (self.plant.lags * self.plant.settling(self.setpoints)[:, None]).sum(
            axis=1
        )

    def outstanding(self, term_change: Array, linear_change: Array, slow_change: Array) -> Array:
        """(cases, signals): the part of a policy's effect that has yet to come, such as the cost of wear.

        The arguments are mean changes from the log over some rows: in the terms, (cases, terms), in the fast linear
        response, (cases, signals), and in the lags, (cases, time constants, signals).
        """
        settles, gains = self.plant.settling(self.setpoints), self.settled_gains[: len(term_change)]
        return (term_change[..., None] * gains).sum(axis=1) - linear_change - (slow_change * settles).sum(axis=1)

    def signals_of(self, output: int) -> list[int]:
        count = len(self.data.spec.outputs)
        return self.outputs.signals_of(output, self.dynamics.signals) if output < count else [output - count]

    @cached_property
    def _breaks(self) -> tuple[np.ndarray, np.ndarray]:
        return self.data.with_history(self.dynamics.window), self.data.after_long_gap()

    def rows_from(self, starts: np.ndarray, length: int, first: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Each (cases, length): rows of the log, and whether each follows soundly from those before it.

        After the log's last row comes `first` again.
        """
        ages, (with_history, after_gap) = np.arange(length), self._breaks
        unwrapped = np.maximum(starts[:, None] + ages, 0)
        wrapped = unwrapped >= len(self.data)
        rows = np.where(wrapped, first + (unwrapped - first) % (len(self.data) - first), unwrapped)
        sound = with_history[rows] & ~(
            wrapped & (rows - first < min(self.dynamics.window, (len(self.data) - first) // 2))
        )
        if self.stores:  # a level jumps at a gap, and a policy needs time to bring it back
            jumps = after_gap[rows] | (wrapped & (rows == first))
            recovered = ages >= np.maximum.accumulate(jumps * (ages + self.settling_rows), axis=1)
            sound &= recovered if recovered.mean() > 0.3 else True
        return rows, sound

    @cached_property
    def daily(self) -> bool:
        """Whether the daily profile of the odd days forecasts a disturbance or a residual on the even days."""
        times = self.data.time_of_day
        odd = np.cumsum(np.diff(times, prepend=0) < 0) % 2 == 1
        if len(np.unique(times[:1000])) < 4 or np.count_nonzero(np.diff(odd)) < 4:
            return False
        series = np.c_[self.inputs[:, self.setpoints : len(self.dynamics.inputs)], self.residuals].T
        series, design = series - series.mean(axis=1, keepdims=True), harmonics(times, 3).T
        forecast = np.where(odd, *(least_squares(design, series, days) @ design for days in (~odd, odd)))
        return bool(((series - forecast).var(axis=1) < (1 - _DAILY_SHARE) * series.var(axis=1)).any())

    def _waived_if_unmoved(self, limit: ScaledLimit) -> ScaledLimit:
        """A limit rules nothing out if the setpoints surely do next to nothing to it, unless it asks for less risk."""
        gains = self.plant.linear_gains(self.setpoints)[:, self.support.reach.any(axis=0)][
            ..., self.signals_of(limit.output)
        ]
        largest = (np.abs(gains.mean(axis=0)) + 2 * gains.std(axis=0)).max(initial=0)
        unmoved = self.effect_sizes[limit.output] < NOTABLE_EFFECT and largest < 2 * NOTABLE_EFFECT
        return replace(limit, binds=not unmoved or limit.rate < limit.operators_rate)

    def _store_limits(self) -> list[ScaledLimit]:
        """A store stays within the levels that the log has. It may go further only towards a stated limit."""
        spec, added = self.data.spec, []
        for signal in self.stores:
            output, column = len(spec.outputs) + signal, self.dynamics.signals.columns[signal]
            name = spec.names[column] if column >= 0 else "a store"
            low, high = np.quantile(self.logged_outputs[:, output], [0.001, 0.999]).tolist()
            stated = {sign for sign, _ in spec.limits[name].sides()} if name in spec.limits else set()
            sides = tuple(
                (sign, edge + sign * (high - low) * (sign in stated)) for sign, edge in ((-1, low), (1, high))
            )
            added.append(ScaledLimit(name, output, sides, 1, _STORE_RATE, _STORE_RATE, (high - low) / 4))
        return added
