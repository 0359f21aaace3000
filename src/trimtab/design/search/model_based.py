"""The search for an expensive model, which makes every call count.

COBYQA (Ragonneau 2022) fits quadratics in a trust region, and descends from the start. A Gaussian process through all
calls then goes on, in turn where it predicts the best and where it is unsure. With calls to spare, COBYQA refines that.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

import numpy as np

from trimtab.design.search.evaluation import Evaluator, Outcome, SpentError, best_of, ranked
from trimtab.design.search.surrogate import Surrogate

_CALLS_FOR_SLOPES = 100
"""For each variable. With fewer, finite differences from many starts cannot be afforded."""
_FIRST_SHARE = 0.5
_FIRST_RADIUS, _BASIN_RADIUS, _LAST_RADIUS = 0.2, 2e-3, 1e-7
_BACK_OFF = 1e-5
_CANDIDATES, _MOST_POINTS, _MOST_STEPS = 200, 150, 200
_DEVIATIONS = (0, 1, 0, 2)
_APART = 1e-5


def is_expensive(evaluator: Evaluator) -> bool:
    problem = evaluator.problem
    few = evaluator.designs_left < _CALLS_FOR_SLOPES * len(problem.variables)
    return bool(problem.model) and (few or not problem.duration)


def model_based_search(evaluator: Evaluator, rng: np.random.Generator) -> None:
    count, calls, surrogate = len(evaluator.problem.variables), evaluator.designs_left, None
    with suppress(_EnoughError):
        _local(evaluator, evaluator.start, _FIRST_RADIUS, _BASIN_RADIUS, _FIRST_SHARE * calls)
    left = evaluator.designs_left
    steps = min(left - (min(left // 3, 15 * count) if left > 10 * count else 0), _MOST_STEPS)
    for step in range(steps):
        surrogate = _explore(evaluator, surrogate, _DEVIATIONS[step % 4] if step < 0.8 * steps else 0, rng)
    _local(evaluator, evaluator.best, 0.01, _LAST_RADIUS, np.inf)


class _EnoughError(SpentError):
    pass


def _local(evaluator: Evaluator, start: Outcome, radius: float, last: float, calls: float) -> None:
    from scipy.optimize import NonlinearConstraint, minimize

    problem = evaluator.problem
    free, first = np.equal(problem.options, 0), problem.position_of(start.design)
    if not free.any() or start.failure:
        return

    @cache
    def outcome(point: tuple[float, ...]) -> Outcome:
        if len(evaluator.outcomes) > calls:
            raise _EnoughError
        position = first.copy()
        position[free] = point
        found = start if np.array_equal(position, first) else evaluator.evaluate(position[None])[0]
        return ranked(evaluator.outcomes)[-1] if found.failure else found

    limits = NonlinearConstraint(lambda x: outcome(tuple(x)).excesses, -np.inf, -_BACK_OFF)
    minimize(
        lambda x: outcome(tuple(x)).cost / evaluator.scale,
        first[free],
        method="COBYQA",
        bounds=[(0, 1)] * free.sum(),
        constraints=[limits] if len(start.excesses) else [],
        options={"initial_tr_radius": radius, "final_tr_radius": last},
    )


def _explore(
    evaluator: Evaluator, before: Surrogate | None, deviations: float, rng: np.random.Generator
) -> Surrogate | None:
    """One call, where the surrogate's lower bound is least among the designs that are predicted to keep the limits."""
    from scipy.optimize import minimize
    from scipy.spatial.distance import cdist

    problem, outcomes = evaluator.problem, list({o.design.tobytes(): o for o in evaluator.outcomes}.values())
    known, best = (
        np.array([problem.position_of(o.design) for o in outcomes]),
        problem.position_of(best_of(outcomes).design),
    )
    if len(good := ranked(outcomes)) < len(best) + 2:
        evaluator.evaluate(rng.random((1, len(best))))
        return None
    near = np.argsort(np.linalg.norm(known - best, axis=1))[:_MOST_POINTS]
    worst = np.max([np.r_[o.cost, o.excesses] for o in good], axis=0)
    values = np.array([worst if o.failure else np.r_[o.cost, o.excesses] for o in outcomes])[near]
    surrogate = Surrogate.fitted(known[near], values[:, 0], before, rng)
    penalty = _penalty(known[near], values[:, 1:])

    def score(positions: np.ndarray) -> np.ndarray:
        return surrogate.lower_bound(positions, deviations) + penalty(positions)

    def with_slopes(position: np.ndarray) -> tuple[float, np.ndarray]:
        found = score(position + 1e-4 * np.r_[[0 * position], np.eye(len(best)), -np.eye(len(best))])
        return found[0], (found[1 : len(best) + 1] - found[len(best) + 1 :]) / 2e-4

    changed = rng.random((_CANDIDATES, len(best))) < rng.choice([1, 0.5, 1 / len(best)], (_CANDIDATES, 1))
    moves = changed * rng.choice([0.5, 0.2, 0.05, 0.01], (_CANDIDATES, 1)) * rng.normal(size=changed.shape)
    candidates = 1 - np.abs(1 - np.abs(best + moves) % 2)
    bounds, options = [(0, 1)] * len(best), {"maxiter": 30, "ftol": 1e-13, "gtol": 1e-9}
    refined = minimize(with_slopes, candidates[score(candidates).argmin()], jac=True, bounds=bounds, options=options).x
    candidates = np.r_[[refined], candidates]
    if any(problem.options):
        candidates = np.array([problem.position_of(problem.design_at(each)) for each in candidates])
    if (new := cdist(candidates, known).min(axis=1) > _APART).any():
        evaluator.evaluate(candidates[new][[score(candidates[new]).argmin()]])
    return surrogate


def _penalty(positions: np.ndarray, excesses: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """From cubic radial basis functions through each limit's excess. It is large beside the surrogate's costs."""
    from scipy.interpolate import RBFInterpolator

    with suppress(np.linalg.LinAlgError):
        if excesses.shape[1]:
            predicted = RBFInterpolator(positions, excesses, kernel="cubic", smoothing=1e-12)
            return lambda at: 100 * (predicted(at) + _BACK_OFF).clip(0).sum(axis=1)
    return lambda at: np.zeros(len(at))
