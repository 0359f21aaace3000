"""`simulate` and `optimize`."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from trimtab.design import report
from trimtab.design.equations import build_equations
from trimtab.design.evaluation import Evaluator, Outcome
from trimtab.design.problem import Problem
from trimtab.design.results import LimitValue, Optimized, Simulated
from trimtab.design.searches import SEARCHES
from trimtab.design.simulation import Response, Simulation
from trimtab.design.solvers import SimulationError
from trimtab.files.errors import InputError, NoAnswerError, choose, suggest
from trimtab.files.settings import check_settings, read_settings
from trimtab.report.result import Output
from trimtab.search.budget import Budget, check_seed

_FEWEST_SIMULATIONS = 5


def load(path: str | Path, values: Mapping[str, float] | None = None) -> tuple[Problem, Simulation]:
    problem = read_settings(path, Problem)
    if values:
        table = problem.model_dump(exclude_unset=True)
        for name, value in values.items():
            if name in problem.variables:
                table["variables"][name]["start"] = value
            elif name in problem.constants:
                table["constants"][name] = value
            else:
                known = [*problem.variables, *problem.constants]
                raise InputError(f"{path}: there is no variable or constant {name!r} to set. {suggest(name, known)}")
        problem = check_settings(f"{path}, with the values set", table, Problem)
    problem = problem.model_copy(update={"title": problem.title or Path(path).stem})
    return problem, Simulation(build_equations(problem, str(path)), problem.duration, problem.start)


def simulate(
    problem: str | Path, out: str | Path | None = None, *, values: Mapping[str, float] | None = None
) -> Simulated:
    """Simulate the start design. `values` replaces variables or constants."""
    spec, simulation = load(problem, values)
    output = Output(out)
    try:
        response = simulation.verify(spec.start)
    except SimulationError as error:
        raise NoAnswerError(
            f"{problem}: the simulation failed, because {error}. Check the rates and their signs."
        ) from None
    result = Simulated(**_verified(spec, spec.start, response), simulations=1)
    output.write(result, lambda: report.simulated_page(spec, simulation, result, response))
    return result


def optimize(
    problem: str | Path,
    out: str | Path | None = None,
    *,
    method: str = "auto",
    seed: int = 0,
    time_limit: float | None = None,
    simulations: int = 2_000,
) -> Optimized:
    """Search for the best design that keeps the limits, and verify it."""
    budget, rng = Budget(time_limit), np.random.default_rng(check_seed(seed))
    method = choose("method", method, ["auto", *SEARCHES]).replace("auto", "ddpg")
    if simulations < _FEWEST_SIMULATIONS:
        raise InputError(f"{simulations} simulations are too few for a search. Allow {_FEWEST_SIMULATIONS} or more.")
    spec, simulation = load(problem)
    if not spec.variables:
        raise InputError(f"{problem}: there is nothing to tune. Add a variable under [variables].")
    output = Output(out)
    evaluator = Evaluator(spec, simulation, budget)
    history = SEARCHES[method](evaluator, simulations, rng)
    design, after = _winner(evaluator, str(problem))
    before = None
    with suppress(SimulationError):
        before = simulation.verify(spec.start)
    result = Optimized(
        **_verified(spec, design, after),
        method=method,
        start_objective=before and before.goals[0],
        simulations=len(evaluator.outcomes),
        failures=evaluator.failures,
        seconds=budget.elapsed,
    )
    output.write(result, lambda: report.optimized_page(evaluator, result, before, after, history))
    return result


def _winner(evaluator: Evaluator, place: str) -> tuple[np.ndarray, Response]:
    """The best design whose second simulation bears out the first."""
    checked = []
    for outcome in sorted(evaluator.outcomes, key=lambda outcome: outcome.rank)[:20]:
        with suppress(SimulationError):
            response = evaluator.simulation.verify(outcome.design)
            checked.append((Outcome.of(evaluator.problem, outcome.design, response.goals), response))
            if checked[-1][0].feasible or not outcome.feasible:
                break
    if not checked:
        reason = next(iter(evaluator.failures), "none could be verified")
        raise NoAnswerError(f"{place}: no design could be simulated, because {reason}. Check the rates and the bounds.")
    best, response = min(checked, key=lambda pair: pair[0].rank)
    return best.design, response


def _verified(problem: Problem, design: np.ndarray, response: Response) -> dict[str, Any]:
    limits = {
        text: LimitValue(
            value=value,
            min=limit.min,
            max=limit.max,
            margin_percent=min(100 * sign * (bound - value) / (abs(bound) or 1) for sign, bound in limit.sides()),
        )
        for (text, limit), value in zip(problem.limits.items(), response.goals[1:], strict=True)
    }
    return {
        "status": "feasible" if Outcome.of(problem, design, response.goals).feasible else "infeasible",
        "design": dict(zip(problem.variables, design.tolist(), strict=True)),
        "objective": response.goals[0],
        "limits": limits,
    }
