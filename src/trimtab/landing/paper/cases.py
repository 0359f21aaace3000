"""Windows to train and test on: the paper's 4-aircraft cases, varied ones, or windows from real traffic."""

from collections.abc import Callable
from dataclasses import replace
from itertools import permutations

import numpy as np

from trimtab.landing.fcfs import first_come_first_served
from trimtab.landing.paper.windows import WINDOW, Windows
from trimtab.landing.traffic import Traffic

Cases = Callable[[np.random.Generator, int], Windows]

# Heavy, medium, light. The paper's own tables are lost, so these are assumed.
SECONDS = np.array([[96.0, 157, 196], [60, 69, 131], [60, 69, 82]])
EARLY_PER_MINUTE = np.array([60.0, 30, 12])
LATE_PER_MINUTE = np.array([150.0, 75, 30])
TARGET_SPAN, MOST_EARLY, MOST_LATE = 180, 240, 720


def paper_cases(rng: np.random.Generator, count: int, size: int = WINDOW) -> Windows:
    """Aircraft of random classes whose targets, in whole seconds, lie within three minutes."""
    kind = rng.integers(3, size=(count, size))
    target = np.sort(rng.integers(TARGET_SPAN + 1, size=kind.shape), axis=1).astype(float) + MOST_EARLY
    return Windows(
        earliest=target - MOST_EARLY,
        target=target,
        latest=target + MOST_LATE,
        early_cost=EARLY_PER_MINUTE[kind] / 60,
        late_costs=LATE_PER_MINUTE[kind][..., None] / 60,
        separation=SECONDS[kind[:, :, None], kind[:, None, :]],
        ready=np.full((*kind.shape, 1), -np.inf),
        delay_steps=np.zeros(1),
        runway_gaps=np.zeros((1, 1)),
        closures=np.zeros((0, 3)),
    )


def varied_cases(rng: np.random.Generator, count: int, size: int = WINDOW) -> Windows:
    """The paper's cases, half of them with other spreads, costs, windows and separations, and a runway that is busy."""
    cases = paper_cases(rng, count, size)
    varied = rng.random((count, 1)) < 0.5

    def factor(low: float, high: float, each: int = 1) -> np.ndarray:
        return np.where(varied, low * (high / low) ** rng.random((count, each)), 1)

    target = cases.target * factor(0.5, 4) * size / WINDOW
    last_landing = np.where(varied, target[:, :1] + rng.uniform(-300, 300, (count, 1)), -np.inf)
    return replace(
        cases,
        earliest=target - MOST_EARLY * factor(0.1, 3),
        target=target,
        latest=target + MOST_LATE * factor(1.5, 8) * size / WINDOW,
        early_cost=cases.early_cost * factor(0.5, 3),
        late_costs=cases.late_costs * factor(0.5, 2, size)[..., None],
        separation=cases.separation * factor(0.7, 1.4, size)[..., None],
        ready=(last_landing + cases.separation[:, -1])[..., None],
    )


def cases_from(traffic: Traffic, size: int = WINDOW) -> Cases:
    """Runs of consecutive flights, with the runways as FCFS leaves them, or some way less busy."""
    order, baseline = traffic.arrival_order, first_come_first_served(traffic)
    flights = np.lib.stride_tricks.sliding_window_view(order, min(size, len(order)))
    ready, before = traffic.nothing_landed(), []
    for run in flights:
        before.append(ready[:, traffic.kind[run]].T)
        traffic.hold_back(ready, run[0], baseline.runway[run[0]], baseline.time[run[0]])
    busy = np.array(before)

    def cases(rng: np.random.Generator, count: int) -> Windows:
        picked = rng.integers(len(flights), size=count)
        windows = Windows.of(traffic, flights[picked], busy[picked])
        backlog = np.maximum(windows.ready.min(axis=(1, 2)) - windows.target[:, 0], 0) + windows.time_unit[:, 0]
        return replace(windows, ready=windows.ready - (rng.random(count) * backlog)[:, None, None])

    return cases


def optimum(cases: Windows) -> np.ndarray:
    """The least cost of each of the paper's cases: every order is tried, with its best whole-second times."""
    seconds = np.arange(cases.latest.max() + 1)
    delay = seconds - cases.target[..., None]
    costs = np.where(delay < 0, -delay * cases.early_cost[..., None], delay * cases.late_costs)
    costs[(seconds < cases.earliest[..., None]) | (seconds > cases.latest[..., None])] = np.inf
    best = np.full(len(costs), np.inf)
    for first, *others in permutations(range(cases.target.shape[1])):
        so_far, leader = costs[:, first], first
        for follower in others:
            last_chance = (seconds - cases.separation[:, leader, follower, None]).astype(int)
            before = np.take_along_axis(np.minimum.accumulate(so_far, axis=1), np.maximum(last_chance, 0), axis=1)
            so_far, leader = np.where(last_chance < 0, np.inf, before) + costs[:, follower], follower
        best = np.minimum(best, so_far.min(axis=1))
    return best
