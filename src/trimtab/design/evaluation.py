"""What every search calls: designs in, outcomes out, with a record of them all."""

import math
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from trimtab.design.problem import Problem
from trimtab.design.simulation import Simulation
from trimtab.design.solvers import SimulationError
from trimtab.search.budget import Budget

SLACK = 2e-5
"""How far past a limit, as a share of it, still counts as keeping it."""


@dataclass(frozen=True)
class Outcome:
    design: np.ndarray
    cost: float = math.inf
    """The objective, signed so that lower is better."""
    excess: float = math.inf
    """How far the design is past its worst limit, as a share of that limit."""
    failure: str | None = None

    @staticmethod
    def of(problem: Problem, design: np.ndarray, goals: np.ndarray) -> "Outcome":
        excesses = [
            sign * (value - bound) / (abs(bound) or 1)
            for value, limit in zip(goals[1:], problem.limits.values(), strict=True)
            for sign, bound in limit.sides()
        ]
        return Outcome(design, float(problem.sign * goals[0]), float(max([0, *excesses])))

    @property
    def feasible(self) -> bool:
        return self.excess <= SLACK

    @property
    def rank(self) -> tuple[float, float]:
        """Feasible designs by cost, then the others by excess, then failures."""
        return 0 if self.feasible else self.excess, self.cost


class Evaluator:
    def __init__(self, problem: Problem, simulation: Simulation, budget: Budget) -> None:
        self.problem, self.simulation, self.budget = problem, simulation, budget
        self.outcomes: list[Outcome] = []
        # Ctrl-C inside CVODES would look like a failed simulation, so none runs on the main thread.
        self._threads = ThreadPoolExecutor(os.cpu_count())
        self.start = self.best = self._threads.submit(self._outcome, problem.start).result()
        self.outcomes.append(self.start)
        self.scale = abs(self.start.cost) if 0 < abs(self.start.cost) < math.inf else 1.0

    def evaluate(self, positions: np.ndarray) -> list[Outcome]:
        """The outcome of each row of `positions`, which lie in the unit box."""
        outcomes = list(self._threads.map(self._outcome, map(self.problem.design_at, positions)))
        self.outcomes += outcomes
        self.best = min([self.best, *outcomes], key=lambda outcome: outcome.rank)
        state = f"best {self.problem.sign * self.best.cost:.6g}" if self.best.feasible else "no feasible design yet"
        self.budget.report(f"{len(self.outcomes):,} simulations, {state}")
        return outcomes

    def scores(self, positions: np.ndarray) -> np.ndarray:
        """One number for each position, in the order of `Outcome.rank`."""
        return np.array(
            [math.atan(o.cost / self.scale) if o.feasible else 2 + o.excess for o in self.evaluate(positions)]
        )

    @property
    def failures(self) -> dict[str, int]:
        return dict(Counter(outcome.failure for outcome in self.outcomes if outcome.failure))

    def _outcome(self, design: np.ndarray) -> Outcome:
        try:
            return Outcome.of(self.problem, design, self.simulation.respond(design).goals)
        except SimulationError as error:
            return Outcome(design, failure=str(error))
