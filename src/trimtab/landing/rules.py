"""The check that every schedule passes before it is returned. It shares no logic with the solvers."""

from dataclasses import replace

import numpy as np

from trimtab.landing.traffic import Schedule, Traffic

SLACK = 1e-6


def faults(traffic: Traffic, schedule: Schedule) -> list[str]:
    """Every rule that the schedule breaks."""
    ids, time, runway, show = traffic.ids, schedule.time, schedule.runway, traffic.clock.show
    found = [
        f"{ids[i]} lands at {show(time[i])}, outside {show(traffic.earliest[i])} to {show(traffic.latest[i])}"
        for i in np.flatnonzero((time < traffic.earliest - SLACK) | (time > traffic.latest + SLACK))
    ]
    barred = np.flatnonzero(~traffic.allowed[np.arange(len(traffic)), runway])
    found += [f"{ids[i]} may not use runway {traffic.runways[runway[i]]}" for i in barred]
    for closed, start, end in traffic.closures:
        inside = np.flatnonzero((runway == closed) & (time > start + SLACK) & (time < end - SLACK))
        found += [f"{ids[i]} lands while runway {traffic.runways[runway[i]]} is closed" for i in inside]
    if traffic.max_shift is not None:
        moved = np.abs(shifts(traffic, schedule))
        found += [
            f"{ids[i]} moves {moved[i]} places, more than {traffic.max_shift}"
            for i in np.flatnonzero(moved > traffic.max_shift)
        ]
    return found + _too_close(traffic, schedule)


def faults_in_rolling_use(traffic: Traffic, schedule: Schedule) -> list[str]:
    """A frozen flight keeps its slot even if its estimate then moves away, so windows and shifts are not enforced."""
    return faults(replace(traffic, earliest=schedule.time, latest=schedule.time, max_shift=None), schedule)


def shifts(traffic: Traffic, schedule: Schedule) -> np.ndarray:
    """How many places later each flight lands than in the order of the targets, over all runways."""
    arrival = np.argsort(traffic.arrival_order)
    return np.argsort(np.lexsort((arrival, np.round(schedule.time, 6)))) - arrival


def _too_close(traffic: Traffic, schedule: Schedule) -> list[str]:
    """Compares every pair that is nearer in time than the longest separation, not only neighbours."""
    ids, time, runway, kind = traffic.ids, schedule.time, schedule.runway, traffic.kind
    order = np.argsort(time, kind="stable")
    reach = max(traffic.separation.max(), traffic.runway_gaps.max())
    found: list[str] = []
    for apart in range(1, len(order)):
        a, b = order[:-apart], order[apart:]
        gap = time[b] - time[a]
        if gap.min() >= reach or len(found) > 10_000:
            break
        same = runway[a] == runway[b]
        needed = np.where(same, traffic.separation[kind[a], kind[b]], traffic.runway_gaps[runway[a], runway[b]])
        either_leads = same & (gap <= SLACK) & (traffic.separation[kind[b], kind[a]] == 0)
        found += [
            f"{ids[b[i]]} is {gap[i]:g} {traffic.clock.unit} behind {ids[a[i]]}, but needs {needed[i]:g}"
            for i in np.flatnonzero((gap < needed - SLACK) & ~either_leads)
        ]
    return found
