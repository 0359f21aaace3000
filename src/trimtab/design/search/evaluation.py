"""What every search calls: designs in, outcomes out, with a record of them all."""

import copy
import math
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from trimtab.design.problem.measures import SLICES
from trimtab.design.search.cluster import Question, Workers, local_workers
from trimtab.design.search.journal import Journal
from trimtab.design.simulation.simulation import Simulation
from trimtab.search.budget import Budget

SLACK = 1e-6
"""How far past a limit, as a share of it, still counts as keeping it."""
_DIFFERENCE = 1e-4
Item = TypeVar("Item")
Scenario = tuple[float, ...]
"""A share, from -1 to 1, of each tolerance. The nominal one is empty."""


class SpentError(Exception):
    """The search has used its time or its simulations."""


@dataclass(frozen=True)
class Outcome:
    design: np.ndarray
    costs: np.ndarray = field(default_factory=lambda: np.full(1, math.inf))
    excesses: np.ndarray = field(default_factory=lambda: np.full(1, math.inf))
    failure: str | None = None
    seconds: float = 0.0
    objectives: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """With several objectives, each one's worst value, signed so that lower is better."""

    @property
    def cost(self) -> float:
        """The objective in the worst condition, signed so that lower is better."""
        return float(self.costs.max())

    @property
    def goals(self) -> np.ndarray:
        """Each objective, be there one or several."""
        return self.objectives if len(self.objectives) else np.array([self.cost])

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


@dataclass
class _Tally:
    """What the evaluators of one run share."""

    count: int = 0
    asked: set[str] = field(default_factory=set)
    halted: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)


