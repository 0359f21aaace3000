"""What every search calls: designs in, outcomes out, with a record of them all."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from trimtab.design.search.cluster import Question, Workers, local_workers
from trimtab.design.search.journal import Journal
from trimtab.design.simulation.simulation import Simulation
from trimtab.search.budget import Budget

SLACK = 1e-6
"""How far past a limit, as a share of it, still counts as keeping it."""
_DIFFERENCE = 1e-4
Item = TypeVar("Item")


class SpentError(Exception):
    """The search has used its time or its simulations."""


@dataclass(frozen=True)
class Outcome:
    design: np.ndarray
    costs: np.ndarray = field(default_factory=lambda: np.full(1, math.inf))
    excesses: np.ndarray = field(default_factory=lambda: np.full(1, math.inf))
    failure: str | None = None
    seconds: float = 0.0

    @property
    def cost(self) -> float:
        """The objective in the worst condition, signed so that lower is better."""
        return float(self.costs.max())

    @property
    def excess(self) -> float:
        """How far the design is past its worst limit, as a share of that limit."""
        return float(self.excesses.max(initial=0))

    @property
    def nearest_limit(self) -> float:
        """Like `excess`, but negative, down to -1, while every limit has room."""
        return float(self.excesses.max(initial=-1))

    @property
    def feasible(self) -> bool:
        return self.excess <= SLACK

    @property
    def rank(self) -> tuple[float, float, list[float]]:
        """Feasible designs by cost, then the others by excess, then failures. Ties do not depend on timing."""
        return 0 if self.feasible else self.excess, self.cost, self.design.tolist()


def best_of(outcomes: Iterable[Outcome]) -> Outcome:
    return min(outcomes, key=lambda outcome: outcome.rank)


def ranked(outcomes: Iterable[Outcome]) -> list[Outcome]:
    """Those that could be simulated, best first."""
    return sorted((outcome for outcome in outcomes if not outcome.failure), key=lambda outcome: outcome.rank)


class Evaluator:
    """Positions lie in the unit box. Any thread may call it."""

    def __init__(
        self,
        simulation: Simulation,
        budget: Budget,
        most: float = math.inf,
        workers: Workers | None = None,
        journal: Journal | None = None,
    ) -> None:
        self.problem, self.simulation, self.budget, self.most = simulation.problem, simulation, budget, most
        self.outcomes: list[Outcome] = []
        self.count = 0
        """The simulations so far, with those for slopes."""
        self.workers, self.journal = workers or local_workers(), journal or Journal()
        self._lock, self._halted = threading.Lock(), False
        self.start = self.best = self.each(self.at, [self.problem.start])[0]
        self.scale = abs(self.start.cost) if 0 < abs(self.start.cost) < math.inf else 1.0

    def each(self, work: Callable[[Any], Item], items: Iterable[Any]) -> list[Item]:
        """Ctrl-C inside CVODES would look like a failed simulation, so nothing is simulated on the main thread."""
        with ThreadPoolExecutor(self.workers.count) as threads:
            try:
                return list(threads.map(work, items))
            except KeyboardInterrupt:
                self._halted = True
                raise

    def evaluate(self, positions: np.ndarray) -> list[Outcome]:
        return self.each(self.at, map(self.problem.design_at, positions))

    def at(self, design: np.ndarray) -> Outcome:
        self._charge()
        outcome = self.aside(design)
        with self._lock:
            self.outcomes.append(outcome)
            self.best = best_of([self.best, outcome]) if len(self.outcomes) > 1 else outcome
        state = f"best {self.problem.sign * self.best.cost:.6g}" if self.best.feasible else "no feasible design yet"
        self.budget.report(f"{self.count:,} simulations, {state}")
        return outcome

    def aside(self, design: np.ndarray, errors: Iterable[float] = ()) -> Outcome:
        """An outcome that is no part of the search."""
        found = self._ask((design.tolist(), list(errors), []))
        if isinstance(found, str):
            return Outcome(design, failure=found, seconds=self.budget.elapsed)
        return Outcome(design, np.array(found[0]), np.array(found[1]), seconds=self.budget.elapsed)

    def slopes(self, position: np.ndarray, outcome: Outcome, free: np.ndarray) -> np.ndarray:
        """(free variables, costs and excesses): slopes by position, from sensitivities or else differences."""
        steps = np.where(position > 0.5, -_DIFFERENCE, _DIFFERENCE)
        if self.simulation.has_slopes:
            self._charge()
            directions = (self.problem.design_at(position + steps / 100) - outcome.design) / (steps / 100)
            if not isinstance(found := self._ask((outcome.design.tolist(), [], directions.tolist())), str):
                return np.array(found)[free]
        steps *= 10
        return np.array(
            [
                np.r_[near.costs - outcome.costs, near.excesses - outcome.excesses] / step
                if not near.failure
                else np.zeros(len(outcome.costs) + len(outcome.excesses))
                for near, step in zip(self.evaluate((position + np.diag(steps))[free]), steps[free], strict=True)
            ]
        )

    def scores(self, positions: np.ndarray) -> np.ndarray:
        """One number for each position, in the order of `Outcome.rank`."""
        return np.array(
            [math.atan(o.cost / self.scale) if o.feasible else 2 + o.excess for o in self.evaluate(positions)]
        )

    @property
    def failures(self) -> dict[str, int]:
        return dict(Counter(outcome.failure for outcome in self.outcomes if outcome.failure))

    def _charge(self) -> None:
        with self._lock:
            if self.count and (self.count >= self.most or self.budget.spent):
                raise SpentError
            self.count += 1

    def _ask(self, question: Question) -> Any:
        if self._halted:
            raise SpentError
        key = repr((self.simulation.tolerance, question, *["triggers"] * self.simulation.triggers))
        if (found := self.journal.get(key)) is None:
            found = self.workers.ask(self.simulation, question)
            if not self._halted:  # Ctrl-C also reaches a model's own process, which then looks as if it had crashed
                self.journal.put(key, found)
        return found
