"""Batches of windows, each a few aircraft that are scheduled together, and the paper's "sort and push back"."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from trimtab.landing.traffic import Schedule, Traffic

WINDOW = 4
_OVERRUN_PENALTY = 50
"""Past its latest time an aircraft costs this many times the window's mean late cost."""


@dataclass(frozen=True)
class Windows:
    """Arrays are (windows, aircraft, ...), in order of target. All windows share the last three."""

    earliest: np.ndarray
    target: np.ndarray
    latest: np.ndarray
    early_cost: np.ndarray
    late_costs: np.ndarray
    separation: np.ndarray
    """(windows, leader, follower)"""
    ready: np.ndarray
    """(windows, aircraft, runways): the earliest time that previous landings leave open."""
    delay_steps: np.ndarray
    runway_gaps: np.ndarray
    closures: np.ndarray

    @staticmethod
    def of(traffic: Traffic, flights: np.ndarray, ready: np.ndarray) -> "Windows":
        """`ready` is (windows, aircraft, runways), as `flights` is (windows, aircraft)."""
        kind = traffic.kind[flights]
        return Windows(
            traffic.earliest[flights],
            traffic.target[flights],
            traffic.latest[flights],
            traffic.early_cost[flights],
            traffic.late_costs[flights],
            traffic.separation[kind[:, :, None], kind[:, None, :]],
            np.where(traffic.allowed[flights], ready, np.inf),
            traffic.delay_steps,
            traffic.runway_gaps,
            traffic.closures,
        )

    def repeated(self, times: int) -> "Windows":
        names = "earliest", "target", "latest", "early_cost", "late_costs", "separation", "ready"
        return replace(self, **{name: np.repeat(getattr(self, name), times, axis=0) for name in names})

    @cached_property
    def time_unit(self) -> np.ndarray:
        """(windows, 1): the mean separation, which makes a policy independent of a file's units."""
        others = ~np.eye(self.target.shape[1], dtype=bool)
        mean = (self.separation * others).sum(axis=(1, 2))[:, None] / max(others.sum(), 1)
        return np.where(mean > 0, mean, 1)

    @cached_property
    def cost_unit(self) -> np.ndarray:
        """(windows, 1): the mean cost per unit of delay."""
        mean = self.late_costs[..., 0].mean(axis=1, keepdims=True)
        return np.where(mean > 0, mean, 1)

    def times_at(self, shares: np.ndarray) -> np.ndarray:
        """The paper's earliest + a (latest - earliest)."""
        return self.earliest + shares * (self.latest - self.earliest)

    def shares_of(self, times: np.ndarray) -> np.ndarray:
        return np.clip((times - self.earliest) / np.maximum(self.latest - self.earliest, 1e-9), 0, 1)

    def costs(self, times: np.ndarray) -> np.ndarray:
        """Each aircraft's cost, with a penalty past its latest time."""
        delay = times - self.target
        late = (self.late_costs * np.maximum(delay[..., None] - self.delay_steps, 0)).sum(axis=-1)
        overrun = np.where(times > self.latest, times - self.latest + self.time_unit, 0)
        return self.early_cost * np.maximum(-delay, 0) + late + _OVERRUN_PENALTY * self.cost_unit * overrun

    def land(self, ready: np.ndarray, aircraft: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Lands one aircraft a window, at `wanted` or as soon after as a runway allows. Updates `ready`."""
        every = np.arange(len(aircraft))
        times = np.maximum(ready[every, aircraft], wanted[:, None])
        for closed, start, end in self.closures:
            on_it = times[:, int(closed)]
            on_it[(on_it > start) & (on_it < end)] = end
        runway, time = times.argmin(axis=1), times.min(axis=1)
        gaps = np.where(self.runway_gaps > 0, self.runway_gaps, -np.inf)[runway]
        np.maximum(ready, (time[:, None] + gaps)[:, None], out=ready)
        ready[every, :, runway] = np.maximum(ready[every, :, runway], time[:, None] + self.separation[every, aircraft])
        return runway, time

    def push_back(self, wanted: np.ndarray) -> Schedule:
        """Lands the aircraft in the order of the `wanted` times."""
        wanted = np.clip(wanted, self.earliest, self.latest)
        ready, every = self.ready.copy(), np.arange(len(wanted))
        runway, time = np.zeros(wanted.shape, np.int64), np.zeros(wanted.shape)
        for aircraft in np.argsort(wanted, axis=1, kind="stable").T:
            runway[every, aircraft], time[every, aircraft] = self.land(ready, aircraft, wanted[every, aircraft])
        return Schedule(runway, time)

    def timed(self, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Landing times for the aircraft in `order`, which may be only the first few, and `ready` after them.

        Less the separations ahead of it, each time must be no lower than the last: an isotonic regression, whose
        best values are among the targets and the lower bounds. It is exact on one runway.
        """
        every, runways = np.arange(len(order)), self.ready.shape[-1]
        offsets, ready = np.zeros(order.shape), self.ready.copy()
        for k in range(1, order.shape[1]):
            behind = (
                offsets[:, k - runways] + self.separation[every, order[:, k - runways], order[:, k]]
                if k >= runways
                else 0
            )
            offsets[:, k] = np.maximum(offsets[:, k - 1], behind)
        soonest = np.transpose([self.land(ready, aircraft, self.earliest[every, aircraft])[1] for aircraft in order.T])
        levels = np.sort(np.c_[self.target[every[:, None], order] - offsets, soonest - offsets].T, axis=0)
        tried = np.broadcast_to(self.target, (len(levels), *self.target.shape)).copy()
        tried[:, every[:, None], order] = levels[..., None] + offsets
        costs = self.costs(tried)[:, every[:, None], order]
        costs[levels[..., None] + offsets < soonest - 1e-9] = np.inf
        for k in range(1, order.shape[1]):
            costs[..., k] += np.minimum.accumulate(costs[..., k - 1], axis=0)
        wanted, level = np.zeros(order.shape), np.full(len(order), len(levels))
        for k in reversed(range(order.shape[1])):
            level = np.where(np.arange(len(levels))[:, None] <= level, costs[..., k], np.inf).argmin(axis=0)
            wanted[:, k] = levels[level, every] + offsets[:, k]
        times, ready = self.target.copy(), self.ready.copy()
        for aircraft, time in zip(order.T, wanted.T, strict=True):
            times[every, aircraft] = self.land(ready, aircraft, time)[1]
        return times, ready

    def total(self, wanted: np.ndarray) -> np.ndarray:
        """Each window's cost after sorting and pushing back."""
        return self.costs(self.push_back(wanted).time).sum(axis=1)


Method = Callable[[Windows], np.ndarray]
"""From windows to the time wanted for each aircraft."""


def slide(traffic: Traffic, method: Method, size: int = WINDOW) -> Schedule:
    """Schedules the first `size` waiting flights, keeps the landings up to the longest-waiting one, and moves on."""
    runway, time = np.zeros(len(traffic), np.int64), np.zeros(len(traffic))
    ready, coming = traffic.nothing_landed(), traffic.arrival_order
    waiting = coming[:0]
    while len(waiting) + len(coming):
        waiting, coming = np.r_[waiting, coming[: size - len(waiting)]], coming[size - len(waiting) :]
        window = Windows.of(traffic, waiting[None], ready[:, traffic.kind[waiting]].T[None])
        wanted = np.round(method(window), 3 if traffic.clock.origin is None else 0)
        if (window.push_back(wanted).time > window.latest).any():  # landing on target, or at once, may still fit
            wanted = min(wanted, window.target, window.earliest, key=lambda times: window.total(times)[0])
        plan = window.push_back(wanted)
        order = np.argsort(np.clip(wanted, window.earliest, window.latest)[0], kind="stable")
        kept = order[: order.argmin() + 1] if len(coming) else order
        for place in kept:
            flight = waiting[place]
            runway[flight], time[flight] = plan.runway[0, place], plan.time[0, place]
            traffic.hold_back(ready, flight, runway[flight], time[flight])
        waiting = np.delete(waiting, kept)
    return Schedule(runway, time)
