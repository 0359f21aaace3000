"""One design in, its objective and limits out, whatever the kind of model."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Protocol

import casadi as ca
import numpy as np

from trimtab.design.problem.arrays import call, over_time
from trimtab.design.problem.building import BUILDING
from trimtab.design.problem.equations import Reduction, build_equations
from trimtab.design.problem.frequency import linear_measure
from trimtab.design.problem.measures import SLICES, Measured, integral, measure, size_of
from trimtab.design.problem.source import Source
from trimtab.design.problem.stability import MARGINS, margin
from trimtab.design.simulation.events import Eventful
from trimtab.design.simulation.external import External
from trimtab.design.simulation.long_inputs import MANY_STOPS, Explicit, Linear, is_linear
from trimtab.design.simulation.samples import interpolant
from trimtab.design.simulation.scales import Scales
from trimtab.design.simulation.solvers import NOT_FINITE, Cvodes, Lsoda, SimulationError
from trimtab.design.simulation.steady import Steady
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
    """Each objective, then each limit's value."""
    costs: np.ndarray
    """Smooth pieces whose largest is the objective, signed so that lower is better. With several objectives, each
    has `SLICES` pieces. In a fit, they are the measured signals at the times of measurement."""
    excesses: np.ndarray
    """Smooth pieces of how far the design is past each limit, as a share of it."""
    shares_of: np.ndarray
    """For each side of each limit, what its excess is a share of."""
    final_state: np.ndarray
    values: np.ndarray


def joined(runs: list[Run]) -> tuple[np.ndarray, np.ndarray]:
    """The costs and the excesses of all conditions."""
    return np.concatenate([run.costs for run in runs]), np.concatenate([run.excesses for run in runs])


