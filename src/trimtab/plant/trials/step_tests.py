"""A step test: random levels within the log's range, each held until the plant has answered, at no more risk."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from trimtab.files.errors import InputError, NoAnswerError
from trimtab.plant.models.limits import ScaledLimit
from trimtab.plant.policies.constraints import Constraints
from trimtab.plant.policies.problem import ControlProblem

LEVELS = np.array([-1, -1, -1, -0.75, -0.5, -0.25, 0, 0.25, 0.5, 0.75, 1, 1, 1])
"""The ends show a slope best. The levels between show its curvature, and leave no hole that advice would avoid."""
_SIZES, _SHIFTS = (1, 0.7, 0.5, 0.35, 0.2), (0, 0.25, 0.5, 0.75, 1)
_LEAST_HOLD, _ANSWERED = 8, 0.9
_TRIED_ROWS = 4_000
_SLACK = 0.002


def response_rows(problem: ControlProblem) -> int:
    """How long the objective and the limits take to show most of their answer to any input, stores aside."""
    dynamics, rows = problem.dynamics, np.arange(1, 2_001)
    fast = np.cumsum(np.repeat(dynamics.fast / np.diff(dynamics.edges)[:, None, None], np.diff(dynamics.edges), 0), 0)
    settled = np.abs(dynamics.fast.sum(axis=0) + dynamics.slow.sum(axis=0))
    longest = 0
    for signal in {s for output in range(len(problem.data.spec.outputs)) for s in problem.signals_of(output)}:
        for term in np.flatnonzero((settled[:, signal] > 0.1) & (signal not in problem.stores)):
            slow = (1 - np.exp(-rows[:, None] / dynamics.time_constants)) @ dynamics.slow[:, term, signal]
            reached = np.abs(fast[np.minimum(rows, len(fast)) - 1, term, signal] + slow) / settled[term, signal]
            longest = max(longest, rows[np.argmax(reached >= _ANSWERED)] if reached.max() >= _ANSWERED else rows[-1])
    return max(int(longest), _LEAST_HOLD)


@dataclass(frozen=True)
class StepTest:
    """In the spec's units."""

    problem: ControlProblem
    tested: np.ndarray
    """Which setpoints are stepped. The others stay at `centre`."""
    centre: np.ndarray
    reach: np.ndarray
    """How far to each side of `centre` the levels go."""

    @staticmethod
    def safe(problem: ControlProblem, tested: np.ndarray, rng: np.random.Generator) -> tuple["StepTest", list[float]]:
        """The largest, and then the nearest to the usual settings, that the model finds no riskier than is allowed.

        Returns its share of time past each limit too.
        """
        profile, spec = problem.data.profile, problem.data.spec
        low, high = profile.unscaled(np.quantile(problem.data.setpoints, [0.02, 0.98], axis=0))
        middle, half, safer = (low + high) / 2, (high - low) / 2, _safer_directions(problem)
        if len(
            still := np.flatnonzero(tested & (half == 0))
        ):  # the log gives no range, so a tenth of the spec's is used
            half[still] = np.array([(action.max - action.min) / 20 for action in spec.actions.values()])[still]
        for size, shift in product(_SIZES, _SHIFTS if safer.any() else _SHIFTS[:1]):
            reach = size * half * tested
            test = StepTest(problem, tested, middle + shift * safer * (half - reach), reach)
            rates = test._rates(rng)
            limits = problem.limits[: len(spec.limits)]
            if all(rate <= limit.rate + _SLACK or not limit.binds for rate, limit in zip(rates, limits, strict=True)):
                return test, rates
        worst = max(zip(rates, limits, strict=True), key=lambda each: each[0] - each[1].rate)
        raise NoAnswerError(
            f"Even small steps would leave {worst[1].name} past its limit {worst[0]:.1%} of the time, where "
            f"{worst[1].rate:.1%} is allowed, as operators could not correct it meanwhile. Give that limit a rate."
        )

    @cached_property
    def constraints(self) -> Constraints:
        """The load to come is unknown, so bounds by load count at their narrowest."""
        spec, profile = self.problem.data.spec, self.problem.data.profile
        low, high = Constraints.of(spec, profile, [], False).bounds(profile.unscaled(self.problem.data.values))
        actions = {
            name: action.model_copy(update={"min": bottom, "max": top, "by_load": []})
            for (name, action), bottom, top in zip(spec.actions.items(), low.max(axis=0), high.min(axis=0), strict=True)
        }
        if crossed := [name for name, action in actions.items() if action.min > action.max]:
            raise InputError(f"No one value of {crossed[0]} is allowed at every load in the log. Give a narrower log.")
        count, ends = len(actions), (self.centre - self.reach, self.centre + self.reach)
        tried = {"low": np.minimum(profile.low[:count], ends[0]), "high": np.maximum(profile.high[:count], ends[1])}
        widened = {side: [*values.tolist(), *getattr(profile, side)[count:]] for side, values in tried.items()}
        return Constraints.of(
            spec.model_copy(update={"actions": actions}), profile.model_copy(update=widened), [], False
        )

    @cached_property
    def hold(self) -> int:
        """The rows from one level to the next: an average move at the step limit, and then the plant's answer."""
        rows, pace = (
            response_rows(self.problem) + (self.reach / self.constraints.step).max(),
            self.problem.data.spec.pace,
        )
        return pace * math.ceil(rows / pace)

    def rows(self, steps: int, start: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """(steps * hold, setpoints). Each setpoint takes every level equally often, in an order of its own."""
        rounds = (math.ceil(steps / len(LEVELS)), len(start), 1)
        levels = rng.permuted(np.tile(LEVELS, rounds), axis=2).transpose(0, 2, 1).reshape(-1, len(start))[:steps]
        digits = 1 - np.floor(np.log10(np.where(self.reach > 0, self.reach, np.abs(self.centre) / 100 + 1e-300)))
        targets = np.transpose(
            [np.round(own, int(d)) for own, d in zip((self.centre + levels * self.reach).T, digits, strict=True)]
        )
        found, now = np.empty((steps, self.hold, len(start))), start
        for step, target in enumerate(targets):
            for row in range(self.hold):
                moved = self.constraints.move(now, target, stepwise=True)
                found[step, row:], arrived, now = moved, np.allclose(moved, now, 1e-12, 0), moved
                if arrived:
                    break
        return found.reshape(-1, len(start))

    def _rates(self, rng: np.random.Generator) -> list[float]:
        """In the model, with the log's own disturbances and noise."""
        problem, dynamics, profile = self.problem, self.problem.dynamics, self.problem.data.profile
        own = np.tile(
            self.rows(max(_TRIED_ROWS // self.hold, 26), self.centre, rng), (len(problem.data) // _TRIED_ROWS + 2, 1)
        )
        inputs, free = problem.inputs.copy(), np.setdiff1d(range(problem.setpoints), problem.feeding_stores)
        inputs[:, free] = profile.scaled(own[: len(inputs)])[:, free]
        signals = dynamics.signals(problem.data.values) + dynamics.response(inputs) - dynamics.response(problem.inputs)
        signals[:, problem.stores] = dynamics.signals(problem.data.values)[:, problem.stores]
        outputs = problem.outputs_of(inputs, signals)
        return [float((limit.excess(outputs) > 0).mean()) for limit in problem.limits[: len(problem.data.spec.limits)]]


def _safer_directions(problem: ControlProblem) -> np.ndarray:
    """For each setpoint, 1 or -1 if that side lowers the time past the limits, and otherwise 0."""
    gains, pull = problem.plant.linear_gains(problem.setpoints).mean(axis=0), np.zeros(problem.setpoints)
    limit: ScaledLimit
    for limit in problem.limits[: len(problem.data.spec.limits)]:
        values, signals = problem.logged_outputs[:, limit.output], problem.signals_of(limit.output)
        for sign, bound in limit.sides if len(signals) == 1 else ():
            pull -= sign * gains[:, signals[0]] * (sign * (values - bound) > -1).mean()
    return np.sign(pull) * (np.abs(pull) > 1e-3)
