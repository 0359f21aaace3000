"""Two independent ways to integrate state equations: CVODES to search with, and LSODA to verify with."""

import itertools
import math
import re
import threading
import warnings
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise

import casadi as ca
import numpy as np

from trimtab.design.problem.arrays import bound, call
from trimtab.design.problem.building import BUILDING
from trimtab.design.problem.equations import Equations
from trimtab.design.simulation.timeline import COARSE_STEPS, Grid

_STEPS_PER_POINT = 5_000
_STEPS_PER_PANEL, _MOST_ADDED_PANELS = 16, 20_000
_SPAN = 2.0**70
"""The length of each stretch, as CVODES sees it. CasADi does not advance to an output that is under 1e-9 away."""
_CAUSES = {
    "CV_TOO_MUCH_WORK": "the solver made no headway (the response chatters or diverges)",
    "CV_ERR_FAILURE": "the response diverged or jumped",
    "CV_CONV_FAILURE": "the response diverged or jumped",
    "CV_TOO_MUCH_ACC": "the response diverged",
}
NOT_FINITE = "a rate or a measure was not a finite number"
LSODA_LOCK = threading.Lock()
"""SciPy's LSODA solves one problem at a time, and catching a warning changes a setting that all threads share."""
Plan = list[tuple[ca.Function, np.ndarray]]


class SimulationError(Exception):
    """This design could not be simulated. The message is the reason, and is counted."""


