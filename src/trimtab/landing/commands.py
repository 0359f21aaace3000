"""`solve`, `check` and `train`."""

from pathlib import Path
from typing import Any

import numpy as np

from trimtab.files import limits
from trimtab.files.errors import InputError, choose
from trimtab.files.format import TableFormat
from trimtab.files.stored import MODEL_FILE
from trimtab.landing import report, rules
from trimtab.landing.burden import delay_by
from trimtab.landing.clock import significant
from trimtab.landing.fcfs import first_come_first_served
from trimtab.landing.flights import Flights, name_of, read_airport, read_flights
from trimtab.landing.orlib import read_orlib
from trimtab.landing.paper import methods as paper
from trimtab.landing.results import Checked, Observed, Solved, TrainedPolicy
from trimtab.landing.schedules import landings, read_schedule, schedule_csv
from trimtab.landing.traffic import Schedule, Traffic
from trimtab.report.result import Output
from trimtab.search.budget import Budget, check_seed

SEARCH_SECONDS, PROVE_SECONDS = 4.0, 60.0
"""The default method's time limits, without and with `prove`."""


def load(flights: Flights, runways: int | None, airport: str | Path | None) -> tuple[Traffic, TableFormat]:
    if runways is not None and not 1 <= runways <= limits.RUNWAYS:
        raise InputError(f"The number of runways is {runways}, but it should be from 1 to {limits.RUNWAYS}.")
    if airport is None and not isinstance(flights, str | Path):
        raise InputError("A table of flights needs an airport file. Give airport.")
    if airport is None:
        return read_orlib(Path(str(flights)), runways or 1), TableFormat()
    settings = read_airport(airport, runways)
    return read_flights(flights, settings), settings


def solve(
    flights: Flights,
    out: str | Path | None = None,
    *,
    runways: int | None = None,
    airport: str | Path | None = None,
    method: str = "auto",
    policy: str | Path | None = None,
    prove: bool = False,
    seed: int = 0,
    time_limit: float | None = None,
    effort: int | None = None,
) -> Solved:
    """Schedule an OR-Library file, or a table of flights under an airport file."""
    method = choose("method", method, ["auto", "fcfs", *paper.METHODS])
    if policy is not None and not method.startswith(("ddpg", "dqn")):
        raise InputError(f"The {method} method uses no policy. Choose --method ddpg, dqn or dqn-pso, or drop --policy.")
    if prove and method != "auto":
        raise InputError(f"The {method} method proves nothing. Drop --method or --prove.")
    if effort is not None and (method != "auto" or not 1 <= effort <= 30):
        raise InputError(f"--effort is {effort}, but it should be from 1 to 30, and goes with the method auto.")
    traffic, _ = load(flights, runways, airport)
    if method in paper.METHODS:
        paper.refuse_unknown_rules(traffic, method)
    output, rng = Output(out, ["schedule.csv"]), np.random.default_rng(check_seed(seed))
    baseline, history = first_come_first_served(traffic), report.History()
    if method == "auto":
        schedule, findings = _searched(traffic, baseline, prove, time_limit, effort)
    else:
        budget = Budget(time_limit)
        schedule, history = (
            (baseline, []) if method == "fcfs" else paper.paper_schedule(traffic, method, policy, rng, budget)
        )
        findings = {"solve_seconds": budget.elapsed}
    faults, fcfs_keeps_rules = rules.faults(traffic, schedule), not rules.faults(traffic, baseline)
    if faults and fcfs_keeps_rules:
        schedule, method, findings = baseline, "fcfs", {"solve_seconds": findings["solve_seconds"]}
    valid = fcfs_keeps_rules or not faults
    cost = significant(traffic.costs(schedule.time).sum()) if valid else None
    proved = findings.pop("proved", False) and valid
    result = Solved(
        **findings | ({"lower_bound": cost} if proved else {}),
        status="optimal"
        if proved
        else "feasible"
        if valid
        else "infeasible"
        if findings.get("conflict")
        else "unknown",
        method=method,
        cost=cost,
        fcfs_cost=significant(traffic.costs(baseline.time).sum()),
        fcfs_keeps_rules=fcfs_keeps_rules,
        observed=_observed(traffic, schedule) if valid else None,
        delay_by=delay_by(traffic, schedule, baseline) if valid else {},
        movements_an_hour=_busiest_hour(schedule) if valid and traffic.clock.origin is not None else None,
        flights=len(traffic),
        runways=traffic.runways,
        skipped=traffic.skipped,
        faults=faults[:20] * (method != "auto"),
        schedule=landings(traffic, schedule) if valid else [],
    )
    output.write(
        result,
        lambda: report.solved_page(name_of(flights), traffic, result, schedule, baseline, history),
        {"schedule.csv": schedule_csv(result.schedule) if valid else None},
    )
    return result


