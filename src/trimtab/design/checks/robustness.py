"""How the result depends on its variables, and how it holds up under the stated tolerances."""

import numpy as np

from trimtab.design.results import Influence, Robustness
from trimtab.design.search.evaluation import Evaluator, Outcome
from trimtab.search.sampling import latin_hypercube

_PROBE = 0.05
_SAMPLES = 100


def influences(evaluator: Evaluator, design: np.ndarray) -> dict[str, Influence]:
    """Moves each variable by a twentieth of its range, or to its next choice, each way that it can go."""
    problem = evaluator.problem
    position = problem.position_of(design)
    steps = np.diag([1 / options if options else _PROBE for options in problem.options])
    moved = [problem.design_at(np.clip(position + sign * step, 0, 1)) for step in steps for sign in (-1, 1)]
    here, *near = evaluator.each(evaluator.aside, [design, *moved])
    found = {}
    for place, (name, variable) in enumerate(problem.variables.items()):
        sides = [outcome for outcome in near[2 * place : 2 * place + 2] if not outcome.failure and not here.failure]
        edge = 0.51 / variable.options if variable.options else 1e-4
        found[name] = Influence(
            objective_percent=100
            * max((abs(side.cost - here.cost) for side in sides), default=0)
            / (abs(here.cost) or evaluator.scale),
            breaks_a_limit=here.feasible and any(not side.feasible for side in sides),
            on_bound="min" if position[place] < edge else "max" if position[place] > 1 - edge else None,
        )
    return found


def robustness(evaluator: Evaluator, design: np.ndarray, rng: np.random.Generator) -> Robustness | None:
    if not (count := len(evaluator.problem.tolerances)):
        return None
    errors = 2 * latin_hypercube(rng, _SAMPLES, count) - 1
    outcomes: list[Outcome] = evaluator.each(lambda shares: evaluator.aside(design, shares), errors.tolist())
    costs = [outcome.cost for outcome in outcomes if not outcome.failure] or [np.nan]
    best, median, worst = evaluator.problem.sign * np.quantile(costs, [0, 0.5, 1])
    return Robustness(
        samples=_SAMPLES,
        failed=sum(bool(outcome.failure) for outcome in outcomes),
        keep_limits_percent=100 * np.mean([outcome.feasible for outcome in outcomes]),
        worst_excess_percent=100 * max((outcome.excess for outcome in outcomes if not outcome.failure), default=0),
        best_objective=best,
        median_objective=median,
        worst_objective=worst,
    )
