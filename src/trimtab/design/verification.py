"""The second simulation of a design, on which every reported figure rests."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from trimtab.design.evaluation import Evaluator, Outcome
from trimtab.design.results import LimitValue
from trimtab.design.simulation import Run, Simulation
from trimtab.design.solvers import SimulationError
from trimtab.files.errors import NoAnswerError

_CANDIDATES = 20
_AGREEMENT = 5e-4


@dataclass(frozen=True)
class Verified:
    outcome: Outcome
    runs: list[Run]

    @staticmethod
    def of(simulation: Simulation, design: np.ndarray) -> "Verified":
        runs = simulation.verify(design)
        costs, excesses = np.concatenate([run.costs for run in runs]), np.concatenate([run.excesses for run in runs])
        return Verified(Outcome(design, costs, excesses), runs)

    @staticmethod
    def if_possible(simulation: Simulation, design: np.ndarray) -> "Verified | None":
        with suppress(SimulationError):
            return Verified.of(simulation, design)
        return None

    def bears_out(self, searched: Outcome, scale: float) -> bool:
        close = abs(self.outcome.cost - searched.cost) <= _AGREEMENT * max(abs(searched.cost), 1e-3 * scale)
        return close and self.outcome.feasible >= searched.feasible

    def fields(self, simulation: Simulation) -> dict[str, Any]:
        """Each figure is that of its own worst condition."""
        problem, limits = simulation.problem, {}
        for place, (text, limit) in enumerate(problem.limits.items(), 1):
            margin, value = min(
                (100 * sign * (bound - run.goals[place]) / (abs(bound) or 1), run.goals[place])
                for run in self.runs
                for sign, bound in limit.sides()
            )
            limits[text] = LimitValue(value=value, min=limit.min, max=limit.max, margin_percent=margin)
        return {
            "status": "feasible" if self.outcome.feasible else "infeasible",
            "design": dict(zip(problem.variables, self.outcome.design.tolist(), strict=True)),
            "objective": problem.sign * self.outcome.cost,
            "limits": limits,
            "conditions": {name: run.goals[0] for name, run in zip(problem.conditions, self.runs, strict=False)},
        }


def best_verified(evaluator: Evaluator) -> Verified:
    """The best design that keeps its limits in the second simulation too or, failing that, the nearest."""
    checked = []
    for outcome in sorted((o for o in evaluator.outcomes if not o.failure), key=lambda o: o.rank)[:_CANDIDATES]:
        if verified := Verified.if_possible(evaluator.simulation, outcome.design):
            checked.append(verified)
            if verified.outcome.feasible or not outcome.feasible:
                break
    if not checked:
        reason = next(iter(evaluator.failures), "none could be verified")
        raise NoAnswerError(
            f"{evaluator.simulation.source.path}: no design could be simulated, because {reason}. "
            "Check the model and the bounds."
        )
    return min(checked, key=lambda verified: verified.outcome.rank)
