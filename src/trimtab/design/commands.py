"""`simulate`, `optimize` and `compare`."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from trimtab.design import report
from trimtab.design.checks.robustness import influences, robustness
from trimtab.design.checks.tightening import tightened
from trimtab.design.checks.verification import Verified, best_verified
from trimtab.design.problem.source import read_source
from trimtab.design.results import Compared, Contender, Optimized, Simulated
from trimtab.design.search.cluster import workers_at
from trimtab.design.search.evaluation import Evaluator
from trimtab.design.search.journal import Journal
from trimtab.design.search.methods import METHODS, search
from trimtab.design.simulation.simulation import Simulation
from trimtab.design.simulation.solvers import SimulationError
from trimtab.files.errors import InputError, NoAnswerError, choose
from trimtab.files.output import csv_bytes
from trimtab.report.result import Output
from trimtab.search.budget import Budget, check_seed, log

_FEWEST_SIMULATIONS = 5
SIMULATIONS = {"auto": 5_000, "ddpg": 2_000, "pso": 2_000, "cmaes": 2_000}


def simulate(
    problem: str | Path, out: str | Path | None = None, *, values: Mapping[str, float] | None = None
) -> Simulated:
    """Simulate the start design. `values` replaces variables or constants."""
    simulation, output = Simulation(read_source(problem, values)), Output(out)
    try:
        verified = Verified.of(simulation, simulation.problem.start)
    except SimulationError as error:
        raise NoAnswerError(
            f"{problem}: the simulation failed, because {error}. Check the model and its signs."
        ) from None
    result = Simulated(**verified.fields(simulation), simulations=1)
    output.write(result, lambda: report.simulated_page(simulation, result, verified))
    return result


def _searchable(problem: str | Path, simulations: int) -> Simulation:
    if simulations < _FEWEST_SIMULATIONS:
        raise InputError(f"{simulations} simulations are too few for a search. Allow {_FEWEST_SIMULATIONS} or more.")
    simulation = Simulation(read_source(problem))
    if not simulation.problem.variables:
        raise InputError(f"{problem}: there is nothing to tune. Add a variable under [variables].")
    return simulation


def optimize(
    problem: str | Path,
    out: str | Path | None = None,
    *,
    method: str = "auto",
    seed: int = 0,
    time_limit: float | None = None,
    simulations: int | None = None,
    scheduler: str | None = None,
) -> Optimized:
    """Search for the best design that keeps the limits, and verify it. A run that was killed resumes from `out`."""
    budget, (searching, sampling) = Budget(time_limit), np.random.default_rng(check_seed(seed)).spawn(2)
    method = choose("method", method, METHODS)
    most = SIMULATIONS[method] if simulations is None else simulations
    simulation, output = _searchable(problem, most), Output(out, ["evaluations.csv"])
    with workers_at(scheduler) as workers, Journal(output.folder, simulation.source.fingerprint) as journal:
        evaluator, history = search(method, Evaluator(simulation, budget, most, workers, journal), searching)
        after, before = best_verified(evaluator), Verified.if_possible(simulation, simulation.problem.start)
        if method == "auto":
            after = tightened(evaluator, after)
        result = Optimized(
            **after.fields(simulation),
            method=method,
            start_objective=before and simulation.problem.sign * before.outcome.cost,
            simulations=evaluator.count,
            failures=evaluator.failures,
            variables=influences(evaluator, after.outcome.design),
            robustness=robustness(evaluator, after.outcome.design, sampling),
            seconds=budget.elapsed,
        )
    output.write(
        result,
        lambda: report.optimized_page(evaluator, result, before, after, history),
        {"evaluations.csv": _evaluations_csv(evaluator)},
    )
    journal.finish()
    return result


def _evaluations_csv(evaluator: Evaluator) -> bytes:
    rows = [
        [*o.design.tolist(), *(["", ""] if o.failure else [evaluator.problem.sign * o.cost, o.excess]), o.failure or ""]
        for o in sorted(evaluator.outcomes, key=lambda outcome: outcome.rank)
    ]
    return csv_bytes([*evaluator.problem.variables, "objective", "excess", "failure"], rows)


def compare(
    problem: str | Path,
    out: str | Path | None = None,
    *,
    seed: int = 0,
    time_limit: float | None = None,
    simulations: int = 600,
) -> Compared:
    """Run every method with the same number of simulations, and the same time limit, each."""
    simulation, output = _searchable(problem, simulations), Output(out)
    evaluators, contenders = {}, []
    for method in METHODS:
        log.info(f"Running {method}")
        evaluator = Evaluator(simulation, Budget(time_limit), simulations)
        evaluator = evaluators[method] = search(method, evaluator, np.random.default_rng(check_seed(seed)))[0]
        seconds, fields = evaluator.budget.elapsed, best_verified(evaluator).fields(simulation)
        contenders.append(Contender(**fields, method=method, simulations=evaluator.count, seconds=seconds))
    result = Compared(methods=contenders)
    output.write(result, lambda: report.compared_page(evaluators, result))
    return result
