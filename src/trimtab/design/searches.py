"""The search methods by name. Each leaves its findings in the evaluator."""

from contextlib import suppress

import numpy as np

from trimtab.design.evaluation import Evaluator, SpentError
from trimtab.design.multistart import multistart
from trimtab.search.cmaes import cma_es
from trimtab.search.swarm import particle_swarm

METHODS = ["auto", "ddpg", "pso", "cmaes"]
_PARTICLES = 24


def search(method: str, evaluator: Evaluator, rng: np.random.Generator) -> list[dict[str, float]]:
    """Returns DDPG's training history."""
    start, simulations = evaluator.problem.position_of(evaluator.problem.start), int(evaluator.most) - 1
    history: list[dict[str, float]] = []
    with suppress(SpentError):
        if method == "auto":
            multistart(evaluator, rng)
        elif method == "cmaes":
            cma_es(evaluator.scores, start, simulations, rng)
        elif method == "pso":
            positions = np.r_[[start], rng.random((min(_PARTICLES, simulations) - 1, len(start)))]
            particle_swarm(evaluator.scores, positions, simulations // len(positions), rng, evaluator.budget)
        else:
            from trimtab.design.ddpg_search import ddpg_search

            ddpg_search(evaluator, simulations, rng, history)
    return history
