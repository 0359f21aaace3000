"""The search methods by name. Each leaves its findings in the evaluator, and may return a training history."""

from collections.abc import Callable

import numpy as np

from trimtab.design.evaluation import Evaluator
from trimtab.search.swarm import particle_swarm

History = list[dict[str, float]]
PARTICLES = 24


def _ddpg(evaluator: Evaluator, simulations: int, rng: np.random.Generator) -> History:
    from trimtab.design.ddpg_search import ddpg_search

    return ddpg_search(evaluator, simulations, rng)


def _pso(evaluator: Evaluator, simulations: int, rng: np.random.Generator) -> History:
    left = simulations - len(evaluator.outcomes)
    positions = rng.random((min(PARTICLES, left), len(evaluator.problem.variables)))
    positions[0] = evaluator.problem.position_of(evaluator.problem.start)
    particle_swarm(evaluator.scores, positions, left // len(positions), rng, evaluator.budget)
    return []


SEARCHES: dict[str, Callable[[Evaluator, int, np.random.Generator], History]] = {"ddpg": _ddpg, "pso": _pso}
