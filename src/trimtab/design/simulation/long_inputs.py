"""Solvers for an input with thousands of rows, at each of which CVODES would have to start afresh."""

from collections.abc import Callable
from functools import cache, lru_cache
from math import factorial

import casadi as ca
import numpy as np

from trimtab.design.problem.arrays import call, over_time
from trimtab.design.problem.building import BUILDING
from trimtab.design.problem.equations import Equations
from trimtab.design.simulation.solvers import NOT_FINITE, Cvodes, SimulationError
from trimtab.design.simulation.timeline import Grid

MANY_STOPS = 200
_MOST_LINEAR_STATES = 40
_SUBSTEPS = (1, 3, 9)
_TO_POWERS = np.linalg.inv([[point**power / factorial(power) for power in range(5)] for point in range(5)])
"""From five evenly spaced values to their polynomial's derivatives at the first."""
_STAGES = [
    [1 / 5],
    [3 / 40, 9 / 40],
    [44 / 45, -56 / 15, 32 / 9],
    [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729],
    [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656],
    [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
]
_ERROR = [71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40]
_grid = lru_cache(8)(Grid.between)


def is_linear(equations: Equations, values: np.ndarray, stops: tuple[float, ...]) -> bool:
    """Whether the rates are A x + f(t), with few enough states for dense matrices.

    CasADi takes A to depend on time wherever a table is read, so that is tried between all stops, for some design.
    """
    with BUILDING:
        t, x, p = equations.rates.sx_in()
        curved = ca.depends_on(equations.jacobian(t, x, p), x)
    if curved or equations.state_switches.numel_out() or x.numel() > _MOST_LINEAR_STATES:
        return False
    times, shares = np.convolve(stops, [0.4, 0.6], "valid"), np.random.default_rng(0).uniform(0.01, 0.1, len(values))
    found = over_time(
        equations.jacobian, times, np.zeros((len(times), x.numel())), values + shares * (np.abs(values) + 1)
    )
    return bool((found.reshape(len(times), -1) == found[: x.numel()].ravel()).all())


class Linear:
    """By matrix exponentials (Van Loan 1978). It is exact where f is a quartic on each panel, however stiff A is."""

    def __init__(self, equations: Equations) -> None:
        self._equations = equations

    def solve(self, values: np.ndarray, stops: tuple[float, ...], panels: int) -> tuple[Grid, np.ndarray]:
        from scipy.linalg import expm

        grid, state = _grid(stops, panels), call(self._equations.start, values)[0]
        count, steps = len(state), np.diff(grid.edges) / 4
        forcing = over_time(self._equations.rates, grid.inside.ravel(), np.zeros((grid.inside.size, count)), values)
        powers = (_TO_POWERS @ forcing.reshape(-1, 5, count) * steps[:, None, None]).reshape(len(steps), -1)
        _, first, which = np.unique(np.round(np.log(steps), 8), return_index=True, return_inverse=True)
        blocks = np.tile(np.eye(6 * count, k=count), (len(first), 1, 1))
        blocks[:, :count, :count] = (
            steps[first, None, None] * call(self._equations.jacobian, np.zeros(1), state, values).T
        )
        if not np.isfinite(blocks).all():
            raise SimulationError(NOT_FINITE)
        with np.errstate(all="ignore"):
            quarter = expm(blocks)
            reached = [quarter[:, :count]]
            for _ in range(3):
                reached.append(reached[-1] @ quarter)
            each = np.concatenate(reached, axis=1)[which if len(first) > 1 else [0]]
            forced = _times(each[..., count:], powers)
            starts = _recurrence(each[:, -count:, :count], np.r_[state[None], forced[:-1, -count:]])
            inner = _times(each[..., :count], starts) + forced
        return grid, np.r_[state[None], inner.reshape(-1, count)]


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each vector by its own matrix, or all by one."""
    return vectors @ matrices[0].T if len(matrices) == 1 else (matrices @ vectors[..., None])[..., 0]


def _recurrence(matrices: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Adds to each of `states` the one before it times that one's matrix, in turn. One matrix is squared instead."""
    if len(matrices) > 1:
        for place, matrix in enumerate(matrices[:-1]):
            states[place + 1] += matrix @ states[place]
        return states
    matrix = matrices[0]
    for shift in 2 ** np.arange(len(states).bit_length()):
        states[shift:] += states[:-shift] @ matrix.T
        matrix = matrix @ matrix
    return states


class Explicit:
    """Dormand and Prince's fifth-order steps (1980) between output times. If their error is too large, `stiff` runs."""

    def __init__(self, equations: Equations, tolerance: float, stiff: Callable[[], Cvodes]) -> None:
        self._equations, self._tolerance, self._stiff = equations, tolerance, cache(stiff)
        self._stepper = lru_cache(16)(self._built)

    def _built(self, count: int, substeps: int) -> ca.Function:
        with BUILDING:
            _, first, p = self._equations.rates.sx_in()
            start, length, low, high = ca.vertsplit(span := ca.SX.sym("span", 4))
            state, error, step = first, ca.SX(0), length / substeps

            def rates(share: float, at: ca.SX) -> ca.SX:
                return self._equations.rates(ca.fmin(ca.fmax(start + share * step, low), high), at, p)

            slopes = [rates(0, state)]
            for done in range(substeps):
                slopes, before = slopes[-1:], state
                for weights in _STAGES:
                    state = before + step * sum(w * slope for w, slope in zip(weights, slopes, strict=True))
                    slopes.append(rates(done + sum(weights), state))
                error += ca.fabs(step * sum(w * slope for w, slope in zip(_ERROR, slopes, strict=True)))
            carried = ca.SX.sym("error", first.numel())
            advance = ca.Function("step", [ca.vertcat(first, carried), span, p], [ca.cse(ca.vertcat(state, error))])
            return advance.mapaccum(count)

    def solve(self, values: np.ndarray, stops: tuple[float, ...], panels: int) -> tuple[Grid, np.ndarray]:
        grid, start = _grid(stops, panels), call(self._equations.start, values)[0]
        spans = np.c_[grid.times[:-1], np.diff(grid.times), grid.stretch.repeat(4, axis=0)]
        for substeps in _SUBSTEPS:
            stepper = self._stepper(len(spans), substeps)
            states, errors = np.hsplit(
                call(stepper, np.r_[start, 0 * start], spans, np.tile(values, (len(spans), 1))), 2
            )
            # The estimate is that of the fourth-order formula, and so is far above the true error.
            if (
                np.isfinite(states).all()
                and (errors.max(axis=0) <= 100 * self._tolerance * np.abs(states).max(axis=0)).all()
            ):
                return grid, np.r_[start[None], states]
        return self._stiff().solve(values, stops, panels)