def _searched(
    traffic: Traffic, baseline: Schedule, prove: bool, time_limit: float | None, effort: int | None
) -> tuple[Schedule, dict[str, Any]]:
    """The default method's schedule, or else the baseline, and the fields of its result."""
    from trimtab.landing.solver import search
    from trimtab.landing.solver.loading import load_loops
    from trimtab.landing.solver.units import Units

    time_limit = (
        Budget(time_limit).limit if time_limit is not None or effort else PROVE_SECONDS if prove else SEARCH_SECONDS
    )
    load_loops(traffic)
    budget = Budget(time_limit)
    units = Units.of(traffic)
    scaled, start = units.scaled(traffic), units.scaled_schedule(baseline)
    timing_cost = traffic.costs(units.restored(search.retimed(scaled, start)).time).sum()
    found = search.search(scaled, start, prove, budget, units.cost, effort)
    return units.restored(found.schedule) if found.schedule else baseline, {
        "solve_seconds": budget.elapsed,
        "proved": found.proved,
        "lower_bound": significant(found.bound * units.cost, 9) if found.schedule else None,
        "fcfs_order_cost": significant(timing_cost),
        "conflict": [] if found.conflict is None else traffic.ids[found.conflict].tolist(),
    }


def _busiest_hour(schedule: Schedule) -> int:
    times = np.sort(schedule.time)
    return int((np.searchsorted(times, times + 3600) - np.arange(len(times))).max())


def _observed(traffic: Traffic, schedule: Schedule) -> Observed | None:
    if not (known := ~np.isnan(traffic.observed)).any():
        return None
    real, planned = (times[known] for times in (traffic.observed, schedule.time))
    own = traffic.only(np.flatnonzero(known))
    return Observed(
        flights=known.sum(),
        cost=own.costs(real).sum(),
        scheduled_cost=own.costs(planned).sum(),
        mean_delay=(real - own.target).mean(),
        scheduled_mean_delay=(planned - own.target).mean(),
    )


def check(
    flights: Flights, schedule: str | Path, *, runways: int | None = None, airport: str | Path | None = None
) -> Checked:
    """Check a schedule, from any source, against every rule."""
    traffic, form = load(flights, runways, airport)
    read, faults = read_schedule(schedule, traffic, form.model_copy(update={"encoding": None, "sheet": None}))
    cost = None if faults else significant(traffic.costs(read.time).sum())
    faults = faults or rules.faults(traffic, read)
    return Checked(valid=not faults, cost=cost, faults=faults, skipped=traffic.skipped)


def train(
    method: str,
    out: str | Path | None = None,
    *,
    seed: int = 0,
    time_limit: float | None = None,
    episodes: int = paper.EPISODES,
) -> TrainedPolicy:
    """Train a "ddpg" or "dqn" policy on generated traffic, and rerun the paper's experiment with it."""
    method, output = choose("method", method, ["ddpg", "dqn"]), Output(out, [MODEL_FILE])
    budget, (learning, testing) = Budget(time_limit), np.random.default_rng(check_seed(seed)).spawn(2)

    from trimtab.landing.paper.cases import varied_cases
    from trimtab.landing.paper.experiments import mean_costs
    from trimtab.landing.paper.training import train_policy

    policy, history = train_policy(method, varied_cases, episodes, learning, budget)
    result = TrainedPolicy(
        method=method,
        episodes=int(history[-1]["episodes"]),
        seconds=budget.elapsed,
        mean_costs=mean_costs(policy, testing),
    )
    output.write(result, lambda: report.trained_page(result, history), {MODEL_FILE: policy.to_bytes()})
    return result
