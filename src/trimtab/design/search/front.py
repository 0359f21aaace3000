"""The front of several objectives, by Pascoletti and Serafini's scalarisation (1984), which reaches concave parts.

Each objective is scaled to run from 0 to 1 over the front. For each of evenly spaced reference points on the plane
through the front's ends, the largest excess of an objective over its reference is minimised.
"""

from contextlib import suppress
from itertools import product

import numpy as np

from trimtab.design.search.evaluation import Evaluator, Outcome, SpentError, best_of
from trimtab.design.search.multistart import descend, multistart
from trimtab.design.search.refinement import refine

_DIVISIONS = {2: 20, 3: 6, 4: 4, 5: 3}
_AT_AN_END = 1e4
"""How much more an end's own objective counts than the others, which then only break ties."""
_SAME = 2e-3


def find_front(evaluator: Evaluator, rng: np.random.Generator) -> list[Outcome]:
    """In order of the first objective. Empty if nothing keeps the limits. The evaluator gets every outcome."""
    count, seed, found = len(evaluator.problem.objectives), rng.integers(2**31), list[Outcome]()
    for weights in np.eye(count):
        share = evaluator.count + (evaluator.most - evaluator.count) / (count + 1)
        with suppress(SpentError):
            alone = evaluator.variant(scaling=(weights, 0 * weights), share=share)
            try:
                multistart(alone, np.random.default_rng(seed))  # with the same samples, which then cost nothing
            finally:
                evaluator.outcomes += alone.outcomes
    if not (known := _feasible(evaluator)):
        return []
    with suppress(SpentError):
        found = [known[place] for place in _values(known).argmin(axis=0)]
        ideal, spans = _ranges(found)
        for end, own in enumerate(np.eye(count)):
            weights = (1 + _AT_AN_END * own) / spans
            found[end] = _nearest(evaluator, weights, 1 - weights * ideal)
        ideal, spans = _ranges(found)
        ends, divisions = (_values(found) - ideal) / spans, _DIVISIONS[count]
        mixtures = [m for m in product(range(divisions + 1), repeat=count) if sum(m) == divisions > max(m)]
        offsets = [2 - ideal / spans - np.array(mixture) / divisions @ ends for mixture in mixtures]
        for offset in offsets:
            found.append(_nearest(evaluator, 1 / spans, offset))
        # A later point's search may have found a better basin for an earlier one.
        for place, offset in reversed(list(enumerate(offsets, count))):
            costs = (_values([found[place], *_feasible(evaluator)]) / spans + offset).max(axis=1)
            if costs.min() < costs[0] - _SAME:
                found[place] = _nearest(evaluator, 1 / spans, offset)
    return _undominated([outcome for outcome in found if outcome.feasible])


def knee_of(values: np.ndarray) -> int:
    """The point that is furthest beyond the plane through the ends, or else the most even compromise."""
    scaled = (values - values.min(axis=0)) / (np.ptp(values, axis=0) + 1e-300)
    sums = scaled.sum(axis=1)
    bulges = sums.min() < sums[scaled.argmin(axis=0)].min() - 0.01
    return int(sums.argmin() if bulges else scaled.max(axis=1).argmin())


def _feasible(evaluator: Evaluator) -> list[Outcome]:
    return sorted((o for o in evaluator.outcomes if o.feasible), key=lambda outcome: outcome.design.tolist())


def _values(outcomes: list[Outcome]) -> np.ndarray:
    return np.array([outcome.objectives for outcome in outcomes])


def _ranges(ends: list[Outcome]) -> tuple[np.ndarray, np.ndarray]:
    values = _values(ends)
    return values.min(axis=0), np.maximum(np.ptp(values, axis=0), 1e-6 * np.abs(values).max(axis=0) + 1e-100)


def _nearest(evaluator: Evaluator, weights: np.ndarray, offsets: np.ndarray) -> Outcome:
    """Refines the best design so far for one scalarisation."""
    known, problem = _feasible(evaluator), evaluator.problem
    first = known[(_values(known) * weights + offsets).max(axis=1).argmin()].design
    scalarised = evaluator.variant(first, scaling=(weights, offsets))

    def improve(start: np.ndarray) -> Outcome:
        if any(problem.options):
            start = problem.position_of(descend(scalarised, start, []).design)
        return refine(scalarised, start, precision=2e-5)

    try:
        scalarised.each(improve, [problem.position_of(first)])
    finally:
        evaluator.outcomes += scalarised.outcomes[1:]
    return best_of(scalarised.outcomes)


def _undominated(outcomes: list[Outcome]) -> list[Outcome]:
    """Of points that are nearly the same, one is kept."""
    near, kept = _SAME * _ranges(outcomes)[1], list[Outcome]()
    values = _values(outcomes)
    for outcome, own in zip(outcomes, values, strict=True):
        beaten = ((values <= own + 1e-3 * near).all(axis=1) & (values < own - near).any(axis=1)).any()
        if not beaten and not any((np.abs(other.objectives - own) <= near).all() for other in kept):
            kept.append(outcome)
    return sorted(kept, key=lambda outcome: outcome.objectives.tolist())
