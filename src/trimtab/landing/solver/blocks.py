"""A run of flights that is solved apart from the rest, and one step of work on it.

Leaving out the other flights only makes a block easier, so the blocks' bounds add up to a bound on the whole.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from trimtab.landing.solver import exact, pricing
from trimtab.landing.solver.arrays import Arrays, arrays_of
from trimtab.landing.solver.beam import OVERRUN, beam_search
from trimtab.landing.traffic import Schedule, Traffic

TOLERANCE = 1e-5
"""Costs that differ by less than this are equal."""
_BEAM_LABELS = 4_000_000
_TIMED_LABELS = 30_000_000
"""These two cap a search's width times its flights, and so its memory."""
_IDLE_STEPS = 4
_PIECE = 10


def penalised_cost(traffic: Traffic, time: np.ndarray) -> float:
    rate = max(traffic.late_costs.sum(axis=1).max(), traffic.early_cost.max(), 1e-9)
    return float(traffic.costs(time).sum() + OVERRUN * rate * overruns(traffic, time).sum())


def overruns(traffic: Traffic, time: np.ndarray) -> np.ndarray:
    return np.where(time > traffic.latest + 1e-7, time - traffic.latest, 0)


def beam(arrays: Arrays, width: int, choices: int, haste: float, stop: np.ndarray) -> tuple[Schedule | None, bool]:
    runway, time, narrow = beam_search(arrays, width, choices, haste, stop)
    return Schedule(runway, np.round(time, 7)) if len(time) else None, narrow


@dataclass(frozen=True)
class Step:
    schedule: Schedule | None = None
    bound: float = 0.0
    exhausted: bool = False
    """Whether more of the same search would find nothing more."""


@dataclass
class Block:
    flights: slice
    traffic: Traffic
    schedule: Schedule
    """The best known for these flights alone."""
    chain: bool
    bound: float = 0.0
    steps: int = 0
    idle_steps: int = 0
    exhausted: bool = False
    proofs: int = 0
    running: int = 0
    merged: bool = False
    cost: float = field(init=False)
    _arrays: Arrays | None = None
    _pricing: pricing.Pricing | None = None

    def __post_init__(self) -> None:
        t = self.traffic
        self.traffic = replace(
            t, closures=t.closures[(t.closures[:, 1] < t.latest.max()) & (t.closures[:, 2] > t.earliest.min())]
        )
        self.cost = penalised_cost(t, self.schedule.time)

    @property
    def feasible(self) -> bool:
        return not overruns(self.traffic, self.schedule.time).any()

    @property
    def proved(self) -> bool:
        return self.bound >= self.cost - 2 * TOLERANCE

    @property
    def timed(self) -> bool:
        """Whether the time-indexed search applies, which both finds and proves."""
        if self._arrays is None:
            self._arrays = arrays_of(self._tightened(), self.chain)
            if self.feasible and pricing.suits(self._arrays):
                self._pricing = pricing.Pricing(self._arrays, self.traffic.costs(self.schedule.time))
        return self._pricing is not None

    def _tightened(self) -> Traffic:
        """No flight of a better schedule can cost more than the whole of the known one."""
        t = self.traffic
        if not self.feasible:
            return t
        early, late = (np.ceil(self.cost / np.maximum(rate, 1e-12)) for rate in (t.early_cost, t.late_costs[:, 0]))
        return replace(
            t,
            earliest=np.clip(t.target - early, t.earliest, t.latest),
            latest=np.clip(t.target + late, t.earliest, t.latest),
        )

    def search(self, level: int, stop: np.ndarray) -> Step:
        assert self._arrays
        count = len(self.traffic)
        if self._pricing:
            self._pricing.improve(self.cost, 40 + 30 * level, stop)
            width, widest = 16 * 4 ** min(level, 10), _TIMED_LABELS // (20 * count)
            times, bound = self._pricing.search(self.cost - TOLERANCE, min(width, widest), stop)
            return Step(Schedule(self.schedule.runway, times) if len(times) else None, bound, width > 16 * widest)
        width, widest = 32 * 2 ** min(level, 20), min(_BEAM_LABELS // count, 200_000 // len(self.traffic.runways) ** 2)
        schedule, narrow = beam(self._arrays, min(width, widest), 8 + level, (0.9, 1.0, 0.75)[level % 3], stop)
        return Step(schedule, exhausted=not narrow or width > widest)

    def prove(self, level: int, seconds: float, stop: np.ndarray) -> Step:
        """Solves the block whole if it is small. A larger one is first bounded in pieces, which grow each time."""
        traffic, count, size = self._tightened(), len(self.traffic), round(_PIECE * 1.5**level)
        if count <= min(2 * size, exact.MOST_FLIGHTS):
            found = exact.solve_exactly(traffic, seconds, self.cost - TOLERANCE)
            return Step(found.schedule, found.bound)
        bound, pieces = 0.0, np.array_split(np.arange(count), -(-count // min(size, exact.MOST_FLIGHTS)))
        for piece in pieces:
            if not stop[0] and (known := traffic.costs(self.schedule.time)[piece].sum()):
                bound += exact.solve_exactly(traffic.only(piece), seconds / len(pieces), known).bound
        return Step(bound=bound)

    def note(self, step: Step) -> bool:
        """Takes in a step's findings. Returns whether the schedule got better."""
        cost = penalised_cost(self.traffic, step.schedule.time) if step.schedule else np.inf
        better = cost < self.cost - TOLERANCE
        if better and step.schedule:
            was_feasible, self.schedule, self.cost = self.feasible, step.schedule, cost
            self._arrays = self._arrays if was_feasible or self.running else None
        self.bound, self.idle_steps = max(self.bound, step.bound), 0 if better else self.idle_steps + 1
        settled = (
            not self._pricing
            and self.feasible
            and self.idle_steps >= _IDLE_STEPS
            and 2**self.steps > 4 * len(self.traffic)
        )
        self.exhausted |= step.exhausted or settled
        return better
