"""How the result depends on its variables, and how it holds up under the stated tolerances."""

from contextlib import suppress

import numpy as np

from trimtab.design.results import Influence, Robustness
from trimtab.design.search.evaluation import Evaluator, Scenario, SpentError

_PROBE = 0.05


def influences(evaluator: Evaluator, design: np.ndarray) -> dict[str, Influence]:
    """Moves each variable by a twentieth of its range, or to its next choice, each way, if the cap leaves room."""
    problem = evaluator.problem
    position = problem.position_of(design)
    steps = np.diag([1 / options if options else _PROBE for options in problem.options])
    moved = [problem.design_at(np.clip(position + sign * step, 0, 1)) for step in steps for sign in (-1, 1)]
    affordable = evaluator.cap - evaluator.count >= (1 + len(moved)) * evaluator.runs
    here, *near = evaluator.each(evaluator.aside, [design, *moved]) if affordable else [evaluator.best]
    found = {}
    for place, (name, variable) in enumerate(problem.variables.items()):
        sides = [outcome for outcome in near[2 * place : 2 * place + 2] if not outcome.failure and not here.failure]
        edge = 0.51 / variable.options if variable.options else 1e-4
        change = max((abs(side.cost - here.cost) for side in sides), default=0) / (abs(here.cost) or evaluator.scale)
        found[name] = Influence(
            objective_percent=100 * change if affordable else None,
            breaks_a_limit=here.feasible and any(not side.feasible for side in sides) if affordable else None,
            on_bound="min" if position[place] < edge else "max" if position[place] > 1 - edge else None,
        )
    return found


def robustness(evaluator: Evaluator, design: np.ndarray, samples: list[Scenario]) -> Robustness | None:
    """The search has usually simulated these already."""
    outcomes = []
    with suppress(SpentError):
        for errors in samples:
            outcomes.append(evaluator.aside(design, [errors]))
    if not outcomes:
        return None
    costs = [outcome.cost for outcome in outcomes if not outcome.failure] or [np.nan]
    best, median, worst = evaluator.problem.sign * np.quantile(costs, [0, 0.5, 1])
    return Robustness(
        samples=len(outcomes),
        failed=sum(bool(outcome.failure) for outcome in outcomes),
        keep_limits_percent=100 * np.mean([outcome.feasible for outcome in outcomes]),
        worst_excess_percent=100 * max((outcome.excess for outcome in outcomes if not outcome.failure), default=0),
        best_objective=best,
        median_objective=median,
        worst_objective=worst,
    )
