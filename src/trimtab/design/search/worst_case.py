"""The worst case over the tolerances, by adding scenarios until none is worse (Blankenship and Falk 1976)."""

from collections.abc import Callable
from contextlib import suppress
from itertools import product

import numpy as np

from trimtab.design.search.evaluation import SLACK, Evaluator, Outcome, Scenario, SpentError
from trimtab.search.sampling import latin_hypercube

_SAMPLES, _MOST_CORNERS = 100, 32
_ROUNDS, _MOST_ADDED = 8, 4
_WORSE, _CLIMB = 1e-4, 20
FIRST_SHARE = 0.6
"""Of the simulations, for the search before its result is tried across the tolerances."""


def tolerance_samples(evaluator: Evaluator, rng: np.random.Generator) -> list[Scenario]:
    """A Latin hypercube, since a worst case may lie between the corners, as a resonance does."""
    if not (count := len(evaluator.problem.tolerances)):
        return []
    size = int(min(_SAMPLES, evaluator.cap / 12 / evaluator.conditions))
    return list(map(tuple, (2 * latin_hypercube(rng, size, count) - 1).tolist()))


def worse_scenarios(evaluator: Evaluator, design: np.ndarray, samples: list[Scenario]) -> list[Scenario]:
    """The corners or samples in which the cost or a limit is worse than in any of the evaluator's own scenarios."""
    count, conditions = len(evaluator.problem.tolerances), evaluator.conditions

    def tried(scenarios: list[Scenario]) -> dict[Scenario, Outcome]:
        scenarios = scenarios[: max(int(min(evaluator.spare // conditions - _MOST_ADDED, 1e6)), 0)]
        return dict(zip(scenarios, evaluator.each(lambda s: evaluator.aside(design, [s]), scenarios), strict=True))

    own = tried(list(evaluator.scenarios))
    if len(own) < len(evaluator.scenarios) or any(outcome.failure for outcome in own.values()):
        return []
    if 2**count <= _MOST_CORNERS:
        found = tried([*product([-1.0, 1.0], repeat=count), *samples])
    else:
        found = tried(list(map(tuple, np.eye(count).tolist())))
        slopes = [_goals(o) - _goals(own[()]) for o in found.values() if not o.failure]
        corners = np.where(np.transpose(slopes) > 0, 1.0, -1.0).tolist() if len(slopes) == count else []
        found |= tried([*dict.fromkeys(map(tuple, corners)), *samples])
    if failed := [scenario for scenario, outcome in found.items() if outcome.failure]:
        return failed[:1]
    if not found:
        return []
    if samples:
        found |= own
        tops = np.array([_goals(outcome) for outcome in found.values()]).argmax(axis=0)
        inside = {list(found)[top]: goal for goal, top in reversed(list(enumerate(tops)))}
        for start, goal in inside.items():
            near = goal < len(evaluator.problem.objectives) or _goals(found[start])[goal] > -0.2
            if start and near and np.abs(start).min() < 1 and evaluator.spare > 4 * _CLIMB * count * conditions:
                found |= _climbed(evaluator, design, start, goal)
    known, goals = np.max([_goals(o) for o in own.values()], axis=0), np.array([_goals(o) for o in found.values()])
    objectives, worst = len(evaluator.problem.objectives), goals.max(axis=0)
    worse = (
        worst > np.r_[known[:objectives] + _WORSE * np.abs(known[:objectives]), np.maximum(known[objectives:], SLACK)]
    )
    return list(dict.fromkeys(list(found)[place] for place in goals.argmax(axis=0)[worse]))[:_MOST_ADDED]


def _climbed(evaluator: Evaluator, design: np.ndarray, start: Scenario, goal: int) -> dict[Scenario, Outcome]:
    """The scenarios on the way to the top of one goal, from a sample that is worse than every corner."""
    from scipy.optimize import minimize

    found = {}

    def lowered(errors: np.ndarray) -> float:
        outcome = evaluator.aside(design, [scenario := tuple(errors.tolist())])
        found.update({} if outcome.failure else {scenario: outcome})
        return np.inf if outcome.failure else -float(_goals(outcome)[goal])

    options = {"maxfev": _CLIMB * len(start), "initial_tr_radius": 0.1, "final_tr_radius": 1e-3}
    evaluator.each(lambda x: minimize(lowered, x, method="COBYQA", bounds=[(-1, 1)] * len(x), options=options), [start])
    return found


def _goals(outcome: Outcome) -> np.ndarray:
    """Each objective, and then each piece of the excesses."""
    return np.r_[outcome.goals, outcome.excesses]


def at_worst_corners(evaluator: Evaluator) -> Evaluator:
    """With the scenarios that are worst for the start design."""
    if evaluator.problem.tolerances and (added := worse_scenarios(evaluator, evaluator.problem.start, [])):
        return evaluator.variant(scenarios=[(), *added])
    return evaluator


def until_worst_case(
    evaluator: Evaluator,
    designs: list[np.ndarray],
    samples: list[Scenario],
    again: Callable[[Evaluator], list[np.ndarray]],
) -> Evaluator:
    """The evaluator whose scenarios hold the worst cases of the designs that `again` finds with it, or of `designs`."""
    for _ in range(_ROUNDS if evaluator.problem.tolerances else 0):
        added = list(dict.fromkeys(s for design in designs for s in worse_scenarios(evaluator, design, samples)))
        if not added:
            break
        scenarios, before = [*evaluator.scenarios, *added[:_MOST_ADDED]], evaluator
        try:
            evaluator = evaluator.variant(designs[0], scenarios=scenarios, share=np.inf)
        except SpentError:
            before.scenarios = scenarios
            break
        designs = []
        with suppress(SpentError):
            designs = again(evaluator)
        designs = designs or [evaluator.best.design]
    return evaluator