class Simulation:
    def __init__(self, source: Source, tolerance: float = 1e-7, panels: int = 128, triggers: bool = False) -> None:
        """With `triggers`, the search's solver also stops at the short events that states set off, which is slower."""
        self.source, self.problem, self.tolerance, self.panels = source, source.problem, tolerance, panels
        self.triggers = triggers
        self._stops = lru_cache(64)(lambda values: find_stops(equations, np.array(values), self.problem.duration or 1))
        self._terms_at_start: np.ndarray | None = None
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
        return bool(found and self.problem.duration) and not (self.problem.model or self.equations.switching)

    def stops(self, parameters: np.ndarray) -> tuple[float, ...]:
        if not self.problem.duration:
            return 0.0, 1.0
        return self._stops(tuple(np.where(self._timing, parameters, self._typical)))

    def respond(self, design: np.ndarray, errors: tuple[float, ...] = ()) -> list[Run]:
        """A run for each condition. `errors` is a share of each tolerance."""
        return [
            self._refined(self._search, values, self.panels, 1e-3, self.triggers)
            for values in self.problem.parameters_at(design, errors)
        ]

    def verify(self, design: np.ndarray, errors: tuple[float, ...] = ()) -> list[Run]:
        """The runs by another method, more tightly, and on a grid that shares few points with the search's."""
        return [
            self._refined(self._second, values, 4_999, 1e-5, self.has_triggers)
            for values in self.problem.parameters_at(design, errors)
        ]

    @property
    def has_slopes(self) -> bool:
        """Whether the solver is exact, or forward sensitivities apply. They miss what a moving jump contributes."""
        size = self.equations.start.numel_out() * len(self.problem.variables)
        if isinstance(self._search, Steady | Linear):
            return not self.equations.jumps
        return (
            isinstance(self._search, Cvodes)
            and not (self.equations.jumps or self.triggers)
            and size <= _MOST_SENSITIVITIES
        )

    def slopes(self, design: np.ndarray, directions: np.ndarray, errors: tuple[float, ...] = ()) -> np.ndarray:
        """(variables, pieces): how all costs, then all excesses, change as each variable moves by its direction."""
        costs, excesses = [], []
        nudged = [self.problem.parameters_at(design + step, errors) for step in np.diag(_NUDGE * directions)]
        for values, *moved in zip(self.problem.parameters_at(design, errors), *nudged, strict=True):
            stops, panels = self.stops(values), self.panels
            if isinstance(self._search, Cvodes):
                grid, (states, *sensitivities) = self._sensitive.slopes(values, stops, panels, len(design))
                while 4 * panels <= _MOST_PANELS and not self._interpolates(grid, states):
                    grid, (states, *sensitivities) = self._sensitive.slopes(
                        values, stops, panels := 4 * panels, len(design)
                    )
                # The states follow their sensitivities for a tiny step, which differentiates any measure of them.
                paths = [
                    states + (near - values).sum() * change for near, change in zip(moved, sensitivities, strict=True)
                ]
            else:
                grid, states = self._search.solve(values, stops, panels)
                paths = [self._search.solve(near, stops, panels)[1] for near in moved]
            base, runs = (
                self._run(grid, states, values),
                [self._run(grid, *each) for each in zip(paths, moved, strict=True)],
            )
            costs.append([run.costs - base.costs for run in runs])
            excesses.append([run.excesses - base.excesses for run in runs])
        return np.concatenate([*costs, *excesses], axis=1) / _NUDGE

    @cached_property
    def _search(self) -> Solver:
        if self.problem.model:
            return External(self.source, self.tolerance)
        if self._stateless:
            return Steady(self.equations, over_time=bool(self.problem.duration))
        if self.equations.switching:
            return Eventful(self.equations, self._scales, self.tolerance)
        if self._quick_solver:
            return self._quick_solver
        return self._cvodes(self.tolerance)

    @property
    def _stateless(self) -> bool:
        return not (self.problem.duration and self.equations.start.numel_out())

    @cached_property
    def _quick_solver(self) -> Solver | None:
        if len(self.stops(self._typical)) < MANY_STOPS:
            return None
        if is_linear(self.equations, self._typical, self.stops(self._typical)):
            return Linear(self.equations)
        return Explicit(self.equations, self.tolerance, lambda: self._cvodes(self.tolerance))

    @cached_property
    def _second(self) -> Solver:
        if self.problem.model:
            return External(self.source, self.tolerance / 100, finer=10) if self.problem.model.fmu else self._search
        if self._stateless:
            return self._search
        tolerance = max(self.tolerance / 1000, 1e-11)
        if self.equations.switching:
            return Eventful(self.equations, self._scales, tolerance, second=True)
        if isinstance(self._search, Linear):
            return Explicit(self.equations, 10 * tolerance, lambda: self._cvodes(10 * tolerance))
        return Lsoda(self.equations, self._scales.sizes, tolerance, self._scales.quickest)

    @cached_property
    def _sensitive(self) -> Cvodes:
        return self._cvodes(10 * self.tolerance)

    def _cvodes(self, tolerance: float) -> Cvodes:
        scales = self._scales
        with BUILDING:
            return Cvodes(self.equations, scales.sizes, tolerance, scales.quickest)

    @cached_property
    def _scales(self) -> Scales:
        quick = self._quick_solver if isinstance(self._quick_solver, Linear) else None
        return Scales.of(self.equations, self._typical, self.stops(self._typical), quick)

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
            last = bool(self.problem.model) or not self.problem.duration or 4 * panels > _MOST_PANELS
            probes = self._probes(grid, states, values)
            fine = self._measures(probes, grid, states, values)
            if last or (self._resolved(probes, grid, fine, agreement) and self._interpolates(grid, states)):
                return grid, states, self._scored(grid, probes, fine, states, values), panels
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

    def _interpolates(self, grid: Grid, states: np.ndarray) -> bool:
        """In a fit, whether half the points give the others closely, so that all give the times of measurement."""
        if not self.source.measurements:
            return True
        errors = np.abs(interpolant(grid.times[::2], states[::2])(grid.times[1::2]) - states[1::2])
        return bool((np.diff(grid.times[::2]) @ errors <= 1e-4 * grid.edges[-1] * np.abs(states).max(axis=0)).all())

    def _measure_sizes(self, probes: np.ndarray, grid: Grid) -> np.ndarray:
        return np.array([size_of(r.kind, probes[r.probes[0]], grid.edges[-1]) for r in self.equations.reductions])

    def _run(self, grid: Grid, states: np.ndarray, values: np.ndarray) -> Run:
        probes = self._probes(grid, states, values)
        return self._scored(grid, probes, self._measures(probes, grid, states, values), states, values)

    def _probes(self, grid: Grid, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        flat = over_time(self.equations.probes, grid.inside.ravel(), states[grid.places.ravel()], values)
        if not np.isfinite(flat).all():
            raise SimulationError(NOT_FINITE)
        return flat.T.reshape(flat.shape[1], *grid.places.shape)

    def _measures(self, probes: np.ndarray, grid: Grid, states: np.ndarray, values: np.ndarray) -> list[Measured]:
        def taken(reduction: Reduction) -> Measured:
            if reduction.loop is None:
                return measure(reduction.kind, probes[reduction.probes], grid.edges)
            system = call(reduction.loop, grid.inside[-1, -1:], states[-1], values).T
            if reduction.kind in MARGINS:
                return Measured(margin(reduction.kind, system))
            return linear_measure(reduction.kind, system, probes[reduction.probes[0], -1, -1])

        with np.errstate(all="ignore"):
            return [taken(reduction) for reduction in self.equations.reductions]

    def _scored(
        self, grid: Grid, probes: np.ndarray, measures: list[Measured], states: np.ndarray, values: np.ndarray
    ) -> Run:
        goals = call(self.equations.goals, np.array([measured.value for measured in measures]), values)[0]
        if not np.isfinite(goals).all():
            named = zip(self.equations.reductions, measures, strict=True)
            raise SimulationError(next((f"in {r.text}, {m.fault}" for r, m in named if m.fault), NOT_FINITE))

        def signed(goal: int, sign: float) -> np.ndarray:
            place = self.equations.bare[goal]
            return (Measured(goals[goal]) if place is None else measures[place]).pieces(sign)

        count = len(self.problem.objectives)
        sides = [
            (goal, *side) for goal, limit in enumerate(self.problem.limits.values(), count) for side in limit.sides()
        ]
        shares_of = np.abs([bound for _, _, bound in sides], dtype=float)
        if not shares_of.all():
            # An excess over a bound of 0 is a share of the limit's own terms, and so does not depend on their units.
            # A little of the start's is added, or a limit with a single term would be as far passed by any value.
            terms = self._terms(grid, probes, measures, values)
            if self._terms_at_start is None:
                self._terms_at_start = terms if np.array_equal(values, self._typical) else self._terms_of_start()
            terms = terms + 1e-3 * self._terms_at_start
            shares_of = np.array([abs(bound) or terms[goal] or 1 for goal, _, bound in sides])
        excesses = [
            (signed(goal, sign) - sign * bound) / size
            for (goal, sign, bound), size in zip(sides, shares_of, strict=True)
        ]
        costs = signed(0, self.problem.sign)
        if count > 1:
            costs = np.concatenate([np.broadcast_to(signed(goal, self.problem.sign), SLICES) for goal in range(count)])
        if self.source.measurements:
            costs = over_time(
                self.equations.sampled, self.sample_times, interpolant(grid.times, states)(self.sample_times), values
            ).ravel()
            if not np.isfinite(costs).all():
                raise SimulationError(NOT_FINITE)
        return Run(grid, probes, goals, costs, np.concatenate([np.zeros(0), *excesses]), shares_of, states[-1], values)

    @cached_property
    def sample_times(self) -> np.ndarray:
        """In a fit, every time at which something was measured."""
        return np.unique(np.concatenate([table[0] for table in self.source.measurements]))

    def _terms_of_start(self) -> np.ndarray:
        try:
            grid, states = self._search.solve(self._typical, self.stops(self._typical), self.panels)
            probes = self._probes(grid, states, self._typical)
        except SimulationError:
            return np.zeros(len(self.equations.bare))
        return self._terms(grid, probes, self._measures(probes, grid, states, self._typical), self._typical)

    def _terms(self, grid: Grid, probes: np.ndarray, measures: list[Measured], values: np.ndarray) -> np.ndarray:
        found, sizes = np.array([measured.value for measured in measures]), self._measure_sizes(probes, grid)
        return np.nan_to_num(call(self.equations.goal_terms, found, sizes, values)[0], posinf=0)


def _state_sizes(grid: Grid, states: np.ndarray) -> np.ndarray:
    """Each state's root mean square, which any event that was missed would change."""
    return np.sqrt(integral(np.moveaxis(states[grid.places], -1, 0) ** 2, np.diff(grid.edges)) / grid.edges[-1])
