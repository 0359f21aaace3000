"""The search methods by name. Each leaves its findings in the evaluator."""

from contextlib import suppress
from math import isclose

import numpy as np

from trimtab.design.search.cluster import answer
from trimtab.design.search.evaluation import Evaluator, Outcome, SpentError, ranked
from trimtab.design.search.multistart import multistart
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
    if evaluator.count < evaluator.most and not evaluator.budget.spent and (careful := _with_triggers(evaluator)):
        history = _search(method, evaluator := careful, rng)
    return evaluator, history


def _with_triggers(quick: Evaluator) -> Evaluator | None:
    """A new evaluator, if the `quick` one's solver steps over something at its start, its best design or its worst."""
    simulation, order = quick.simulation, ranked(quick.outcomes)
    if simulation.triggers or not simulation.has_triggers or not order:
        return None
    stopping = Simulation(simulation.source, simulation.tolerance, simulation.panels, triggers=True)
    least_cost = 0 if quick.start.failure else 1e-3 * abs(quick.start.cost)

    def missed(outcome: Outcome) -> bool:
        found = answer(stopping, (outcome.design.tolist(), [], []))
        if outcome.failure or isinstance(found, str):
            return False
        careful = Outcome(outcome.design, np.array(found[0]), np.array(found[1]))
        return not (
            isclose(careful.cost, outcome.cost, rel_tol=_MISSED, abs_tol=_MISSED * least_cost)
            and isclose(careful.nearest_limit, outcome.nearest_limit, rel_tol=_MISSED, abs_tol=_MISSED)
        )

    if not any(quick.each(missed, {id(each): each for each in (quick.start, order[0], order[-1])}.values())):
        return None
    log.info("The solver stepped over a short event that a state sets off, so the search now stops at each")
    careful = Evaluator(stopping, quick.budget, quick.most, quick.workers, quick.journal)
    careful.count += quick.count
    return careful


def _search(method: str, evaluator: Evaluator, rng: np.random.Generator) -> list[dict[str, float]]:
    start, simulations = evaluator.problem.position_of(evaluator.problem.start), int(evaluator.most) - evaluator.count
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
            from trimtab.design.search.ddpg import ddpg_search

            ddpg_search(evaluator, simulations, rng, history)
    return history
