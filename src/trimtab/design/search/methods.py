"""The search methods by name. Each leaves its findings in the evaluator."""

from contextlib import suppress
from math import isclose

import numpy as np

from trimtab.design.search.evaluation import Evaluator, Outcome, SpentError, ranked
from trimtab.design.search.model_based import is_expensive, model_based_search
from trimtab.design.search.multistart import multistart
from trimtab.design.search.refinement import sharpen
from trimtab.design.simulation.simulation import Simulation
from trimtab.search.budget import log
from trimtab.search.cmaes import cma_es
from trimtab.search.swarm import particle_swarm

METHODS = ["auto", "ddpg", "pso", "cmaes"]
_PARTICLES = 24
_MISSED = 0.005
"""A larger difference between two simulations than their errors explain."""


def search(method: str, evaluator: Evaluator, rng: np.random.Generator) -> tuple[Evaluator, list[dict[str, float]]]:
    """The evaluator that holds the findings, and DDPG's training history.

    Stopping at the events that states set off is slow, so it is done only once it is seen to matter: for the start or,
    while there are simulations left, for the designs that were found.
    """
    careful = _with_triggers(evaluator) if method != "auto" else None
    history = _search(method, evaluator := careful or evaluator, rng)
    if evaluator.designs_left > 0 and not evaluator.budget.spent and (careful := _with_triggers(evaluator)):
        history = _search(method, evaluator := careful, rng)
    return evaluator, history


def _with_triggers(quick: Evaluator) -> Evaluator | None:
    """A new evaluator, if the `quick` one's solver steps over something at its start, its best design or its worst."""
    simulation, order = quick.simulation, ranked(quick.outcomes)
    if simulation.triggers or not simulation.has_triggers or not order or quick.designs_left < 5:
        return None
    stopping = quick.variant(simulation=Simulation(simulation.source, simulation.tolerance, simulation.panels, True))
    least_cost = 0 if quick.start.failure else 1e-3 * abs(quick.start.cost)

    def missed(outcome: Outcome) -> bool:
        careful = stopping.aside(outcome.design)
        return not (outcome.failure or careful.failure) and not (
            isclose(careful.cost, outcome.cost, rel_tol=_MISSED, abs_tol=_MISSED * least_cost)
            and isclose(careful.nearest_limit, outcome.nearest_limit, rel_tol=_MISSED, abs_tol=_MISSED)
        )

    if not any(quick.each(missed, {id(each): each for each in (quick.start, order[0], order[-1])}.values())):
        return None
    log.info("The solver stepped over a short event that a state sets off, so the search now stops at each")
    return stopping


def _search(method: str, evaluator: Evaluator, rng: np.random.Generator) -> list[dict[str, float]]:
    start, simulations = evaluator.problem.position_of(evaluator.problem.start), evaluator.designs_left
    history: list[dict[str, float]] = []
    with suppress(SpentError):
        if simulations < 1:
            pass
        elif method == "auto" and is_expensive(evaluator):
            model_based_search(evaluator, rng)
        elif method == "auto":
            multistart(evaluator, rng)
            sharpen(evaluator)
        elif method == "cmaes":
            cma_es(evaluator.scores, start, simulations, rng)
        elif method == "pso":
            positions = np.r_[[start], rng.random((min(_PARTICLES, simulations) - 1, len(start)))]
            particle_swarm(evaluator.scores, positions, simulations // len(positions), rng, evaluator.budget)
        else:
            from trimtab.design.search.ddpg import ddpg_search

            ddpg_search(evaluator, simulations, rng, history)
    return history
