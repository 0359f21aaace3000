"""From a search to a verified winner: across the tolerances, and by a second simulation."""

from dataclasses import dataclass, field

import numpy as np

from trimtab.design.checks.tightening import tightened
from trimtab.design.checks.verification import Verified, best_verified
from trimtab.design.search.evaluation import Evaluator, Scenario
from trimtab.design.search.front import find_front, knee_of
from trimtab.design.search.methods import search
from trimtab.design.search.multistart import descend
from trimtab.design.search.refinement import refine
from trimtab.design.search.worst_case import FIRST_SHARE, at_worst_corners, tolerance_samples, until_worst_case

_FRONT_SHARE = 0.9


@dataclass(frozen=True)
class Winner:
    best: Verified
    """With several objectives, the knee of the front."""
    searched: Evaluator
    """That of the main search."""
    evaluator: Evaluator
    """The last, with every scenario."""
    samples: list[Scenario]
    history: list[dict[str, float]] = field(default_factory=list)
    front: list[Verified] = field(default_factory=list)


def best_design(evaluator: Evaluator, method: str, rng: np.random.Generator) -> Winner:
    searching, sampling = rng.spawn(2)
    samples, evaluator, problem = tolerance_samples(evaluator, sampling), at_worst_corners(evaluator), evaluator.problem
    # The start's second simulation and each variable's influence are left out where they would take much of the cap.
    checks = evaluator.runs * (2 * len(problem.variables) + 4)
    room = evaluator.cap - checks if checks <= evaluator.cap / 10 else np.inf
    evaluator.share = FIRST_SHARE * evaluator.cap if problem.tolerances else room
    searched, history = search(method, evaluator, searching)

    def again(wider: Evaluator) -> list[np.ndarray]:
        wider.each(lambda start: descend(wider, start, []), [problem.position_of(wider.best.design)])
        wider.each(lambda start: refine(wider, start), [problem.position_of(wider.best.design)])
        return [wider.best.design]

    evaluator = until_worst_case(searched, [searched.best.design], samples, again)
    best = best_verified(evaluator)
    return Winner(tightened(evaluator, best) if method == "auto" else best, searched, evaluator, samples, history)


def best_front(evaluator: Evaluator, rng: np.random.Generator) -> Winner:
    searched, problem, points = at_worst_corners(evaluator), evaluator.problem, list[np.ndarray]()

    def again(wider: Evaluator) -> list[np.ndarray]:
        wider.share = wider.count + (wider.cap - wider.count) * (FIRST_SHARE if problem.tolerances else _FRONT_SHARE)
        points[:] = [outcome.design for outcome in find_front(wider, rng)] or points
        return list(points)

    evaluator = until_worst_case(searched, again(searched), [], again)
    checked = (Verified.if_possible(evaluator, design) for design in points)
    if not (front := [point for point in checked if point and point.outcome.feasible]):
        return Winner(best_verified(evaluator), searched, evaluator, [])
    knee = knee_of(problem.sign * np.array([point.objectives(problem) for point in front]))
    return Winner(front[knee], searched, evaluator, [], front=front)
