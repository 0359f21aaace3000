"""Local refinement by SLSQP on the simulation's own slopes."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from trimtab.design.search.evaluation import Evaluator, Outcome, best_of

_BACK_OFF = 1e-5
"""How far inside a limit refinement aims, as a share of it, so that the verifying run agrees that it is kept."""
_ITERATIONS = 50
_SAME_BASIN = 0.03
_SHARP, _MOST_SIMPLEX_VARIABLES = 3e-6, 12
_PATIENCE = 5
"""Refinement ends when this many simulations in a row gain next to nothing."""


class _DoneError(Exception):
    pass


def _stalled(met: list[Outcome], progress: float) -> bool:
    """Whether the newest outcomes all lie about as well as the best before them, and none is clearly better."""
    before, recent = best_of(met[:-_PATIENCE]), met[-_PATIENCE:]
    if not best_of(met).feasible:
        return len(met) > 2 * _PATIENCE and best_of(met).excess > 0.99 * best_of(met[: -2 * _PATIENCE]).excess
    gains = np.array([before.cost - outcome.cost for outcome in recent]) / (abs(before.cost) or 1)
    return before.feasible and gains.max() < progress and np.median(gains) > -20 * progress


def refine(
    evaluator: Evaluator,
    start: np.ndarray,
    known: Sequence[Outcome] = (),
    back_off: float = _BACK_OFF,
    precision: float = 3e-6,
) -> Outcome:
    """The best outcome met from the position `start`, moving only the continuous variables.

    Minimises a bound z on every piece of the cost. It gives up on coming near one of the `known` optima.
    """
    from scipy.optimize import minimize

    # SLSQP may stop as far past a constraint as its precision, so it aims at least that far inside.
    problem, back_off = evaluator.problem, max(back_off, precision)
    free = np.equal(problem.options, 0)
    optima = [(problem.position_of(optimum.design), optimum) for optimum in known]
    met: list[Outcome] = []

    def position(point: tuple[float, ...]) -> np.ndarray:
        whole = start.copy()
        whole[free] = np.clip(point, 0, 1)
        return whole

    @lru_cache(8)
    def outcome(point: tuple[float, ...]) -> Outcome:
        if len(met) > _PATIENCE and _stalled(met, max(precision, 3e-5)):
            raise _DoneError
        met.append(evaluator.at(problem.design_at(position(point))))
        return met[-1]

    first = outcome(tuple(start[free]))
    if first.failure or not free.any():
        return first
    # Slopes are measured against the cost at hand, so a start that is far off gets a second pass at a fitter scale.
    point, scale = start[free], abs(first.cost) or evaluator.scale
    bounded = np.r_[np.ones(len(first.costs)), np.zeros(len(first.excesses))]

    def room(x: np.ndarray) -> np.ndarray:
        found = outcome(tuple(x[:-1]))
        return (
            np.full(len(bounded), -1e3)
            if found.failure
            else np.r_[x[-1] - found.costs / scale, -back_off - found.excesses]
        )

    def room_slopes(x: np.ndarray) -> np.ndarray:
        found, here = outcome(tuple(x[:-1])), position(tuple(x[:-1]))
        for there, optimum in optima:
            if np.abs(here - there).max() < _SAME_BASIN and found.rank >= optimum.rank:
                met.append(optimum)
                raise _DoneError
        slopes = np.zeros((free.sum(), len(bounded))) if found.failure else evaluator.slopes(here, found, free)
        return np.c_[-slopes.T / np.where(bounded, scale, 1)[:, None], bounded]

    for _ in range(3):
        try:
            minimize(
                lambda x: x[-1],
                np.r_[point, outcome(tuple(point)).cost / scale],
                jac=lambda x: np.eye(len(x))[-1],
                bounds=[(0, 1)] * len(point) + [(None, None)],
                constraints={"type": "ineq", "fun": room, "jac": room_slopes},
                method="SLSQP",
                options={"maxiter": _ITERATIONS, "ftol": precision},
            )
        except _DoneError:
            break
        best = best_of(met)
        if not 0 < abs(best.cost) < scale / 10:
            break
        point, scale = problem.position_of(best.design)[free], abs(best.cost)
    return best_of(met)


def leap(evaluator: Evaluator, best: Outcome) -> Outcome:
    """Tries each continuous variable at both of its bounds, and then all the moves that helped at once.

    Where an objective ripples, slopes hide the slow trend of a variable that matters little.
    """
    problem = evaluator.problem
    free = np.flatnonzero(np.equal(problem.options, 0))
    for _ in range(3):
        here = problem.position_of(best.design)
        moves = np.array(
            [np.eye(len(here))[i] * (end - here[i]) for i in free for end in (0, 1) if abs(end - here[i]) > 0.1]
        )
        tried = evaluator.evaluate(here + moves) if len(moves) else []
        if not (helped := [place for place, outcome in enumerate(tried) if outcome.rank[:2] < best.rank[:2]]):
            break
        together = evaluator.evaluate(np.clip([here + moves[helped].sum(axis=0)], 0, 1)) if len(helped) > 1 else []
        best = best_of([*tried, *together])
    return best


def sharpen(evaluator: Evaluator) -> None:
    """Nelder and Mead's search from the best design, if that may lie at a corner of the cost, where SLSQP stalls.

    That is so if the cost has fallen nearly to 0, or still has a slope that no limit, bound or second peak balances.
    """
    from scipy.optimize import minimize

    problem, best, scale = evaluator.problem, evaluator.best, evaluator.scale
    free, here = np.equal(problem.options, 0), problem.position_of(best.design)
    if not best.feasible or abs(best.cost) < _SHARP * scale or not 0 < free.sum() <= _MOST_SIMPLEX_VARIABLES:
        return
    if abs(best.cost) > 0.01 * scale:
        inside = (np.abs(here - 0.5) < 0.499)[free]
        if best.nearest_limit > -0.01 or len(best.costs) > evaluator.runs or not inside.any():
            return
        slopes = evaluator.each(lambda position: evaluator.slopes(position, best, free), [here])[0]
        if np.abs(slopes[inside, best.costs.argmax()]).max() < 0.02 * scale:
            return

    def score(point: np.ndarray) -> float:
        here[free] = point
        return float(evaluator.scores(here[None])[0])

    for size in (1e-2, 1e-3, 1e-3):
        start, before = problem.position_of(evaluator.best.design)[free], evaluator.best.cost
        simplex = np.r_[[start], start + np.diag(np.where(start > 0.5, -size, size))]
        options = {"initial_simplex": simplex, "fatol": _SHARP / 3, "xatol": 1.0, "adaptive": len(start) > 2}
        minimize(score, start, method="Nelder-Mead", bounds=[(0, 1)] * len(start), options=options)
        if before - evaluator.best.cost < _SHARP * scale:
            return