class Cvodes:
    """Starts afresh at every stop, since it cannot carry its history across a jump.

    States are divided by `sizes`, so that one tolerance suits them all. Time runs over `_SPAN` in each stretch, so
    that stretches of one shape share a solver.
    """

    def __init__(self, equations: Equations, sizes: np.ndarray, tolerance: float, quickest: float = np.inf) -> None:
        share, z, p = equations.rates.sx_in()
        start, length, low, high = ca.vertsplit(stretch := ca.SX.sym("stretch", 4))
        time = ca.fmin(ca.fmax(start + share / _SPAN * length, low), high)  # this keeps each jump outside the stretch
        rates = length / _SPAN * equations.rates(time, z * sizes, p) / sizes
        self._system = {"t": share, "x": z, "p": ca.vertcat(p, stretch), "ode": rates}
        self._equations, self._sizes, self._tolerance = equations, sizes, tolerance
        self._quickest = quickest
        self._start_slopes = ca.Function("start", [p], [ca.densify(ca.jacobian(equations.start(p), p))])
        self._plan, self._solver = lru_cache(64)(self._planned), lru_cache(256)(self._built)
        self._lock, self._copies, self._spare = threading.Lock(), itertools.count(), list[int]()

    def _built(self, shares: tuple[float, ...], steps: int, count: int, _copy: int) -> ca.Function:
        options = {
            "reltol": self._tolerance,
            "abstol": self._tolerance,
            "max_step_size": _SPAN / steps,
            "max_num_steps": _STEPS_PER_POINT,
            "disable_internal_warnings": True,
            "show_eval_warnings": False,
            "nfwd": count,
            "fsens_err_con": False,
            "second_order_correction": False,
        }
        with BUILDING:
            return ca.integrator("solver", "cvodes", self._system, 0, [_SPAN * share for share in shares], options)

    def _planned(self, stops: tuple[float, ...], panels: int, count: int, copy: int) -> tuple[Grid, Plan]:
        """The grid and, for each stretch, its solver and its times."""
        grid, plan = Grid.between(stops, panels, self._quickest), []
        for first, last in pairwise(np.searchsorted(grid.times, stops)):
            start, length = grid.times[first], grid.times[last] - grid.times[first]
            shares = (grid.times[first + 1 : last + 1] - start) / length
            # Rounded where that keeps them apart, so that stretches of one shape are seen to be so.
            shares = np.round(shares, 12) if np.diff(shares, prepend=0).min() > 1e-8 else shares
            steps = math.ceil(COARSE_STEPS * length / stops[-1])
            solver = self._solver(tuple(shares) if len(shares) > 4 else (0.25, 0.5, 0.75, 1.0), steps, count, copy)
            plan.append((solver, np.r_[start, length, grid.stretch[first // 4]]))
        return grid, plan

    @contextmanager
    def _own_plan(self, stops: tuple[float, ...], panels: int, count: int) -> Iterator[tuple[Grid, Plan]]:
        """A solver that is called directly has one workspace, so each thread at work borrows a copy of its own."""
        with self._lock:
            copy = self._spare.pop() if self._spare else next(self._copies)
        try:
            yield self._plan(stops, panels, count, copy)
        finally:
            self._spare.append(copy)

    def solve(self, design: np.ndarray, stops: tuple[float, ...], panels: int) -> tuple[Grid, np.ndarray]:
        grid, (states,) = self.slopes(design, stops, panels, 0)
        return grid, states

    def slopes(self, design: np.ndarray, stops: tuple[float, ...], panels: int, count: int) -> tuple[Grid, np.ndarray]:
        """(1 + count, times, states): the states, then their forward sensitivities to the first `count` parameters."""
        start = np.r_[call(self._equations.start, design), call(self._start_slopes, design)[:count]]
        found, seeds = [start[None] / self._sizes], np.eye(len(design) + 4, count)
        with self._own_plan(stops, panels, count) as (grid, plan):
            for solver, stretch in plan:
                ends = _run(solver, found[-1][-1].T, np.c_[np.r_[design, stretch], seeds])
                found.append(ends.reshape(-1, *start.shape))
        return grid, np.concatenate(found).swapaxes(0, 1) * self._sizes


def _run(solver: ca.Function, start: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    try:
        # Unlike a buffered call, this one releases the GIL. Unlike `solver.forward`, it prints nothing when it fails.
        result = solver.call({"x0": start, "p": parameters})["xf"]
    except RuntimeError as error:
        flag = re.search(r"CV_\w+", str(error))
        raise SimulationError(_CAUSES.get(flag[0] if flag else "", NOT_FINITE)) from None
    return result.full().T


class Lsoda:
    """SciPy's LSODA, which shares no code with CVODES, and takes Adams steps where the equations are not stiff.

    It reports wherever it had to take short steps, so a peak that it resolves cannot fall between its outputs.
    """

    def __init__(self, equations: Equations, sizes: np.ndarray, tolerance: float, quickest: float) -> None:
        self._equations, self._sizes, self._tolerance, self._quickest = equations, sizes, tolerance, quickest

    def solve(self, design: np.ndarray, stops: tuple[float, ...], panels: int) -> tuple[Grid, np.ndarray]:
        grid = Grid.between(stops, panels, self._quickest)
        # A tiny start may be the seed of an instability, which would be lost in the absolute tolerance.
        start = np.abs(call(self._equations.start, design)[0])
        first_sizes = np.where((start > 0) & (start < self._sizes / 1000), start, self._sizes)
        try:
            states, visited = self._on(grid, stops, design, first_sizes)
        except SimulationError:  # a state that was assumed to be tiny may jump, which no step is short enough for
            states, visited = self._on(grid, stops, design, first_sizes := np.ones(len(start)))
        # Another design's states may be far smaller than the start's, from which the sizes come.
        reached = np.abs(states).max(axis=0)
        sizes = np.where((reached > 0) & (reached < first_sizes / 1000), reached, first_sizes)
        visited = np.unique(visited)
        panel = np.searchsorted(grid.edges, visited)
        crowded = visited[np.bincount(panel)[panel] > _STEPS_PER_PANEL]
        if len(crowded) or (sizes != first_sizes).any():
            grid = Grid.of(np.r_[grid.edges, crowded[:: max(4, len(crowded) // _MOST_ADDED_PANELS)]], stops)
            states, _ = self._on(grid, stops, design, sizes)
        return grid, states

    def _on(
        self, grid: Grid, stops: tuple[float, ...], design: np.ndarray, sizes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The states, and the times at which the rates were needed."""
        from scipy.integrate import ODEintWarning, odeint

        states = np.empty((len(grid.times), len(sizes)))
        states[0] = call(self._equations.start, design)[0]
        rates, jacobian = (Callback(function, design) for function in (self._equations.rates, self._equations.jacobian))
        options = {"rtol": self._tolerance, "atol": self._tolerance * sizes, "hmax": stops[-1] / COARSE_STEPS / 10}
        for first, last in pairwise(np.searchsorted(grid.times, stops)):
            times = grid.times[first : last + 1]
            with LSODA_LOCK, warnings.catch_warnings(action="error", category=ODEintWarning):
                try:
                    states[first : last + 1] = odeint(
                        rates, states[first], times, tuple(grid.stretch[first // 4]), jacobian, True,
                        tcrit=times[-1:], mxstep=_STEPS_PER_POINT, **options,
                    )  # fmt: skip
                except ODEintWarning:
                    raise SimulationError(_CAUSES["CV_TOO_MUCH_WORK"]) from None
        return states, np.array(rates.times)


class Callback:
    """A function of (t, x, p) that SciPy can call in a few microseconds."""

    def __init__(self, function: ca.Function, design: np.ndarray) -> None:
        self._inputs = [np.zeros(1), np.zeros(function.numel_in(1)), np.r_[design, 0.0]]
        self._output = np.zeros(function.size_out(0)[::-1])
        self._run = bound(function, self._inputs, self._output)
        self.times = array("d")

    def __call__(self, state: np.ndarray, time: float, low: float, high: float) -> np.ndarray:
        self._inputs[0][0], self._inputs[1][:] = min(max(time, low), high), state
        self._run()
        self.times.append(time)
        return self._output[0] if len(self._output) == 1 else self._output
