"""One design in, its objective and limits out."""

from dataclasses import dataclass
from functools import lru_cache

import casadi as ca
import numpy as np

from trimtab.design.arrays import call, over_time
from trimtab.design.equations import Equations
from trimtab.design.measures import MEASURES
from trimtab.design.solvers import NOT_FINITE, Cvodes, Lsoda, SimulationError
from trimtab.design.timeline import Grid, find_stops

_FEWEST_PANELS = 128
_MOST_PANELS = 2**15


@dataclass(frozen=True)
class Response:
    grid: Grid
    probes: np.ndarray
    """(probes, panels, 5)"""
    goals: np.ndarray
    """The objective, then each limit's value."""


class Simulation:
    def __init__(self, equations: Equations, duration: float, typical: np.ndarray, tolerance: float = 1e-7) -> None:
        """`typical` is a design from which to take the states' sizes."""
        self.equations, self.tolerance = equations, tolerance
        self._stops = lru_cache(64)(lambda design: find_stops(equations, np.array(design), duration))
        t, p = equations.switches.sx_in()
        inputs = ca.vertcat(equations.switches(t, p), equations.curves(t, p))
        self._timing = np.array(ca.which_depends(inputs, p, 1, False) if inputs.numel() else [False] * p.numel(), bool)
        self._typical = typical
        self._sizes = self._state_sizes(typical)
        self._search = Cvodes(equations, self._sizes, tolerance)

    def stops(self, design: np.ndarray) -> tuple[float, ...]:
        return self._stops(tuple(np.where(self._timing, design, self._typical)))

    def respond(self, design: np.ndarray) -> Response:
        return self._refined(self._search, design, _FEWEST_PANELS, 1e-3)

    def verify(self, design: np.ndarray) -> Response:
        """The response by another method, more tightly, and on a grid that shares few points with the search's."""
        return self._refined(Lsoda(self.equations, self._sizes, self.tolerance / 1000), design, 4_999, 1e-5)

    def _state_sizes(self, design: np.ndarray) -> np.ndarray:
        count = len(self.equations.states)
        try:
            # Against a size of 1e-6, a tolerance of 1e-4 is an absolute error of 1e-10.
            _, states = Cvodes(self.equations, np.full(count, 1e-6), 1e-4).solve(design, self.stops(design), 16)
        except SimulationError:
            return np.full(count, 1e-3)
        sizes = np.abs(states).max(axis=0)
        return np.where(sizes > 0, np.minimum(sizes, 1), 1e-6)

    def _refined(self, solver: Cvodes | Lsoda, design: np.ndarray, panels: int, agreement: float) -> Response:
        """Makes the grid finer until every measure agrees with itself on half the points."""
        while True:
            grid, states = solver.solve(design, self.stops(design), panels)
            flat = over_time(self.equations.probes, grid.inside.ravel(), states[grid.places.ravel()], design)
            probes = flat.T.reshape(-1, *grid.places.shape)
            if not np.isfinite(probes).all():
                raise SimulationError(NOT_FINITE)
            with np.errstate(all="ignore"):
                fine, coarse = self._measure(probes, grid), self._measure(probes[..., ::2], grid)
                if (panels := 4 * panels) > _MOST_PANELS or np.allclose(coarse, fine, agreement, 1e-14):
                    break
        goals = call(self.equations.goals, fine, design)[0]
        if not np.isfinite(goals).all():
            raise SimulationError(NOT_FINITE)
        return Response(grid, probes, goals)

    def _measure(self, probes: np.ndarray, grid: Grid) -> np.ndarray:
        widths = np.diff(grid.edges)
        return np.array([MEASURES[r.kind](probes[r.probes[0]], widths) for r in self.equations.reductions])
