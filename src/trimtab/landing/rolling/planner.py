"""One plan after another, each changing the last as little as pays."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from trimtab.landing.airport import Airport
from trimtab.landing.fcfs import first_come_first_served
from trimtab.landing.solver.blocks import overruns, penalised_cost
from trimtab.landing.solver.search import quick_schedule
from trimtab.landing.solver.units import with_unit_costs
from trimtab.landing.traffic import Schedule, Traffic
from trimtab.search.budget import Budget

_WIDTH, _HURRIED_WIDTH = 64, 4
_PRIORITY = 100
"""How many times dearer a priority flight's delay counts."""


class Planner:
    """`slots` holds each flight's runway and time. With `fcfs`, those not frozen always take FCFS's times."""

    def __init__(self, airport: Airport, fcfs: bool = False, budget: Budget | None = None) -> None:
        """Once `budget` is spent, plans are made in a hurry."""
        self.budget = budget or Budget()
        self.freeze, self.move_cost, self.fcfs = airport.freeze.total_seconds(), airport.move_cost, fcfs
        self.slots: dict[Hashable, tuple[int, float]] = {}
        self.changes = 0
        """How often a flight that had a slot was given another."""
        self.moved_frozen: list[str] = []
        """The frozen flights that have had to move."""
        self.priority: set[Hashable] = set()

    def plan(self, traffic: Traffic, keys: Sequence[Hashable], now: float) -> Schedule:
        """`traffic` is the flights that are known now, with those that have just landed. `keys` name them."""
        runway, time = np.transpose([self.slots.get(key, (0, np.nan)) for key in keys])
        old, planned, frozen = Schedule(runway.astype(np.int64), time), ~np.isnan(time), time <= now + self.freeze
        coming, urgent = time > now, np.array([key in self.priority for key in keys])
        unkept = coming & _cannot_keep(traffic, old)
        frozen &= ~unkept
        was_frozen = time <= now + self.freeze
        price = 60 * traffic.late_costs[:, 0].mean() if self.move_cost is None else self.move_cost
        # A frozen arrival's place on its route is settled, whatever its estimate has become.
        routes = np.where(frozen & ~traffic.departs, -1, traffic.route)
        traffic = replace(
            traffic, route=routes, late_costs=traffic.late_costs * np.where(urgent, _PRIORITY, 1)[:, None]
        )
        # A flight that has a slot is never brought inside the horizon, where it could not be moved out again.
        earliest = np.maximum(traffic.earliest, np.ceil(now + self.freeze * (planned & ~was_frozen)))
        free = replace(traffic, earliest=earliest, latest=np.maximum(traffic.latest, earliest))
        if self.fcfs:
            new = first_come_first_served(_pinned(free, old, frozen))
        else:
            kept = frozen | (
                (time >= traffic.earliest) & (time <= traffic.latest) & ~unkept & ~_out_of_order(traffic, time)
            )
            width = _HURRIED_WIDTH if self.budget.spent else _WIDTH
            options = [
                _solved(_pinned(free, old, pins), width)
                for pins in ([kept, frozen] if (kept != frozen).any() else [frozen])
            ]
            new = min(options, key=lambda plan: penalised_cost(traffic, plan.time) + price * _moved(old, plan).sum())
        self.changes += int(_moved(old, new).sum())
        self.moved_frozen += traffic.ids[was_frozen & _moved(old, new)].tolist()
        self.slots = dict(zip(keys, zip(new.runway.tolist(), new.time.tolist(), strict=True), strict=True))
        return new


def _cannot_keep(traffic: Traffic, old: Schedule) -> np.ndarray:
    """The flights whose slots are now too early for them, in a closure, or too close behind another."""
    runway, start, end = traffic.closures.T
    time, flights = old.time[:, None], np.arange(len(traffic))
    closed = ((old.runway[:, None] == runway) & (time > start) & (time < end)).any(axis=1)
    behind = time - old.time
    close = (behind > 0) & (behind < traffic.gaps(flights, flights[:, None], old) - 1e-3)
    return closed | close.any(axis=1) | (old.time < traffic.earliest - 1e-3)


def _out_of_order(traffic: Traffic, time: np.ndarray) -> np.ndarray:
    """The arrivals that are ahead of one that they must follow, or that has no slot yet."""
    flights = np.arange(len(traffic))
    return (traffic.must_lead(flights, flights[:, None]) & ~(time <= time[:, None])).any(axis=1)


def _moved(old: Schedule, new: Schedule) -> np.ndarray:
    return ~np.isnan(old.time) & ((np.abs(new.time - old.time) > 1e-3) | (new.runway != old.runway))


def _pinned(traffic: Traffic, old: Schedule, pins: np.ndarray) -> Traffic:
    return replace(
        traffic,
        earliest=np.where(pins, old.time, traffic.earliest),
        latest=np.where(pins, old.time, traffic.latest),
        allowed=np.where(pins[:, None], np.eye(len(traffic.runways), dtype=bool)[old.runway], traffic.allowed),
    )


def _solved(traffic: Traffic, width: int) -> Schedule:
    """Every flight gets a slot. If need be, the limits on shifts and on delay give way, but never a pinned time."""
    loose = replace(
        traffic, max_shift=None, latest=np.where(traffic.earliest == traffic.latest, traffic.latest, np.inf)
    )
    for rules in (traffic, loose):
        if (found := quick_schedule(with_unit_costs(rules), width)) and not overruns(rules, found.time).any():
            return found
    return first_come_first_served(traffic)
