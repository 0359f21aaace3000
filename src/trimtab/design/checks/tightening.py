"""A second refinement, for a design whose search was not accurate enough."""

from contextlib import suppress

import numpy as np

from trimtab.design.checks.verification import AGREEMENT, Verified, best_verified, costs_agree
from trimtab.design.search.evaluation import Evaluator, Outcome, SpentError
from trimtab.design.search.refinement import refine
from trimtab.design.simulation.simulation import Simulation, joined
from trimtab.design.simulation.solvers import SimulationError
from trimtab.files.errors import NoAnswerError
from trimtab.search.budget import log

_TIGHTEST = 1e-11
_BACK_OFF = 1e-4
_FEWEST_DESIGNS = 8


def tightened(loose: Evaluator, found: Verified) -> Verified:
    """`found` if it bears the search out or no budget is left, and else the better of it and a tighter refinement."""
    if found.bears_out(loose.best, loose.scale) or loose.designs_left < _FEWEST_DESIGNS or loose.budget.spent:
        return found
    log.info("The second simulation differs from the first, so the best design is refined again, more tightly")
    # On a worker thread, so that Ctrl-C is not taken for a failed simulation.
    ((simulation, error),) = loose.each(lambda design: _tight_enough(loose, design), [loose.best.design])
    tight = loose.variant(loose.best.design, simulation=simulation)
    start = loose.problem.position_of(loose.best.design)
    with suppress(SpentError):
        tight.each(lambda position: refine(tight, position, back_off=max(_BACK_OFF, 2 * error)), [start])
    with suppress(NoAnswerError):
        return min(found, best_verified(tight), key=lambda verified: verified.outcome.rank)
    return found


def _tight_enough(loose: Evaluator, design: np.ndarray) -> tuple[Simulation, float]:
    """The first tighter simulation that its own check bears out, and by how much it understates the worst limit."""
    simulation, panels = loose.simulation, 8 * loose.simulation.panels + 1
    while True:
        simulation = Simulation(simulation.source, simulation.tolerance / 100, panels, simulation.triggers)
        loose.spend(2 * loose.runs)
        try:
            searched, checked = (
                Outcome(design, *joined([run for errors in loose.scenarios for run in runs(design, errors)]))
                for runs in (simulation.respond, simulation.verify)
            )
        except SimulationError:
            return simulation, 0.0
        error = checked.nearest_limit - searched.nearest_limit
        agreed = costs_agree(checked, searched, loose.scale) and abs(error) <= AGREEMENT
        if agreed or simulation.tolerance < 10 * _TIGHTEST:
            return simulation, error
