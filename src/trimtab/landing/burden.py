"""Who pays: the delay and the cost by airline, by class and by hour."""

import numpy as np
from pydantic import BaseModel

from trimtab.landing.clock import significant
from trimtab.landing.traffic import Schedule, Traffic


class Burden(BaseModel):
    """Of one group of flights. A flight that is early has no delay."""

    flights: int
    mean_delay: float
    fcfs_mean_delay: float
    cost: float
    fcfs_cost: float


def delay_by(traffic: Traffic, schedule: Schedule, baseline: Schedule) -> dict[str, dict[str, Burden]]:
    groupings: dict[str, np.ndarray] = {}
    if any(traffic.airline):
        groupings["airline"] = np.array([name or "other" for name in traffic.airline])
    if traffic.kinds:
        groupings["class"] = np.array(traffic.kinds)[traffic.kind]
    if traffic.clock.origin is not None:
        shown = traffic.clock.plotted(traffic.target)
        groupings["hour"] = np.array([f"{time[0 if traffic.clock.dated else 11 : 13]}:00" for time in shown])
    delays = [np.maximum(each.time - traffic.target, 0) for each in (schedule, baseline)]
    figures, found = [*delays, traffic.costs(schedule.time), traffic.costs(baseline.time)], {}
    for name, labels in groupings.items():
        groups, which, counts = np.unique(labels, return_inverse=True, return_counts=True)
        sums = np.array([np.bincount(which, figure) for figure in figures]) / [
            counts,
            counts,
            *np.ones((2, len(counts))),
        ]
        found[name] = {
            str(group): Burden(
                flights=count, **dict(zip(list(Burden.model_fields)[1:], (significant(v, 7) for v in own), strict=True))
            )
            for group, count, own in zip(groups, counts, sums.T, strict=True)
        }
    return found
