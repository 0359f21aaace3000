"""Improving a schedule for three runways or more, by solving two of them anew at a time.

A beam holds its own on two runways. On more, its width is used up by ways to share the same flights among them.
"""

from dataclasses import replace
from itertools import combinations, cycle

import numpy as np

from trimtab.landing.solver.arrays import arrays_of
from trimtab.landing.solver.beam import beam_search
from trimtab.landing.solver.pricing import Pricing
from trimtab.landing.traffic import Schedule, Traffic


def improve_pairs(traffic: Traffic, start: Schedule, prices: np.ndarray, width: int, stop: np.ndarray) -> Schedule:
    """Goes on until no pair gains. The runways must be alike and independent, and `prices` suit the whole traffic."""
    runway, time = start.runway.copy(), start.time.copy()
    pairs = list(combinations(range(len(traffic.runways)), 2))
    two = replace(
        traffic, runways=traffic.runways[:2], allowed=traffic.allowed[:, :2], runway_gaps=traffic.runway_gaps[:2, :2]
    )
    untried = len(pairs)
    for pair in cycle(pairs):
        if not untried or stop[0]:
            break
        untried -= 1
        own = np.flatnonzero(np.isin(runway, pair))
        if not len(own) or not (known := (part := two.only(own)).costs(time[own]).sum()):
            continue
        pricing = Pricing(arrays := arrays_of(part, True), prices[own], pace=0.3)
        pricing.improve(known, 30, stop)
        sides, times, _ = beam_search(arrays, width, 10, 1.0, pricing.guide(), stop)
        if len(times) and (times <= part.latest).all() and part.costs(times).sum() < known - 1e-5:
            runway[own], time[own], untried = np.array(pair)[sides], np.round(times, 7), len(pairs) - 1
    return Schedule(runway, time)
