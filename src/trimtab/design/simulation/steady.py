"""A problem with no time axis: formulas alone or, if it has states, their equilibrium."""

import numpy as np

from trimtab.design.problem.arrays import call
from trimtab.design.problem.equations import Equations
from trimtab.design.simulation.solvers import NOT_FINITE, SimulationError
from trimtab.design.simulation.timeline import Grid

_GRID = Grid(np.array([0.0, 1.0]), np.zeros((1, 2)))
_NEWTON_STEPS = 50


class Steady:
    """Has a solver's `solve`. The equilibrium is found by Newton's method from the states' starts, at time 0."""

    def __init__(self, equations: Equations, over_time: bool) -> None:
        """`over_time` is for fitting formulas of t, which have no states."""
        self._equations, self._over_time = equations, over_time

    def solve(self, values: np.ndarray, stops: tuple[float, ...], panels: int) -> tuple[Grid, np.ndarray]:
        state, time = call(self._equations.start, values).ravel(), np.zeros(1)
        if not len(state):
            grid = Grid.of(np.zeros(0), stops) if self._over_time else _GRID
            return grid, np.zeros((len(grid.times), 0))
        first = np.abs(call(self._equations.rates, time, state, values)).max()
        for _ in range(_NEWTON_STEPS):
            rates = call(self._equations.rates, time, state, values)[0]
            jacobian = call(self._equations.jacobian, time, state, values).T
            if not np.isfinite(np.c_[jacobian, rates]).all():
                raise SimulationError(NOT_FINITE)
            if (np.abs(rates) <= 1e-12 * (first + np.abs(jacobian) @ np.abs(state))).all():
                return _GRID, np.tile(state, (5, 1))
            state = state - np.linalg.lstsq(jacobian, rates)[0]
        raise SimulationError("no equilibrium was found near the states' starts, at which to linearise")
