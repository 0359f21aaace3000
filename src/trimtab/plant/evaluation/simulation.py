"""A policy in closed loop with a model, exactly as an advisor would run it: from rows, through the constraints."""

from dataclasses import dataclass

import numpy as np

from trimtab.plant.models.dynamics import MEMBER_ERROR
from trimtab.plant.policies.policy import ADVICE_ROWS, Policy, first_proposal
from trimtab.plant.policies.problem import ControlProblem
from trimtab.search.budget import Budget

_CASES = 48
"""They come in pairs, which replay the same rows in opposite draws."""
_LEAST_ROWS, _MOST_ROWS = 192, 1_500
_NOTABLE_WEAR = 0.25


@dataclass(frozen=True)
class Simulated:
    """Arrays start with (cases, rows), from the moment that the policy takes over. Each case has its own draw."""

    rows: np.ndarray
    """The dataset's rows that were replayed."""
    sound: np.ndarray
    settled: np.ndarray
    """The sound rows in which the setpoints have had time to arrive."""
    inputs: np.ndarray
    signals: np.ndarray
    member_errors: np.ndarray
    """(members, cases, rows, signals): how each network's effect differs from the ensemble's."""
    slow: np.ndarray
    """(cases, rows, time constants, signals): the part of `signals` that is the lags' departure from the log."""
    linear: np.ndarray
    """(cases, rows, signals): likewise for the fast linear response."""


def simulate(problem: ControlProblem, policy: Policy, budget: Budget, first_row: int = 0) -> Simulated:
    """Replays the rows of the log from `first_row` on. Earlier rows are only the first case's history."""
    dynamics, data, count, pace = problem.dynamics, problem.data, problem.setpoints, problem.data.spec.pace
    past, settling = ADVICE_ROWS, max(problem.settling_rows, problem.scored_rows // 2, wear := _wear_rows(problem))
    length = settling + max(_LEAST_ROWS, 2 * problem.scored_rows, wear // 3)
    rows, sound = problem.rows_from(
        np.linspace(first_row, len(data), _CASES // 2, False, dtype=int).repeat(2) - past, past + length, first_row
    )
    logged, logged_inputs, residuals = data.values[rows], problem.inputs[rows], problem.residuals[rows]
    values, inputs, logged_terms = logged.copy(), logged_inputs.copy(), dynamics.terms(logged_inputs)
    lags, approach = problem.plant.lags[:_CASES], 1 - np.exp(-1 / problem.plant.time_constants)[:, None]
    slow = np.zeros((_CASES, past + length, len(approach), len(dynamics.signals)), np.float32)
    signals, targets = dynamics.signals(logged), problem.constraints.paced(pace)
    side_effects, inverse = _side_effects(problem), np.linalg.pinv(dynamics.signals.loadings)
    for row in range(past, past + length):
        budget.check()
        budget.report("Simulating the advice")
        newest = values[:, row - 1]
        if (row - past) % pace == 0:
            planner = policy.planner(values[:, row - policy.window : row], data.time_of_day[rows[:, row - 1]])
            target = targets.move(newest, first_proposal(planner, _CASES), policy.stepwise)
        setpoints = newest[:, :count] + (target - newest[:, :count]).clip(
            -problem.constraints.step, problem.constraints.step
        )
        inputs[:, row, :count] = setpoints
        drive = ((dynamics.terms(inputs[:, row]) - logged_terms[:, row])[:, None, None] @ lags)[:, :, 0]
        slow[:, row] = slow[:, row - 1] + approach * (drive - slow[:, row - 1])
        mean, deviation = dynamics.fast_response(inputs[:, row + 1 - dynamics.window : row + 1])
        signals[:, row] = mean[:, 0] + deviation[:, 0] * residuals[:, row] + slow[:, row].sum(axis=1)
        shifted = logged[:, row] + (setpoints - logged[:, row, :count]) @ side_effects
        values[:, row] = (
            shifted + (dynamics.signals.restored(signals[:, row]) - shifted @ dynamics.signals.loadings) @ inverse
        )
        values[:, row, :count] = setpoints
    both = np.stack([inputs, logged_inputs])[:, :, past + 1 - dynamics.window :]
    (after, before), linear = (
        dynamics.fast_members(both)[0].swapaxes(0, 1),
        np.subtract(*dynamics.linear_response(both)),
    )
    errors, sound = MEMBER_ERROR * (after - before - (after - before).mean(axis=0)), sound[:, past:]
    settled = sound & (np.arange(length) >= settling)
    return Simulated(
        rows[:, past:], sound, settled, inputs[:, past:], signals[:, past:], errors, slow[:, past:], linear
    )


def _wear_rows(problem: ControlProblem) -> int:
    """How long a slow effect on a limit takes to settle. Until then, a policy gains by spending the plant's health."""
    plant, limited = problem.plant, [s for limit in problem.limits for s in problem.signals_of(limit.output)]
    others = [signal for signal in limited if signal not in problem.stores]
    slow = plant.dynamics.slow[:, plant.dynamics.pairs[0] < problem.setpoints][..., others]
    notable = np.abs(slow).max(axis=(1, 2), initial=0) > _NOTABLE_WEAR
    return int(min(3 * plant.dynamics.time_constants[notable].max(initial=0), _MOST_ROWS))


def _side_effects(problem: ControlProblem) -> np.ndarray:
    """(setpoints, columns): how the states that the model leaves out shift with the setpoints."""
    spec, known = problem.data.spec, np.c_[problem.inputs, np.ones(len(problem.data))]
    effects = np.linalg.lstsq(known.T @ known, known.T @ problem.data.values, rcond=1e-8)[0][: problem.setpoints]
    effects[:, : spec.input_count] = 0
    return effects.astype(np.float32)
