"""Traffic as the plain arrays that compiled loops take."""

from functools import partial
from typing import NamedTuple

import numpy as np

from trimtab.landing.traffic import Traffic

SPAN = 62
"""A flight can overtake at most this many, so that a set of landed flights fits in one integer."""


class Arrays(NamedTuple):
    """Flights are in order of `due`, their best time within their window."""

    earliest: np.ndarray
    target: np.ndarray
    due: np.ndarray
    latest: np.ndarray
    early_cost: np.ndarray
    late_costs: np.ndarray
    delay_steps: np.ndarray
    kind: np.ndarray
    allowed: np.ndarray
    separation: np.ndarray
    runway_gaps: np.ndarray
    """Negative where two runways are independent."""
    closures: np.ndarray
    after: np.ndarray
    """Bit SPAN - d is set if the flight d places before this one should land first."""
    rank: np.ndarray
    """The place in the order of the targets."""
    max_shift: int
    alike_runways: bool
    chain: bool
    departs: np.ndarray
    route: np.ndarray
    same_route: float
    spacings: np.ndarray
    """Rows of two times and a gap, which an arrival strictly between the two needs."""
    reach: float
    mean_separation: float
    dearest: float
    """The highest rate of cost."""


class Guide(NamedTuple):
    """The priced relaxation's view of what is still to land. See `timed`."""

    prices: np.ndarray
    to_come: np.ndarray
    """By a runway's last kind, and its time from `origin`. The last row is for a runway that is free."""
    origin: float


UNGUIDED = Guide(np.zeros(0), np.zeros((0, 0)), 0.0)


def due_times(traffic: Traffic) -> np.ndarray:
    return np.clip(traffic.target, traffic.earliest, traffic.latest)


def due_order(traffic: Traffic) -> np.ndarray:
    """By due time, except that no arrival comes before one that it must follow on its route."""
    due, order = due_times(traffic), traffic.arrival_order
    for route in np.unique(traffic.route[(traffic.route >= 0) & ~traffic.departs]):
        own = order[traffic.route[order] == route]
        due[own] = np.maximum.accumulate(due[own])
    return np.lexsort((traffic.target * (traffic.route >= 0).any(), due))


def alike_runways(traffic: Traffic) -> bool:
    others = traffic.runway_gaps[~np.eye(len(traffic.runways), dtype=bool)]
    return bool(traffic.allowed.all() and not len(traffic.closures) and (others == others[:1]).all())


def is_chain(separation: np.ndarray) -> bool:
    """Whether separating neighbours separates every pair: the triangle inequality."""
    return separation.max() <= 2 * separation.min() or all(
        (separation <= separation[:, [middle]] + separation[middle]).all() for middle in range(len(separation))
    )


def should_lead(traffic: Traffic, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Whether swapping the two could never make `second` the better one to land first.

    It holds for flights of one kind if the first is due no later, and at every time its cost rises at least as fast.
    """
    t = traffic
    rates = t.late_costs.cumsum(axis=1)
    return (
        (t.kind[first] == t.kind[second])
        & (t.route[first] == t.route[second])
        & ((t.route[first] < 0) | t.departs[first] | (t.target[first] == t.target[second]))
        & (t.departs[first] == t.departs[second])
        & (t.earliest[first] <= t.earliest[second])
        & (t.target[first] <= t.target[second])
        & (t.latest[first] <= t.latest[second])
        & (t.early_cost[first] <= t.early_cost[second])
        & (rates[first] >= rates[second]).all(axis=-1)
        & (t.allowed[first] == t.allowed[second]).all(axis=-1)
    )


def arrays_of(traffic: Traffic, chain: bool) -> Arrays:
    flights, ages = np.arange(len(traffic))[:, None], np.arange(1, SPAN + 1)
    before = np.maximum(flights - ages, 0)
    leads = (flights >= ages) & (
        should_lead(traffic, before, flights)
        | traffic.must_lead(before, flights)
        | (traffic.latest[before] < traffic.earliest[flights])
    )
    ordered = traffic.max_shift is not None  # places are counted over all runways, so landings are made in time order
    floats = partial(np.array, dtype=float, order="C")  # one layout, so that the loops compile once
    return Arrays(
        earliest=floats(traffic.earliest),
        target=floats(traffic.target),
        due=floats(due_times(traffic)),
        latest=floats(traffic.latest),
        early_cost=floats(traffic.early_cost),
        late_costs=floats(traffic.late_costs),
        delay_steps=floats(traffic.delay_steps),
        kind=np.array(traffic.kind, np.int64),
        allowed=np.array(traffic.allowed, order="C"),
        separation=floats(traffic.separation),
        runway_gaps=floats(np.where(traffic.runway_gaps > 0, traffic.runway_gaps, 0.0 if ordered else -1.0)),
        closures=floats(traffic.closures),
        after=(leads.astype(np.int64) << (SPAN - ages)).sum(axis=1),
        rank=np.argsort(traffic.arrival_order),
        max_shift=len(traffic) if traffic.max_shift is None else traffic.max_shift,
        alike_runways=alike_runways(traffic),
        chain=bool(chain),
        departs=np.array(traffic.departs, bool),
        route=np.array(traffic.route, np.int64),
        same_route=float(traffic.same_route),
        spacings=floats(traffic.spacings[:, [0, 2, 3]]),
        reach=traffic.reach,
        mean_separation=float(traffic.separation.mean()),
        dearest=float(max(traffic.late_costs.sum(axis=1).max(), traffic.early_cost.max(), 1e-9)),
    )
