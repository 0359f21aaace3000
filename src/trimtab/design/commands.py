"""`simulate`, `optimize` and `compare`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from trimtab.design import report
from trimtab.design.checks.robustness import influences, robustness
from trimtab.design.checks.verification import Verified
from trimtab.design.checks.winner import best_design, best_front
from trimtab.design.problem.source import Given, Source, read_source
from trimtab.design.results import Compared, Contender, FrontPoint, Optimized, Simulated
from trimtab.design.search.cluster import workers_at
from trimtab.design.search.evaluation import Evaluator
from trimtab.design.search.journal import Journal
from trimtab.design.search.methods import METHODS
from trimtab.design.simulation.simulation import Simulation
from trimtab.design.simulation.solvers import SimulationError
from trimtab.files.errors import InputError, NoAnswerError, choose
from trimtab.files.output import csv_bytes
from trimtab.report.result import Output
from trimtab.search.budget import Budget, check_seed, log

_FEWEST_DESIGNS = 5
SIMULATIONS = {"auto": 5_000, "ddpg": 2_000, "pso": 2_000, "cmaes": 2_000}
_USUAL_SCENARIOS = 4


def simulate(problem: Given, out: str | Path | None = None, *, values: Mapping[str, float] | None = None) -> Simulated:
    """Simulate the start design. `values` replaces variables or constants."""
    simulation, output = Simulation(read_source(problem, values)), Output(out)
    try:
        verified = Verified.of(simulation, simulation.problem.start)
    except SimulationError as error:
        raise NoAnswerError(
            f"{simulation.source.path}: the simulation failed, because {error}. Check the model and its signs."
        ) from None
    tables = {"response": verified.response(simulation)}
    result = Simulated(**verified.fields(simulation), simulations=len(verified.runs), tables=tables)
    output.write(result, lambda: report.simulated_page(simulation, result, verified))
    return result


def _searchable(source: Source, method: str, simulations: int | None) -> tuple[Simulation, int]:
    """With the cap on simulations."""
    problem, conditions = source.problem, len(source.problem.conditions) or 1
    if not problem.variables:
        raise InputError(f"{source.path}: there is nothing to tune. Add a variable under [variables].")
    if len(problem.objectives) > 1 and method != "auto":
        raise InputError(f"{source.path}: only the method auto takes several objectives. Use it, or keep one.")
    if simulations is None:
        expensive = problem.model and not problem.duration and method == "auto" and len(problem.objectives) == 1
        designs = 100 + 40 * len(problem.variables) if expensive else SIMULATIONS[method] * len(problem.objectives)
        simulations = designs * conditions * (_USUAL_SCENARIOS if problem.tolerances else 1)
    if simulations < (fewest := _FEWEST_DESIGNS * conditions):
        raise InputError(f"{simulations} simulations are too few for a search. Allow {fewest} or more.")
    return Simulation(source), simulations


def optimize(
    problem: Given,
    out: str | Path | None = None,
    *,
    method: str = "auto",
    seed: int = 0,
    time_limit: float | None = None,
    simulations: int | None = None,
    scheduler: str | None = None,
    values: Mapping[str, float] | None = None,
) -> Optimized:
    """Search for the best design that keeps the limits, and verify it. A run that was killed resumes from `out`."""
    budget, rng, method = Budget(time_limit), np.random.default_rng(check_seed(seed)), choose("method", method, METHODS)
    simulation, cap = _searchable(read_source(problem, values), method, simulations)
    output, stated = Output(out, ["evaluations.csv"]), simulation.problem
    with workers_at(scheduler) as workers, Journal(output.folder, simulation.source.fingerprint) as journal:
        evaluator = Evaluator(simulation, budget, cap, workers, journal)
        found = best_front(evaluator, rng) if len(stated.objectives) > 1 else best_design(evaluator, method, rng)
        evaluator, design, single = found.evaluator, found.best.outcome.design, len(stated.objectives) == 1
        tolerance = robustness(evaluator, design, found.samples) if single else None
        before = Verified.if_possible(evaluator, stated.start)
        variables = influences(evaluator, design) if single else {}
    start = found.searched.start
    evaluations = _evaluations(evaluator)
    front = [
        FrontPoint(
            design=point.fields(simulation)["design"], objectives=point.objectives(stated), knee=point is found.best
        )
        for point in found.front
    ]
    tables = {"evaluations": evaluations, "response": found.best.response(simulation)}
    if front:
        rows = [point.design | dict(zip(stated.objectives, point.objectives, strict=True)) for point in front]
        tables["front"] = {name: [row[name] for row in rows] for name in rows[0]}
    result = Optimized(
        **found.best.fields(simulation),
        method=method,
        start_objective=before.objectives(stated)[0]
        if before
        else None
        if start.failure
        else stated.sign * start.goals[0],
        start_feasible=(before.outcome if before else start).feasible,
        front=front,
        simulations=evaluator.count,
        failures=found.searched.failures,
        variables=variables,
        robustness=tolerance,
        worst_case=bool(stated.tolerances),
        seconds=budget.elapsed,
        tables=tables,
    )
    csv = csv_bytes(
        list(evaluations), [["" if v is None else v for v in row] for row in zip(*evaluations.values(), strict=True)]
    )
    output.write(result, lambda: report.optimized_page(found, result, before), {"evaluations.csv": csv})
    journal.finish()
    return result


def _evaluations(evaluator: Evaluator) -> dict[str, list[Any]]:
    problem, order = evaluator.problem, sorted(evaluator.outcomes, key=lambda outcome: outcome.rank)
    names = problem.objectives if len(problem.objectives) > 1 else ["objective"]
    return {
        **{name: [float(o.design[place]) for o in order] for place, name in enumerate(problem.variables)},
        **{
            name if name not in problem.variables else f"objective {name}": [
                None if o.failure else problem.sign * float(o.goals[place]) for o in order
            ]
            for place, name in enumerate(names)
        },
        "excess": [None if o.failure else o.excess for o in order],
        "failure": [o.failure for o in order],
    }


def compare(
    problem: Given,
    out: str | Path | None = None,
    *,
    seed: int = 0,
    time_limit: float | None = None,
    simulations: int = 600,
) -> Compared:
    """Run every method with the same number of simulations, and the same time limit, each."""
    simulation, output = _searchable(read_source(problem), "every", simulations)[0], Output(out)
    evaluators, contenders = {}, []
    for method in METHODS:
        log.info(f"Running {method}")
        evaluator = Evaluator(simulation, Budget(time_limit), simulations)
        found = best_design(evaluator, method, np.random.default_rng(check_seed(seed)))
        evaluators[method], seconds, fields = found.searched, evaluator.budget.elapsed, found.best.fields(simulation)
        contenders.append(Contender(**fields, method=method, simulations=evaluator.count, seconds=seconds))
    result = Compared(methods=contenders)
    output.write(result, lambda: report.compared_page(evaluators, result))
    return result
