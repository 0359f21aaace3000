"""One design in, its objective and limits out, whatever the kind of model."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Protocol

import casadi as ca
import numpy as np

from trimtab.design.arrays import call, over_time
from trimtab.design.equations import Reduction, build_equations
from trimtab.design.external import External
from trimtab.design.measures import Measured, measure
from trimtab.design.solvers import NOT_FINITE, Cvodes, Lsoda, SimulationError
from trimtab.design.source import Source
from trimtab.design.stability import margin
from trimtab.design.timeline import Grid, find_stops

_MOST_PANELS = 2**15
_NUDGE = 1e-6
_MOST_SENSITIVITIES = 100
"""States times variables. Beyond this, differences are quicker, as they run on every core, and no less exact."""


class Solver(Protocol):
    def solve(self, parameters: np.ndarray, stops: tuple[float, ...], panels: int, /) -> tuple[Grid, np.ndarray]: ...


@dataclass(frozen=True)
class Run:
    """The response in one operating condition."""

    grid: Grid
    probes: np.ndarray
    """(probes, panels, 5)"""
    goals: np.ndarray
    """The objective, then each limit's value."""
    costs: np.ndarray
    """Smooth pieces whose largest is the objective, signed so that lower is better."""
    excesses: np.ndarray
    """Smooth pieces of how far the design is past each limit, as a share of it."""


def joined(runs: list[Run]) -> tuple[np.ndarray, np.ndarray]:
    """The costs and the excesses of all conditions."""
    return np.concatenate([run.costs for run in runs]), np.concatenate([run.excesses for run in runs])


