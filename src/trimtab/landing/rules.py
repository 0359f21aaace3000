"""The check that every schedule passes before it is returned. It shares no logic with the solvers."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from trimtab.landing.traffic import Schedule, Traffic

_SLACK = 1e-7
"""As a share of the longest separation, by how much a time may be off."""
_DAY = 86_400


def faults(traffic: Traffic, schedule: Schedule) -> list[str]:
    """Every rule that the schedule breaks."""
    ids, time, runway, show = traffic.ids, schedule.time, schedule.runway, traffic.clock.show
    slack = _SLACK * traffic.time_scale
    found = [
        f"{ids[i]} lands at {show(time[i])}, outside {show(traffic.earliest[i])} to {show(traffic.latest[i])}"
        for i in np.flatnonzero(outside_window(traffic, schedule))
    ]
    barred = np.flatnonzero(~traffic.allowed[np.arange(len(traffic)), runway])
    found += [f"{ids[i]} may not use runway {traffic.runways[runway[i]]}" for i in barred]
    for closed, start, end in traffic.closures:
        inside = np.flatnonzero((runway == closed) & (time > start + slack) & (time < end - slack))
        found += [f"{ids[i]} lands while runway {traffic.runways[runway[i]]} is closed" for i in inside]
    if traffic.max_shift is not None:
        moved = np.abs(shifts(traffic, schedule))
        found += [
            f"{ids[i]} moves {moved[i]} places, more than {traffic.max_shift}"
            for i in np.flatnonzero(moved > traffic.max_shift)
        ]
    found += _on_routes(traffic, schedule) + _under_spacing(traffic, schedule)
    return list(dict.fromkeys(found + _too_close(traffic, schedule) + _too_close_on_any_day(traffic, schedule)))


def _on_routes(traffic: Traffic, schedule: Schedule) -> list[str]:
    ids, time, slack, found = traffic.ids, schedule.time, _SLACK * traffic.time_scale, []
    for route in np.unique(traffic.route[traffic.route >= 0]):
        own = np.flatnonzero(traffic.route == route)
        if traffic.departs[own[0]]:
            found += [
                f"{ids[b]} is {time[b] - time[a]:g} s behind {ids[a]} on one route, but needs {traffic.same_route:g}"
                for a, b in pairwise(own[np.argsort(time[own])])
                if time[b] - time[a] < traffic.same_route - slack
            ]
        else:
            pairs = pairwise(own[np.lexsort((time[own], traffic.target[own]))])
            found += [f"{ids[b]} overtakes {ids[a]} on their route" for a, b in pairs if time[b] < time[a] - slack]
    return found


def _under_spacing(traffic: Traffic, schedule: Schedule) -> list[str]:
    ids, time, slack, found = traffic.ids, schedule.time, _SLACK * traffic.time_scale, []
    order = np.flatnonzero(~traffic.departs)
    order = order[np.lexsort((time[order], schedule.runway[order]))]
    a, b = order[:-1], order[1:]
    for _, start, end, needed in traffic.spacings:
        bound = (schedule.runway[a] == schedule.runway[b]) & (time[b] >= start - slack) & (time[b] < end - slack)
        found += [
            f"{ids[b[i]]} is {time[b[i]] - time[a[i]]:g} s behind {ids[a[i]]}, but the spacing then is {needed:g}"
            for i in np.flatnonzero(bound & (time[b] - time[a] < needed - slack))
        ]
    return found


def outside_window(traffic: Traffic, schedule: Schedule) -> np.ndarray:
    slack = _SLACK * traffic.time_scale
    return (schedule.time < traffic.earliest - slack) | (schedule.time > traffic.latest + slack)


def _too_close_on_any_day(traffic: Traffic, schedule: Schedule) -> list[str]:
    """Where the reader chose each flight's day, landings must be separated whichever day they are on."""
    if not traffic.clock.day_inferred:
        return []
    folded = [Schedule(schedule.runway, (schedule.time + shift) % _DAY) for shift in (0, _DAY / 2)]
    return [fault for each in folded for fault in _too_close(traffic, each)]


def faults_in_rolling_use(traffic: Traffic, schedule: Schedule) -> list[str]:
    """Estimates change after flights have landed, so windows, shifts and the order on a route are not enforced."""
    routes = np.where(traffic.departs, traffic.route, -1)
    return faults(
        replace(traffic, earliest=schedule.time, latest=schedule.time, max_shift=None, route=routes), schedule
    )


def shifts(traffic: Traffic, schedule: Schedule) -> np.ndarray:
    """How many places later each flight lands than in the order of the targets, over all runways."""
    arrival = np.argsort(traffic.arrival_order)
    return np.argsort(np.lexsort((arrival, np.round(schedule.time / traffic.time_scale, 8)))) - arrival


def _too_close(traffic: Traffic, schedule: Schedule) -> list[str]:
    """Compares every pair that is nearer in time than the longest separation, not only neighbours."""
    ids, time, runway, kind = traffic.ids, schedule.time, schedule.runway, traffic.kind
    order = np.argsort(time, kind="stable")
    reach, slack = max(traffic.separation.max(), traffic.runway_gaps.max()), _SLACK * traffic.time_scale
    found: list[str] = []
    for apart in range(1, len(order)):
        a, b = order[:-apart], order[apart:]
        gap = time[b] - time[a]
        if gap.min() >= reach or len(found) > 10_000:
            break
        same = runway[a] == runway[b]
        needed = np.where(same, traffic.separation[kind[a], kind[b]], traffic.runway_gaps[runway[a], runway[b]])
        either_leads = same & (gap <= slack) & (traffic.separation[kind[b], kind[a]] == 0)
        found += [
            f"{ids[b[i]]} is {gap[i]:g} {traffic.clock.unit} behind {ids[a[i]]}, but needs {needed[i]:g}"
            for i in np.flatnonzero((gap < needed - slack) & ~either_leads)
        ]
    return found
