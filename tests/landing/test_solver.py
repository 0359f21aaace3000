"""The default method against optima found independently, by trying every whole-number time and runway."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog

from trimtab import landing
from trimtab.landing import rules
from trimtab.landing.fcfs import first_come_first_served
from trimtab.landing.solver import search
from trimtab.landing.solver.arrays import arrays_of, due_times, is_chain
from trimtab.landing.solver.exact import solve_exactly
from trimtab.landing.solver.loading import load_loops
from trimtab.landing.solver.pairs import improve_pairs
from trimtab.landing.solver.pricing import Pricing
from trimtab.landing.spans import merged_spacings
from trimtab.landing.traffic import Schedule, Traffic
from trimtab.search.budget import Budget


def random_traffic(rng, count, runways=1, span=10, window=7, gaps=(2, 5), **rest):
    target = np.sort(rng.integers(span, size=count)).astype(float)
    return Traffic(
        ids=np.arange(count).astype(str),
        earliest=target - rng.integers(4, size=count),
        target=target,
        latest=target + rng.integers(window // 2, window + 1, size=count),
        early_cost=rng.integers(4, size=count).astype(float),
        late_costs=rng.integers(1, 4, size=(count, 2)).astype(float),
        kind=rng.integers(3, size=count),
        allowed=np.ones((count, runways), bool),
        lines=np.arange(count),
        tie_rank=np.arange(count),
        observed=np.full(count, np.nan),
        separation=rng.integers(*gaps, size=(3, 3)).astype(float),
        runways=list("ABC"[:runways]),
        runway_gaps=np.zeros((runways, runways)),
        delay_steps=np.array([0.0, 3.0]),
        **rest,
    )


def with_random_rules(rng):
    runways = int(rng.integers(1, 4))
    traffic = random_traffic(rng, 5, runways, span=12 // runways, gaps=(1, 7))
    gaps = np.triu(rng.integers(3, size=(runways, runways)), 1) * float(rng.random() < 0.4)
    allowed = (rng.random((5, runways)) < 0.8) | np.eye(runways, dtype=bool)[rng.integers(runways, size=5)]
    fixed = rng.random(5) < 0.08
    start = rng.integers(8)
    return replace(
        traffic,
        runway_gaps=gaps + gaps.T,
        allowed=allowed | (rng.random() < 0.5),
        earliest=np.where(fixed, traffic.target + 1, traffic.earliest),
        latest=np.where(fixed, traffic.target + 1, traffic.latest),
        closures=np.array([[0, start, start + 4.0]] * (rng.random() < 0.4)).reshape(-1, 3),
        max_shift=1 if rng.random() < 0.25 else None,
    )


def with_airport_rules(rng):
    """Routes, departures and spacing, alone and combined. Half are on one plain runway, where the proof is by time."""
    plain = rng.random() < 0.5
    t = random_traffic(rng, 5, span=14, window=12, gaps=(2, 5)) if plain else with_random_rules(rng)
    departs, start = (t.kind == 2) & (rng.random() < 0.35), rng.integers(10)
    routes = rng.integers(-1, 2, size=5) if rng.random() < 0.6 else np.full(5, -1)
    return replace(
        t,
        departs=departs,
        route=np.where(routes < 0, -1, 2 * routes + departs),
        same_route=5.0 * departs.any(),
        spacings=merged_spacings([[start, start + 6, 5], [start + 4, start + 9, 4]][: rng.integers(3)]),
        closures=np.array([[0, 5, 8.0]]) if plain and rng.random() < 0.4 else t.closures,
        max_shift=None,
    )


def enumerated_optimum(t):
    times, runways = np.zeros((1, 0)), np.zeros((1, 0), int)
    for i in range(len(t)):
        slots = [
            (time, runway)
            for time in np.arange(t.earliest[i], t.latest[i] + 1)
            for runway in np.flatnonzero(t.allowed[i])
            if not any(runway == closed and start < time < end for closed, start, end in t.closures)
        ]
        time, runway = np.tile(np.reshape(slots, (-1, 2)), (len(times), 1)).T
        times, runways, runway = np.repeat(times, len(slots), 0), np.repeat(runways, len(slots), 0), runway.astype(int)
        same, across, gap = runways == runway[:, None], t.runway_gaps[runways, runway[:, None]], time[:, None] - times
        behind = gap >= np.where(same, t.separation[t.kind[:i], t.kind[i]], across)
        ahead = -gap >= np.where(same, t.separation[t.kind[i], t.kind[:i]], across)
        keep, routed = (behind | ahead).all(axis=1), (t.route[:i] == t.route[i]) & (t.route[i] >= 0)
        wrong = np.abs(gap) < t.same_route if t.departs[i] else gap * (t.target[i] - t.target[:i]) < 0
        keep &= ~(routed & wrong).any(axis=1)
        for _, start, end, needed in t.spacings:
            later, landings = np.maximum(time[:, None], times), ~t.departs[:i] & ~t.departs[i]
            keep &= ~(same & landings & (later >= start) & (later < end) & (np.abs(gap) < needed)).any(axis=1)
        times, runways = np.c_[times, time][keep], np.c_[runways, runway][keep]
    if t.max_shift is not None:
        times = times[(np.abs(np.argsort(times, kind="stable") - np.arange(len(t))) <= t.max_shift).all(axis=1)]
    delay = times - t.target
    late = np.maximum(delay, 0) @ t.late_costs[:, 0] + np.maximum(delay - 3, 0) @ t.late_costs[:, 1]
    return (np.maximum(-delay, 0) @ t.early_cost + late).min(initial=np.inf)


def solved(traffic):
    load_loops(traffic)
    return search.search(traffic, first_come_first_served(traffic), True, Budget(30))


@pytest.mark.parametrize("made", [with_random_rules, with_airport_rules])
def test_every_kind_of_rule_gives_the_enumerated_optimum_or_a_true_conflict(made):
    rng, proofs, conflicts = np.random.default_rng(0), 0, 0
    for case in range(150):
        traffic = made(rng)
        best, found = enumerated_optimum(traffic), solved(traffic)
        if found.conflict is not None:
            assert enumerated_optimum(replace(traffic, max_shift=None).only(np.sort(found.conflict))) == np.inf, case
            conflicts += 1
        if found.schedule is None:
            assert best == np.inf, case
            continue
        assert not rules.faults(traffic, found.schedule), case
        cost = traffic.costs(found.schedule.time).sum()
        assert found.bound <= best + 1e-4, case
        assert cost == pytest.approx(best) or (traffic.max_shift and not found.proved), case
        proofs += found.proved
    assert proofs > 90
    assert conflicts > 2


def test_the_time_indexed_proof_agrees_with_the_integer_programme():
    rng, stop = np.random.default_rng(1), np.zeros(1, bool)
    for case in range(14):
        traffic = random_traffic(rng, 8, span=30, window=60, gaps=(4, 9))
        traffic = traffic.only(np.argsort(due_times(traffic), kind="stable"))
        assert is_chain(traffic.separation)
        best = solve_exactly(traffic, 30).bound
        known = traffic.costs(first_come_first_served(traffic).time)
        pricing = Pricing(arrays_of(traffic, True), known)
        pricing.improve(known.sum(), 60, stop)
        assert pricing.bound <= best + 1e-6, case
        assert pricing.search(best + 50, 1, stop)[1] <= best + 1e-6, case
        times, bound = pricing.search(best + 50, 10_000, stop)
        assert not rules.faults(traffic, Schedule(np.zeros(8, int), times)), case
        assert (traffic.costs(times).sum(), bound) == pytest.approx((best, best), abs=1e-4), case


def test_the_priced_bound_holds_under_every_kind_of_rule():
    rng, useful = np.random.default_rng(4), 0
    for case in range(120):
        traffic = (with_random_rules, with_airport_rules)[case % 2](rng)
        if (best := enumerated_optimum(traffic)) < np.inf:
            traffic = traffic.only(np.argsort(due_times(traffic), kind="stable"))
            pricing = Pricing(arrays_of(traffic, is_chain(traffic.separation)), np.ones(5))
            pricing.improve(best + 1, 100, np.zeros(1, bool))
            assert pricing.bound <= best + 1e-6, case
            useful += pricing.bound > best / 2 > 0
    assert useful > 20


def test_solving_runways_in_pairs_comes_near_the_bound_on_overloaded_runways():
    traffic = random_traffic(np.random.default_rng(5), 60, runways=3, span=90, window=200, gaps=(4, 9))
    traffic, stop = traffic.only(np.argsort(due_times(traffic), kind="stable")), np.zeros(1, bool)
    start = first_come_first_served(traffic)
    pricing = Pricing(arrays_of(traffic, True), known := traffic.costs(start.time))
    pricing.improve(known.sum(), 600, stop)
    better = improve_pairs(traffic, start, pricing.prices, 64, stop)
    assert not rules.faults(traffic, better)
    assert pricing.bound <= traffic.costs(better.time).sum() < 1.1 * pricing.bound < 0.7 * known.sum()


def test_a_fixed_order_gets_the_times_of_its_linear_programme():
    t = random_traffic(np.random.default_rng(2), 60, span=260, window=200, gaps=(3, 6))
    t = replace(t, late_costs=t.late_costs * [1, 0])
    delay = np.c_[-np.eye(60), np.eye(60)]
    optimum = linprog(
        np.r_[t.early_cost, t.late_costs[:, 0]],
        -np.diff(delay, axis=0),
        np.diff(t.target) - t.separation[t.kind[:-1], t.kind[1:]],
        bounds=[(0, room) for room in np.r_[t.target - t.earliest, t.latest - t.target]],
    )
    assert t.costs(search.retimed(t, first_come_first_served(t)).time).sum() == pytest.approx(optimum.fun)


def test_an_impossible_file_names_only_the_flights_in_conflict(write, tmp_path):
    windows = [(0, 500), (100, 105), (101, 106), (102, 108), (300, 400)]
    rows = [f"0 {first} {first} {last} 1 1 5 5 5 5 5" for first, last in windows]
    result = landing.solve(write("flights.txt", "\n".join(["5 0", *rows])), tmp_path / "out")
    assert (result.status, result.conflict, result.succeeded) == ("infeasible", ["2", "3", "4"], False)
    assert json.loads((tmp_path / "out/result.json").read_text())["cost"] is None
    assert not (tmp_path / "out/schedule.csv").exists()


def test_running_out_of_time_is_never_called_infeasible():
    traffic = random_traffic(np.random.default_rng(3), 12, span=3, window=4)
    load_loops(traffic)
    found = search.search(traffic, first_come_first_served(traffic), False, Budget(1e-9))
    assert (found.schedule, found.conflict) == (None, None)
    assert solved(traffic).conflict is not None


@pytest.mark.parametrize(
    ("name", "runways", "cost"), [("airland8", 1, 1950), ("airland9", 1, 5611.7), ("airland5", 3, 170)]
)
def test_published_optima_are_reached_and_proved(shared, name, runways, cost):
    result = landing.solve(shared / f"landing/orlib/{name}.txt", runways=runways, prove=True)
    assert (result.status, result.cost, result.lower_bound) == ("optimal", pytest.approx(cost), pytest.approx(cost))
