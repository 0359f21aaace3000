"""The second simulation of a design, on which every reported figure rests."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from trimtab.design.problem.definition import Problem
from trimtab.design.results import LimitValue
from trimtab.design.search.evaluation import Evaluator, Outcome, Scenario, ranked
from trimtab.design.simulation.simulation import Run, Simulation, joined
from trimtab.design.simulation.solvers import SimulationError
from trimtab.files.errors import NoAnswerError

AGREEMENT = 5e-4
_AS_GOOD_AS_ZERO = 4e-5


def costs_agree(checked: Outcome, searched: Outcome, scale: float) -> bool:
    if max(abs(checked.cost), abs(searched.cost)) < _AS_GOOD_AS_ZERO * scale:
        return True
    return abs(checked.cost - searched.cost) <= AGREEMENT * max(abs(searched.cost), 1e-3 * scale)


@dataclass(frozen=True)
class Verified:
    outcome: Outcome
    runs: list[Run]

    @staticmethod
    def of(simulation: Simulation, design: np.ndarray, scenarios: Sequence[Scenario] = ((),)) -> "Verified":
        runs = [run for errors in scenarios for run in simulation.verify(design, errors)]
        return Verified(Outcome(design, *joined(runs)), runs)

    @staticmethod
    def if_possible(evaluator: Evaluator, design: np.ndarray) -> "Verified | None":
        """None if it fails, or the cap on simulations leaves no room."""
        with suppress(SimulationError):
            if evaluator.spend(evaluator.runs):
                return Verified.of(evaluator.simulation, design, evaluator.scenarios)
        return None

    def objectives(self, problem: Problem) -> list[float]:
        signed = problem.sign * np.array([run.goals[: len(problem.objectives)] for run in self.runs])
        return (problem.sign * signed.max(axis=0)).tolist()

    @property
    def worst_run(self) -> Run:
        return max(self.runs, key=lambda run: run.costs.max())

    def response(self, simulation: Simulation) -> dict[str, list[float]]:
        """The signal inside each measure over time, in the objective's worst run."""
        run, timed = self.worst_run, [r for r in simulation.equations.reductions if r.loop is None]
        if not simulation.problem.duration:
            return {}
        signals = {"t": run.grid.times[run.grid.places]} | {
            f"{r.kind} in {r.text}": run.probes[r.probes[0]] for r in timed
        }
        return {name: [*values[:, :4].ravel().tolist(), float(values[-1, -1])] for name, values in signals.items()}

    def bears_out(self, searched: Outcome, scale: float) -> bool:
        # A limit that held the search back may have room to spare in fact.
        error = abs(self.outcome.nearest_limit - searched.nearest_limit)
        limits_agree = error <= AGREEMENT * max(1, 10 * abs(searched.nearest_limit))
        return (
            costs_agree(self.outcome, searched, scale) and limits_agree and self.outcome.feasible >= searched.feasible
        )

    def fields(self, simulation: Simulation) -> dict[str, Any]:
        """Each figure is that of its own worst condition and scenario."""
        problem, limits, sides = simulation.problem, {}, count()
        for place, (text, limit) in enumerate(problem.limits.items(), len(problem.objectives)):
            margin, value = min(
                (100 * sign * (bound - run.goals[place]) / run.shares_of[side], run.goals[place])
                for (sign, bound), side in zip(limit.sides(), sides, strict=False)
                for run in self.runs
            )
            limits[text] = LimitValue(value=value, min=limit.min, max=limit.max, margin_percent=margin)
        return {
            "status": "feasible" if self.outcome.feasible else "infeasible",
            "design": dict(zip(problem.variables, self.outcome.design.tolist(), strict=True)),
            "objective": self.objectives(problem)[0],
            "limits": limits,
            "conditions": {
                name: problem.sign
                * max(problem.sign * run.goals[0] for run in self.runs[place :: len(problem.conditions)])
                for place, name in enumerate(problem.conditions)
            },
        }


def _candidates(outcomes: list[Outcome]) -> Iterator[Outcome]:
    """The best first, in ever longer strides, since a search that converges on a limit leaves hundreds on its edge."""
    order, place = ranked(outcomes), 0
    while place < len(order):
        yield order[place]
        place += 1 + place // 4


def best_verified(evaluator: Evaluator) -> Verified:
    """The best design that keeps its limits in the second simulation too or, failing that, the nearest."""
    checked = []
    for outcome in _candidates(evaluator.outcomes):
        if verified := Verified.if_possible(evaluator, outcome.design):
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