class Simulation:
    def __init__(self, source: Source, tolerance: float = 1e-7, panels: int = 128) -> None:
        self.source, self.problem, self.tolerance, self.panels = source, source.problem, tolerance, panels
        self.equations = equations = build_equations(source.problem, str(source.path), source.tables)
        self._stops = lru_cache(64)(lambda values: find_stops(equations, np.array(values), source.problem.duration))
        t, p = equations.switches.sx_in()
        inputs = ca.vertcat(equations.switches(t, p), equations.curves(t, p))
        self._timing = np.array(ca.which_depends(inputs, p, 1, False) if inputs.numel() else [False] * p.numel(), bool)
        self._typical = self.problem.parameters_at(self.problem.start)[0]

    def stops(self, parameters: np.ndarray) -> tuple[float, ...]:
        return self._stops(tuple(np.where(self._timing, parameters, self._typical)))

    def respond(self, design: np.ndarray, errors: tuple[float, ...] = ()) -> list[Run]:
        """A run for each condition. `errors` is a share of each tolerance."""
        return [
            self._refined(self._search, values, self.panels, 1e-3)
            for values in self.problem.parameters_at(design, errors)
        ]

    def verify(self, design: np.ndarray) -> list[Run]:
        """The runs by another method, more tightly, and on a grid that shares few points with the search's."""
        return [self._refined(self._second, values, 4_999, 1e-5) for values in self.problem.parameters_at(design)]

    @property
    def has_slopes(self) -> bool:
        """Whether forward sensitivities apply. They miss what a moving jump contributes."""
        size = self.equations.start.numel_out() * len(self.problem.variables)
        return not (self.problem.model or self.equations.jumps) and size <= _MOST_SENSITIVITIES

    def slopes(self, design: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """(variables, pieces): how all costs, then all excesses, change as each variable moves by its direction."""
        costs, excesses = [], []
        for values in self.problem.parameters_at(design):
            grid, (states, *sensitivities) = self._sensitive.slopes(
                values, self.stops(values), self.panels, len(design)
            )
            base = self._run(grid, states, values)
            # The states follow their sensitivities for a tiny step, which differentiates any measure of them.
            steps = _NUDGE * directions[:, None] * np.eye(len(design), len(values))
            runs = [
                self._run(grid, states + step.sum() * change, values + step)
                for step, change in zip(steps, sensitivities, strict=True)
            ]
            costs.append([run.costs - base.costs for run in runs])
            excesses.append([run.excesses - base.excesses for run in runs])
        return np.concatenate([*costs, *excesses], axis=1) / _NUDGE

    @cached_property
    def _search(self) -> Solver:
        return (
            External(self.source, self.tolerance)
            if self.problem.model
            else Cvodes(self.equations, self._sizes, self.tolerance)
        )

    @cached_property
    def _second(self) -> Solver:
        if self.problem.model:
            return External(self.source, self.tolerance / 100, finer=10) if self.problem.model.fmu else self._search
        return Lsoda(self.equations, self._sizes, max(self.tolerance / 1000, 1e-11))

    @cached_property
    def _sensitive(self) -> Cvodes:
        return Cvodes(self.equations, self._sizes, 10 * self.tolerance)

    @cached_property
    def _sizes(self) -> np.ndarray:
        count = self.equations.start.numel_out()
        try:
            # Against a size of 1e-6, a tolerance of 1e-4 is an absolute error of 1e-10.
            _, states = Cvodes(self.equations, np.full(count, 1e-6), 1e-4).solve(
                self._typical, self.stops(self._typical), 16
            )
        except SimulationError:
            return np.full(count, 1e-3)
        sizes = np.abs(states).max(axis=0)
        return np.where(sizes > 0, np.minimum(sizes, 1), 1e-6)

    def _refined(self, solver: Solver, values: np.ndarray, panels: int, agreement: float) -> Run:
        """Makes the grid finer until every measure agrees with itself on half the points."""
        while True:
            grid, states = solver.solve(values, self.stops(values), panels)
            probes = self._probes(grid, states, values)
            fine = self._measures(probes, grid, states, values)
            panels *= 4
            if self.problem.model or panels > _MOST_PANELS or self._resolved(probes, grid, fine, agreement):
                return self._scored(grid, probes, fine, values)

    def _resolved(self, probes: np.ndarray, grid: Grid, fine: list[Measured], agreement: float) -> bool:
        """A margin does not depend on the grid, so it is not taken again."""
        with np.errstate(all="ignore"):
            coarse = [
                known.value if r.loop is not None else measure(r.kind, probes[r.probes, :, ::2], grid.edges).value
                for r, known in zip(self.equations.reductions, fine, strict=True)
            ]
        return np.allclose(coarse, [known.value for known in fine], agreement, 1e-14, equal_nan=True)

    def _run(self, grid: Grid, states: np.ndarray, values: np.ndarray) -> Run:
        probes = self._probes(grid, states, values)
        return self._scored(grid, probes, self._measures(probes, grid, states, values), values)

    def _probes(self, grid: Grid, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        flat = over_time(self.equations.probes, grid.inside.ravel(), states[grid.places.ravel()], values)
        if not np.isfinite(flat).all():
            raise SimulationError(NOT_FINITE)
        return flat.T.reshape(-1, *grid.places.shape)

    def _measures(self, probes: np.ndarray, grid: Grid, states: np.ndarray, values: np.ndarray) -> list[Measured]:
        def taken(reduction: Reduction) -> Measured:
            if reduction.loop is None:
                return measure(reduction.kind, probes[reduction.probes], grid.edges)
            return Measured(margin(reduction.kind, call(reduction.loop, grid.inside[-1, -1:], states[-1], values).T))

        with np.errstate(all="ignore"):
            return [taken(reduction) for reduction in self.equations.reductions]

    def _scored(self, grid: Grid, probes: np.ndarray, measures: list[Measured], values: np.ndarray) -> Run:
        goals = call(self.equations.goals, np.array([measured.value for measured in measures]), values)[0]
        if not np.isfinite(goals).all():
            named = zip(self.equations.reductions, measures, strict=True)
            raise SimulationError(next((f"in {r.text}, {m.fault}" for r, m in named if m.fault), NOT_FINITE))

        def signed(goal: int, sign: float) -> np.ndarray:
            place = self.equations.bare[goal]
            return (Measured(goals[goal]) if place is None else measures[place]).pieces(sign)

        excesses = [
            (signed(goal, sign) - sign * bound) / (abs(bound) or 1)
            for goal, limit in enumerate(self.problem.limits.values(), 1)
            for sign, bound in limit.sides()
        ]
        return Run(grid, probes, goals, signed(0, self.problem.sign), np.concatenate([np.zeros(0), *excesses]))
