"""One design in, its objective and limits out, whatever the kind of model."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Protocol

import casadi as ca
import numpy as np

from trimtab.design.problem.arrays import call, over_time
from trimtab.design.problem.building import BUILDING
from trimtab.design.problem.equations import Reduction, build_equations
from trimtab.design.problem.measures import Measured, integral, measure, size_of
from trimtab.design.problem.source import Source
from trimtab.design.problem.stability import margin
from trimtab.design.simulation.external import External
from trimtab.design.simulation.scales import Scales
from trimtab.design.simulation.solvers import NOT_FINITE, Cvodes, Lsoda, SimulationError
from trimtab.design.simulation.timeline import Grid, find_stops, with_stops
from trimtab.design.simulation.triggers import short_events, stops_inside

_MOST_PANELS = 2**15
_MOST_TRIGGER_ROUNDS = 40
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
    shares_of: np.ndarray
    """For each side of each limit, what its excess is a share of."""


def joined(runs: list[Run]) -> tuple[np.ndarray, np.ndarray]:
    """The costs and the excesses of all conditions."""
    return np.concatenate([run.costs for run in runs]), np.concatenate([run.excesses for run in runs])


class Simulation:
    def __init__(self, source: Source, tolerance: float = 1e-7, panels: int = 128, triggers: bool = False) -> None:
        """With `triggers`, the search's solver also stops at the short events that states set off, which is slower."""
        self.source, self.problem, self.tolerance, self.panels = source, source.problem, tolerance, panels
        self.triggers = triggers
        self._stops = lru_cache(64)(lambda values: find_stops(equations, np.array(values), source.problem.duration))
        self._typical = self.problem.parameters_at(self.problem.start)[0]
        with BUILDING:
            self.equations = equations = build_equations(source.problem, str(source.path), source.tables)
            t, p = equations.switches.sx_in()
            inputs = ca.vertcat(equations.switches(t, p), equations.curves(t, p))
            timing = ca.which_depends(inputs, p, 1, False) if inputs.numel() else [False] * p.numel()
        self._timing = np.array(timing, bool)

    @property
    def settings(self) -> tuple[float, int, bool]:
        return self.tolerance, self.panels, self.triggers

    @property
    def has_triggers(self) -> bool:
        """Whether any state may set off a short event."""
        found = self.equations.state_switches.numel_out() + self.equations.state_curves.numel_out()
        return bool(found) and not self.problem.model

    def stops(self, parameters: np.ndarray) -> tuple[float, ...]:
        return self._stops(tuple(np.where(self._timing, parameters, self._typical)))

    def respond(self, design: np.ndarray, errors: tuple[float, ...] = ()) -> list[Run]:
        """A run for each condition. `errors` is a share of each tolerance."""
        return [
            self._refined(self._search, values, self.panels, 1e-3, self.triggers)
            for values in self.problem.parameters_at(design, errors)
        ]

    def verify(self, design: np.ndarray) -> list[Run]:
        """The runs by another method, more tightly, and on a grid that shares few points with the search's."""
        return [
            self._refined(self._second, values, 4_999, 1e-5, self.has_triggers)
            for values in self.problem.parameters_at(design)
        ]

    @property
    def has_slopes(self) -> bool:
        """Whether forward sensitivities apply. They miss what a moving jump contributes."""
        size = self.equations.start.numel_out() * len(self.problem.variables)
        return not (self.problem.model or self.equations.jumps or self.triggers) and size <= _MOST_SENSITIVITIES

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
        return External(self.source, self.tolerance) if self.problem.model else self._cvodes(self.tolerance)

    @cached_property
    def _second(self) -> Solver:
        if self.problem.model:
            return External(self.source, self.tolerance / 100, finer=10) if self.problem.model.fmu else self._search
        return Lsoda(self.equations, self._scales.sizes, max(self.tolerance / 1000, 1e-11), self._scales.quickest)

    @cached_property
    def _sensitive(self) -> Cvodes:
        return self._cvodes(10 * self.tolerance)

    def _cvodes(self, tolerance: float) -> Cvodes:
        scales = self._scales
        with BUILDING:
            return Cvodes(self.equations, scales.sizes, tolerance, scales.quickest)

    @cached_property
    def _scales(self) -> Scales:
        return Scales.of(self.equations, self._typical, self.stops(self._typical))

    def _refined(self, solver: Solver, values: np.ndarray, panels: int, agreement: float, triggers: bool) -> Run:
        """With `triggers`, it solves again with stops at the events along the last response, until those stay put."""
        stops, before = self.stops(values), None
        for _ in range(_MOST_TRIGGER_ROUNDS):
            grid, states, run, panels = self._on_fine_grid(solver, values, stops, panels, agreement)
            if not triggers or stops_inside(events := short_events(self.equations, grid, states, values), stops):
                return run
            # Chatter never stays in place, and does not matter.
            sizes = _state_sizes(grid, states)
            if before is not None and np.allclose(before, sizes, 1e-3, 1e-6 * self._scales.sizes):
                return run
            stops, before = with_stops(self.stops(values), events.ravel()), sizes
        raise SimulationError("the response changed each time that the solver was stopped where a state switches")

    def _on_fine_grid(
        self, solver: Solver, values: np.ndarray, stops: tuple[float, ...], panels: int, agreement: float
    ) -> tuple[Grid, np.ndarray, Run, int]:
        """Makes the grid finer until every measure agrees with itself on half the points."""
        while True:
            grid, states = solver.solve(values, stops, panels)
            probes = self._probes(grid, states, values)
            fine = self._measures(probes, grid, states, values)
            if self.problem.model or 4 * panels > _MOST_PANELS or self._resolved(probes, grid, fine, agreement):
                return grid, states, self._scored(grid, probes, fine, values), panels
            panels *= 4

    def _resolved(self, probes: np.ndarray, grid: Grid, fine: list[Measured], agreement: float) -> bool:
        """A margin does not depend on the grid, so it is not taken again."""
        with np.errstate(all="ignore"):
            coarse = [
                known.value if r.loop is not None else measure(r.kind, probes[r.probes, :, ::2], grid.edges).value
                for r, known in zip(self.equations.reductions, fine, strict=True)
            ]
        values = [known.value for known in fine]
        if np.allclose(coarse, values, agreement, 0, equal_nan=True):
            return True
        return np.allclose(coarse, values, agreement, 1e-9 * self._measure_sizes(probes, grid), equal_nan=True)

    def _measure_sizes(self, probes: np.ndarray, grid: Grid) -> np.ndarray:
        return np.array([size_of(r.kind, probes[r.probes[0]], grid.edges[-1]) for r in self.equations.reductions])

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

        sides = [(goal, *side) for goal, limit in enumerate(self.problem.limits.values(), 1) for side in limit.sides()]
        shares_of = np.abs([bound for _, _, bound in sides], dtype=float)
        if not shares_of.all():
            # An excess over a bound of 0 is a share of the limit's own terms, and so does not depend on their units.
            # A little of the start's is added, or a limit with a single term would be as far passed by any value.
            terms = self._terms(grid, probes, measures, values) + 1e-3 * self._terms_at_start
            shares_of = np.array([abs(bound) or terms[goal] or 1 for goal, _, bound in sides])
        excesses = [
            (signed(goal, sign) - sign * bound) / size
            for (goal, sign, bound), size in zip(sides, shares_of, strict=True)
        ]
        costs = signed(0, self.problem.sign)
        return Run(grid, probes, goals, costs, np.concatenate([np.zeros(0), *excesses]), shares_of)

    @cached_property
    def _terms_at_start(self) -> np.ndarray:
        try:
            grid, states = self._search.solve(self._typical, self.stops(self._typical), self.panels)
            probes = self._probes(grid, states, self._typical)
        except SimulationError:
            return np.zeros(1 + len(self.problem.limits))
        return self._terms(grid, probes, self._measures(probes, grid, states, self._typical), self._typical)

    def _terms(self, grid: Grid, probes: np.ndarray, measures: list[Measured], values: np.ndarray) -> np.ndarray:
        found, sizes = np.array([measured.value for measured in measures]), self._measure_sizes(probes, grid)
        return np.nan_to_num(call(self.equations.goal_terms, found, sizes, values)[0], posinf=0)


def _state_sizes(grid: Grid, states: np.ndarray) -> np.ndarray:
    """Each state's root mean square, which any event that was missed would change."""
    return np.sqrt(integral(np.moveaxis(states[grid.places], -1, 0) ** 2, np.diff(grid.edges)) / grid.edges[-1])
