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
        ready, on_route, last_arrival = (
            traffic.nothing_landed(),
            dict[int, float](),
            np.full(len(traffic.runways), -np.inf),
        )
        for flight in flights:
            soonest = max(wanted[flight], on_route.get(traffic.route[flight], -np.inf))
            times = np.where(traffic.allowed[flight], np.maximum(ready[:, traffic.kind[flight]], soonest), np.inf)
            if len(obstacles) or len(traffic.closures) or len(traffic.spacings):
                times = _clear(traffic, flight, times, obstacles, Schedule(runway, time), last_arrival)
            runway[flight], time[flight] = times.argmin(), times.min()
            traffic.hold_back(ready, flight, runway[flight], time[flight])
            if traffic.route[flight] >= 0:
                on_route[traffic.route[flight]] = time[flight] + traffic.same_route * traffic.departs[flight]
            if not traffic.departs[flight]:
                last_arrival[runway[flight]] = time[flight]
    return Schedule(runway, time)


def _clear(
    traffic: Traffic, flight: int, times: np.ndarray, fixed: np.ndarray, placed: Schedule, last_arrival: np.ndarray
) -> np.ndarray:
    """For each runway, the first time from `times` on that is clear of closures, spacing and the `fixed` flights."""
    when, own = placed.time[fixed], np.full(len(fixed), flight)
    spacings = traffic.spacings[: 0 if traffic.departs[flight] else None]
    for runway in range(len(times)):
        placed.runway[flight], closures = runway, traffic.closures[traffic.closures[:, 0] == runway]
        while np.isfinite(time := times[runway]):
            placed.time[flight] = time
            starts = np.r_[closures[:, 1], spacings[:, 0], when - traffic.gaps(own, fixed, placed)]
            spaced = np.minimum(spacings[:, 2], last_arrival[runway] + spacings[:, 3])
            ends = np.r_[closures[:, 2], spaced, when + traffic.gaps(fixed, own, placed)]
            if not (inside := (starts < time) & (time < ends)).any():
                break
            times[runway] = ends[inside].max()
    return times
