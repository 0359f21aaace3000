"""First come, first served: the order of the targets, with no flight early."""

import numpy as np

from trimtab.landing.traffic import Schedule, Traffic


def first_come_first_served(traffic: Traffic) -> Schedule:
    """Each flight is pushed back until it is separated, even past its latest time. Fixed flights stay put."""
    runway, time = np.zeros(len(traffic), np.int64), np.zeros(len(traffic))
    is_fixed = traffic.earliest == traffic.latest
    fixed = np.flatnonzero(is_fixed)[np.argsort(traffic.earliest[is_fixed], kind="stable")]
    wanted = np.clip(traffic.target, traffic.earliest, traffic.latest)
    for flights, obstacles in [(fixed, fixed[:0]), (traffic.arrival_order[~is_fixed[traffic.arrival_order]], fixed)]:
        ready = traffic.nothing_landed()
        for flight in flights:
            times = np.where(
                traffic.allowed[flight], np.maximum(ready[:, traffic.kind[flight]], wanted[flight]), np.inf
            )
            if len(obstacles) or len(traffic.closures):
                times = _clear(traffic, flight, times, obstacles, Schedule(runway, time))
            runway[flight], time[flight] = times.argmin(), times.min()
            traffic.hold_back(ready, flight, runway[flight], time[flight])
    return Schedule(runway, time)


def _clear(traffic: Traffic, flight: int, times: np.ndarray, fixed: np.ndarray, placed: Schedule) -> np.ndarray:
    """For each runway, the first time from `times` on that is clear of closures and of the `fixed` flights."""
    kind, others, when = traffic.kind[flight], traffic.kind[fixed], placed.time[fixed]
    for runway in range(len(times)):
        same, gaps = placed.runway[fixed] == runway, traffic.runway_gaps[runway, placed.runway[fixed]]
        closures = traffic.closures[traffic.closures[:, 0] == runway]
        starts = np.r_[closures[:, 1], when - np.where(same, traffic.separation[kind, others], gaps)]
        ends = np.r_[closures[:, 2], when + np.where(same, traffic.separation[others, kind], gaps)]
        while (inside := (starts < times[runway]) & (times[runway] < ends)).any():
            times[runway] = ends[inside].max()
    return times
