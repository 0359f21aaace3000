"""The default method: sample the whole box, refine from its best and most varied points, and widen if they disagree."""

from functools import partial
from itertools import combinations, product
from math import prod

import numpy as np

from trimtab.design.search.evaluation import Evaluator, Outcome, ranked
from trimtab.design.search.refinement import leap, refine
from trimtab.search.sampling import latin_hypercube
from trimtab.search.swarm import particle_swarm

_STARTS = 6
"""Refinements in each round. If two basins are alike in size, a round misses one of them once in 64 times."""
_ROUNDS = 3
_SAME_COST, _NEAR_ZERO = 3e-3, 1e-2
_ROUGH = {True: 3e-4, False: 2e-3}
"""The precision to which every start is refined, with sensitivities and without. The best two are then polished."""
_PARTICLES, _SWARM_ROUNDS = 30, 25
_ENUMERATED = 300


def multistart(evaluator: Evaluator, rng: np.random.Generator) -> None:
    problem = evaluator.problem
    options = problem.options
    if all(options) and prod(options) <= min(_ENUMERATED, evaluator.designs_left):
        evaluator.evaluate((np.array(list(product(*map(range, options)))) + 0.5) / options)
        return
    start = problem.position_of(problem.start)
    # The engineer's own start is refined first, and alone, as it is so often in the right basin.
    optima, tried = (
        evaluator.each(lambda position: descend(evaluator, _relaxed(evaluator, position), []), [start]),
        [start],
    )
    optima = evaluator.each(partial(_polish if any(options) else leap, evaluator), optima)
    samples = evaluator.evaluate(latin_hypercube(rng, 16 + 6 * len(options), len(options)))
    for done in range(1, _ROUNDS + 1):
        tried += (starts := varied_best(evaluator, samples, tried))
        known = [optimum for optimum in optima if not optimum.failure]
        starts[::2] = evaluator.each(partial(_relaxed, evaluator), starts[::2])
        optima += evaluator.each(partial(descend, evaluator, known=known), starts)
        optima.sort(key=lambda optimum: optimum.rank)
        reached = sum(
            o.feasible
            and o.cost - optima[0].cost <= _SAME_COST * max(abs(optima[0].cost), _NEAR_ZERO * evaluator.scale)
            for o in optima
        )
        runner_up = next((optimum for optimum in optima if optimum is not optima[0]), optima[0])
        evaluator.each(lambda optimum: _polish(evaluator, optimum), [optima[0], runner_up])
        if reached >= max(3, len(optima) / 4):
            return
        if done == 2:  # few refinements end at the best, so the landscape is rugged or mostly infeasible
            positions = rng.random((_PARTICLES, len(options)))
            before = len(evaluator.outcomes)
            particle_swarm(evaluator.scores, positions, _SWARM_ROUNDS, rng, evaluator.budget)
            samples = evaluator.outcomes[before:]


def _relaxed(evaluator: Evaluator, start: np.ndarray) -> np.ndarray:
    """The position nearest to where `start` is refined to if integers and choices may take any value between."""
    problem = evaluator.problem
    if problem.model or max(problem.options) < 3:
        return start
    free = {n: v.model_copy(update={"integer": False, "choices": []}) for n, v in problem.variables.items()}
    relaxed = evaluator.variant(problem.design_at(start), problem=problem.model_copy(update={"variables": free}))
    best = refine(relaxed, relaxed.problem.position_of(relaxed.start.design), precision=1e-4)
    nearest = [v.nearest(value) for v, value in zip(problem.variables.values(), best.design, strict=True)]
    return problem.position_of(np.array(nearest))


def _polish(evaluator: Evaluator, optimum: Outcome) -> Outcome:
    return (
        optimum
        if optimum.failure
        else refine(evaluator, evaluator.problem.position_of(leap(evaluator, optimum).design))
    )


def varied_best(evaluator: Evaluator, samples: list[Outcome], tried: list[np.ndarray]) -> list[np.ndarray]:
    """The best sample, and then each time the one that is furthest from all earlier starts, favouring better ones."""
    positions = np.array([evaluator.problem.position_of(sample.design) for sample in ranked(samples)])
    starts: list[np.ndarray] = []
    for _ in range(min(_STARTS, len(positions))):
        apart = np.linalg.norm(positions[:, None] - np.array([*tried, *starts]), axis=-1).min(axis=1)
        starts.append(positions[np.argmax(apart * np.linspace(1, 0.3, len(positions)) if starts else apart > 0)])
    return starts


def descend(evaluator: Evaluator, start: np.ndarray, known: list[Outcome]) -> Outcome:
    """Refines the continuous variables, and steps the others, one or two at a time, for as long as that helps."""
    rough = _ROUGH[evaluator.simulation.has_slopes]
    problem, best = evaluator.problem, refine(evaluator, start, known, precision=rough)
    options = np.array(problem.options)
    units = [sign * np.eye(len(options))[place] for place in np.flatnonzero(options > 1) for sign in (1, -1)]
    moves = units + [a + b for a, b in combinations(units, 2) if (a + b).any() and len(units) <= 8]
    seen = {tuple(outcome.design[options > 0]) for outcome in [best, *known]}
    improved = not best.failure and not any(best is optimum for optimum in known)
    while improved:
        improved = False
        for move in moves:
            stride = 1
            while True:
                position = np.clip(problem.position_of(best.design) + stride * move / np.maximum(options, 1), 0, 1)
                if (choice := tuple(problem.design_at(position)[options > 0])) in seen:
                    break
                seen.add(choice)
                if (found := refine(evaluator, position, precision=rough)).rank[:2] >= best.rank[:2]:
                    break
                best, improved, stride = found, True, 2 * stride
    return best