class Evaluator:
    """Positions lie in the unit box. Any thread may call it.

    Each run of the model counts once: for each condition and scenario, and for slopes. A repeated one is free.
    """

    def __init__(
        self,
        simulation: Simulation,
        budget: Budget,
        cap: float = math.inf,
        workers: Workers | None = None,
        journal: Journal | None = None,
    ) -> None:
        self.problem, self.simulation, self.budget, self.cap = simulation.problem, simulation, budget, cap
        self.workers, self.journal, self._tally = workers or local_workers(), journal or Journal(), _Tally()
        self.conditions = len(self.problem.conditions) or 1
        self.scenarios: Sequence[Scenario] = [()]
        self.share = math.inf
        """The count at which the search stops, if it must leave more than the second simulation needs."""
        self.scaling: tuple[np.ndarray, np.ndarray] | None = None
        """With several objectives, weights and offsets. The cost is the largest of those whose weight is not 0."""
        self._begin(self.problem.start)

    def variant(self, first: np.ndarray | None = None, **changes: Any) -> "Evaluator":
        """With other attributes and a record of its own, which starts with the design `first`, on the same budget."""
        other = copy.copy(self)
        vars(other).update(changes)
        other._begin(self.problem.start if first is None else first)
        return other

    def _begin(self, design: np.ndarray) -> None:
        self.outcomes: list[Outcome] = []
        self.start = self.best = self.each(self.at, [design])[0]
        self.scale = abs(self.start.cost) if 0 < abs(self.start.cost) < math.inf else 1.0

    @property
    def count(self) -> int:
        return self._tally.count

    @property
    def runs(self) -> int:
        """How many one design takes."""
        return self.conditions * len(self.scenarios)

    @property
    def most(self) -> float:
        """The count at which the search stops."""
        return min(self.share, self.cap - self.runs)

    @property
    def designs_left(self) -> int:
        return int(min(self.most - self.count, 1e9) // self.runs)

    @property
    def spare(self) -> float:
        """The runs that checks may use, and still leave enough for the second simulation."""
        return self.cap - self.runs - self.count

    def spend(self, runs: int, most: float | None = None) -> bool:
        """Counts `runs`, unless that would pass `most`, which is by default the cap."""
        with self._tally.lock:
            if affordable := self.count + runs <= (self.cap if most is None else most):
                self._tally.count += runs
        return affordable

    def each(self, work: Callable[[Any], Item], items: Iterable[Any]) -> list[Item]:
        """Ctrl-C inside CVODES would look like a failed simulation, so nothing is simulated on the main thread."""
        with ThreadPoolExecutor(self.workers.count) as threads:
            try:
                return list(threads.map(work, items))
            except KeyboardInterrupt:
                self._tally.halted = True
                raise

    def evaluate(self, positions: np.ndarray) -> list[Outcome]:
        return self.each(self.at, map(self.problem.design_at, positions))

    def at(self, design: np.ndarray) -> Outcome:
        outcome = self._outcome(design, self.scenarios, searching=True)
        with self._tally.lock:
            self.outcomes.append(outcome)
            self.best = best_of([self.best, outcome]) if len(self.outcomes) > 1 else outcome
        state = f", best {self.problem.sign * self.best.cost:.6g}" if self.best.feasible else ", no feasible design yet"
        self.budget.report(f"{self.count:,} simulations{'' if self.scaling or self.problem.measured else state}")
        return outcome

    def aside(self, design: np.ndarray, scenarios: Sequence[Scenario] = ()) -> Outcome:
        """An outcome for a check, which the time limit does not stop. The caller sees to it that it is affordable."""
        return self._outcome(design, scenarios or self.scenarios, searching=False)

    def _outcome(self, design: np.ndarray, scenarios: Sequence[Scenario], searching: bool) -> Outcome:
        found = []
        for errors in scenarios:
            found.append(self._ask((design.tolist(), list(errors), []), searching))
            if isinstance(found[-1], str):
                return Outcome(design, failure=found[-1], seconds=self.budget.elapsed)
        costs, excesses = (np.concatenate(part) for part in zip(*found, strict=True))
        if (count := len(self.problem.objectives)) == 1:
            return Outcome(design, costs, excesses, seconds=self.budget.elapsed)
        objectives = costs.reshape(-1, count, SLICES).max(axis=(0, 2))
        return Outcome(design, self._weighted(costs[None], 1)[0], excesses, None, self.budget.elapsed, objectives)

    def _weighted(self, costs: np.ndarray, offset: float) -> np.ndarray:
        if not self.scaling:
            return costs
        weights, offsets = self.scaling
        pieces = costs.reshape(len(costs), -1, len(weights), SLICES) * weights[:, None] + offset * offsets[:, None]
        return pieces[:, :, weights > 0].reshape(len(costs), -1)

    def slopes(self, position: np.ndarray, outcome: Outcome, free: np.ndarray) -> np.ndarray:
        """(free variables, costs and excesses): slopes by position, from sensitivities or else differences."""
        steps = np.where(position > 0.5, -_DIFFERENCE, _DIFFERENCE)
        if self.simulation.has_slopes:
            directions = (self.problem.design_at(position + steps / 100) - outcome.design) / (steps / 100)
            found = [self._ask((outcome.design.tolist(), list(e), directions.tolist()), True) for e in self.scenarios]
            if not any(isinstance(each, str) for each in found):
                split = len(found[0][0]) - len(outcome.excesses) // len(found)
                costs, excesses = zip(*(np.hsplit(np.array(each), [split]) for each in found), strict=True)
                return np.c_[self._weighted(np.hstack(costs), 0), np.hstack(excesses)][free]
        steps *= 10 if self.problem.duration and not self.problem.measured else 0.1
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

    def _ask(self, question: Question, searching: bool) -> Any:
        tally, key = self._tally, repr((self.simulation.tolerance, question, *["triggers"] * self.simulation.triggers))
        if tally.halted or (searching and self.outcomes and self.budget.spent):
            raise SpentError
        if key not in tally.asked and not self.spend(self.conditions, self.most if searching and self.count else None):
            raise SpentError
        if (found := self.journal.get(key)) is None:
            found = self.workers.ask(self.simulation, question)
            if not tally.halted:  # Ctrl-C also reaches a model's own process, which then looks as if it had crashed
                self.journal.put(key, found)
        tally.asked.add(key)
        return found
