"""Integrating a model with impacts, switches and dry friction, from each event to the next."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import lru_cache, partial
from itertools import pairwise

import casadi as ca
import numpy as np

from trimtab.design.problem.arrays import call, over_time
from trimtab.design.problem.equations import Equations
from trimtab.design.simulation.contact import Mode
from trimtab.design.simulation.scales import Scales
from trimtab.design.simulation.solvers import LSODA_LOCK, NOT_FINITE, Callback, SimulationError
from trimtab.design.simulation.timeline import COARSE_STEPS, Grid

_MOST_EVENTS, _MOST_STEPS = 10_000, 300_000
_CHATTER = 100
"""This many events within a millionth of the duration never settle."""
_SHARES = np.linspace(0, 1, 5)[1:]
"""Where in each step the guards are looked at."""
_STIFF = 3_000
_JUMP = 1e-11


class Eventful:
    """The search steps by RK45 or, if the model is stiff, by Radau. The second simulation steps by LSODA."""

    def __init__(self, equations: Equations, scales: Scales, tolerance: float, second: bool = False) -> None:
        self.equations, self.scales, self.tolerance, self.second = equations, scales, tolerance, second
        self.mode = lru_cache(256)(partial(Mode.of, equations))

    def solve(self, values: np.ndarray, stops: tuple[float, ...], panels: int) -> tuple[Grid, np.ndarray]:
        base = Grid.between(stops, panels, self.scales.quickest)
        with LSODA_LOCK if self.second else nullcontext(), np.errstate(all="ignore"):
            path = _Path(self, values, stops[-1])
            for start, end in pairwise(stops):
                path.advance(end, tuple(base.stretch[np.searchsorted(base.edges, start)]))
        events = np.array(path.events)
        grid = Grid.of(np.r_[base.edges, events, events * (1 - _JUMP)], stops)
        return grid, path.states_at(grid)


class _Path:
    """One run."""

    def __init__(self, solver: Eventful, values: np.ndarray, duration: float) -> None:
        assert solver.equations.switching
        self._solver, self._switching, self._values = solver, solver.equations.switching, values
        self._duration, self._time, self._state = duration, 0.0, call(solver.equations.start, values)[0]
        self._resets, self._surfaces = len(self._switching.resets), self._switching.surfaces.numel_out()
        self._directions, self._held = np.zeros((self._resets, len(self._state))), set[int]()
        self._armed, self._stretch = np.ones(self._surfaces, bool), (0.0, duration)
        self._shortest_flight = duration * (1e-6 if solver.second else 1e-5)
        self._steps: list[tuple[float, Callable[[np.ndarray], np.ndarray], Mode, np.ndarray]] = []
        self.events: list[float] = []
        sides = np.sign(self._at(self._switching.surfaces, values))
        for surface in range(self._resets, self._surfaces):
            self._state[surface - self._surfaces] = sides[surface] or 1
        for surface in np.flatnonzero(sides == 0).tolist():
            if surface >= self._resets:
                self._reach(surface, 1)

    def advance(self, end: float, stretch: tuple[float, float]) -> None:
        self._stretch = stretch
        while end - self._time > 1e-13 * self._duration:
            guards = self._at(self._mode.guards, self._given)
            self._armed |= guards >= 0
            # Just after an event its guard is 0 but for rounding, so what it has then is allowed for.
            rounding = np.where(self._on_surface(), np.minimum(guards, 0), 0)
            if (due := self._armed & (guards < rounding)).any():
                self._fire(int(due.argmax()))
            elif (surface := self._integrate(end, rounding)) is not None:
                self._fire(surface)

    def states_at(self, grid: Grid) -> np.ndarray:
        ends = np.searchsorted(grid.times, [end for end, *_ in self._steps[:-1]])
        inside, found = np.r_[grid.inside[:, :4].ravel(), grid.inside[-1, -1]], []
        for (_, dense, mode, given), first, last in zip(self._steps, [0, *ends], [*ends, len(inside)], strict=True):
            if last > first:
                found.append(over_time(mode.state, inside[first:last], dense(grid.times[first:last]).T, given))
        return np.concatenate(found)

    @property
    def _mode(self) -> Mode:
        return self._solver.mode(tuple(sorted(self._held)))

    @property
    def _given(self) -> np.ndarray:
        return np.r_[self._values, self._directions.ravel()]

    def _at(self, function: ca.Function, given: np.ndarray, state: np.ndarray | None = None) -> np.ndarray:
        time = np.clip([self._time], *self._stretch)
        return call(function, time, self._state if state is None else state, given).ravel()

    def _approach(self) -> np.ndarray:
        """(surfaces, 2): each one's speed and acceleration."""
        return self._at(self._mode.approach, self._given).reshape(-1, 2)

    def _on_surface(self) -> np.ndarray:
        """Which free surfaces the state is on: within what it would cover in a moment, or within its tolerance."""
        surfaces = self._at(self._switching.surfaces, self._values)
        nudged = self._at(
            self._switching.surfaces,
            self._values,
            self._state + 1e-9 * (self._solver.scales.sizes + np.abs(self._state)),
        )
        speeds = self._approach()[:, 0]
        near = np.abs(surfaces) <= np.abs(nudged - surfaces) + 1e-9 * self._duration * np.abs(speeds)
        return near & ~np.isin(np.arange(self._surfaces), list(self._held))

    def _integrate(self, end: float, rounding: np.ndarray) -> int | None:
        """Up to `end`, or to the first guard that turns negative, which is returned."""
        from scipy.integrate import LSODA, RK45, Radau
        from scipy.optimize import brentq

        solver, mode, given = self._solver, self._mode, self._given
        method = LSODA if solver.second else Radau if self._duration > _STIFF * solver.scales.quickest else RK45
        rates = Callback(mode.rates, given)
        stepper = method(
            lambda time, state: rates(state, time, *self._stretch).copy(), self._time, self._state, end,
            max_step=self._duration / COARSE_STEPS * (0.2 if solver.second else 2),
            rtol=solver.tolerance, atol=solver.tolerance * solver.scales.sizes,
        )  # fmt: skip

        def guards(times: np.ndarray) -> np.ndarray:
            return over_time(mode.guards, times.clip(*self._stretch), dense(times).T, given) - rounding

        while stepper.status == "running":
            if stepper.step() or len(self._steps) > _MOST_STEPS:
                raise SimulationError("the solver made no headway (the response chatters or diverges)")
            if not np.isfinite(stepper.y).all():
                raise SimulationError(NOT_FINITE)
            dense, times = stepper.dense_output(), stepper.t_old + _SHARES * (stepper.t - stepper.t_old)
            sampled = guards(times)
            armed = self._armed | np.maximum.accumulate(sampled > 0)
            if (crossed := armed & (sampled < 0)).any():
                row = int(crossed.any(axis=1).argmax())
                low, high, which = times[row - 1] if row else stepper.t_old, times[row], crossed[row]

                def least(time: float, which: np.ndarray = which) -> float:
                    return float(guards(np.array([time]))[0, which].min())

                # A flight that is shorter than the spacing starts from 0, so a moment within it is looked for.
                inside = (t for t in np.r_[low, low + (high - low) * 0.25 ** np.arange(1, 16)] if least(t) > 0)
                low, precision = next(inside, high), 1e-14 * self._duration
                time = brentq(least, low, high, xtol=precision) if low < high else stepper.t_old
                self._time = min(time + 2 * precision, stepper.t)
                self._armed, self._state = armed[row], dense(self._time)
                self._steps.append((self._time, dense, mode, given))
                return int(np.where(which, guards(np.array([self._time]))[0], np.inf).argmin())
            self._armed = armed[-1]
            self._steps.append((stepper.t, dense, mode, given))
        self._time, self._state = end, stepper.y.copy()
        return None

    def _fire(self, surface: int) -> None:
        self.events.append(self._time)
        crowded = len(self.events) > _CHATTER and self._time - self.events[-_CHATTER] < 1e-6 * self._duration
        if crowded or len(self.events) > _MOST_EVENTS:
            what = f"the event {self._switching.texts[surface]!r}" if surface < self._resets else "a sign(...)"
            raise SimulationError(f"{what} never settles, but occurs again and again")
        place = surface - self._surfaces
        if surface in self._held:
            if surface >= self._resets:
                self._state[place] = np.sign(self._at(self._mode.state, self._given)[place])
            self._held.remove(surface)
        elif surface >= self._resets:
            self._reach(surface, -self._state[place])
        else:
            self._reset(surface)

    def _reach(self, surface: int, onwards: float) -> None:
        """A `sign` sticks if the state is driven back to its surface from both sides."""
        place, speeds = surface - self._surfaces, []
        for side in (-1, 1):
            self._state[place] = side
            speeds.append(self._approach()[surface, 0])
        below, above = speeds
        if below >= 0 >= above and below > above:
            self._held.add(surface)
        self._state[place] = np.sign(above) if below * above > 0 else onwards

    def _reset(self, event: int) -> None:
        """An impact is an event that stops or reverses the approach. Once its flights are too short, the body rests."""
        before, (arrival, _) = self._state, self._approach()[event]
        self._state = self._at(self._switching.resets[event], self._values)
        speed, acceleration = self._approach()[event]
        self._armed[event] = impact = arrival < 0 and speed >= 1e-9 * arrival and self._on_surface()[event]
        if impact and acceleration < 0 and 2 * speed < -acceleration * self._shortest_flight:
            self._directions[event] = (self._state - before) / (speed - arrival)
            self._state = self._state - speed * self._directions[event]
            self._held.add(event)
        for surface in [each for each in self._held if each != event]:  # the change may have set it moving
            moving = self._approach()[surface, 0] if surface < self._resets else 0
            off = self._at(self._switching.surfaces, self._values) - self._at(
                self._switching.surfaces, self._values, before
            )
            if off[surface] or moving > 1e-6 * abs(speed - arrival):
                self._held.remove(surface)
        sides = np.sign(self._at(self._switching.surfaces, self._values))
        for surface in set(range(self._resets, self._surfaces)) - self._held:
            self._state[surface - self._surfaces] = sides[surface] or self._state[surface - self._surfaces]
