"""A run of flights that is solved apart from the rest, and one step of work on it.

Leaving out the other flights only makes a block easier, so the blocks' bounds add up to a bound on the whole.
"""

import threading
from dataclasses import dataclass, field, replace

import numpy as np

from trimtab.landing.solver import exact, pricing
from trimtab.landing.solver.arrays import UNGUIDED, Arrays, Guide, arrays_of
from trimtab.landing.solver.beam import OVERRUN, beam_search
from trimtab.landing.solver.pairs import improve_pairs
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


def beam(
    arrays: Arrays, width: int, choices: int, haste: float, stop: np.ndarray, guide: Guide = UNGUIDED
) -> tuple[Schedule | None, bool]:
    runway, time, narrow = beam_search(arrays, width, choices, haste, guide, stop)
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
    timed: bool = False
    """Whether the time-indexed search applies, which both finds and proves."""
    _arrays: Arrays | None = None
    _gridded: bool = False
    _prepared_feasible: bool = False
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _pricing: pricing.Pricing | None = None

    def __post_init__(self) -> None:
        t = self.traffic
        self.traffic = replace(
            t,
            closures=t.closures[(t.closures[:, 1] < t.latest.max()) & (t.closures[:, 2] > t.earliest.min())],
            spacings=t.spacings[(t.spacings[:, 0] < t.latest.max()) & (t.spacings[:, 2] > t.earliest.min())],
        )
        self.cost = penalised_cost(t, self.schedule.time)

    @property
    def feasible(self) -> bool:
        return not overruns(self.traffic, self.schedule.time).any()

    @property
    def proved(self) -> bool:
        return self.bound >= self.cost - 2 * TOLERANCE

    @property
    def outdated(self) -> bool:
        """Whether it has become feasible since it was prepared, so that it can now be bounded."""
        return self._arrays is not None and not self._prepared_feasible and self.feasible

    def prepare(self) -> None:
        """Call this before `search`, on the thread that calls `note`."""
        if self._arrays is None:
            self._arrays = arrays_of(self._tightened(), self.chain)
            self._prepared_feasible = self.feasible
            self._gridded = self.feasible and pricing.suits(self._arrays)
            self.timed = self._gridded and len(self.traffic.runways) == 1 and pricing.sees_every_rule(self._arrays)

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
        arrays, count, runways = self._arrays, len(self.traffic), len(self.traffic.runways)
        if self.timed:
            width, widest = 16 * 4 ** min(level, 10), _TIMED_LABELS // (20 * count)
            priced = self._priced(arrays, 40 + 30 * level, stop)
            times, bound = priced.search(self.cost - TOLERANCE, min(width, widest), stop)
            return Step(Schedule(self.schedule.runway, times) if len(times) else None, bound, width > 16 * widest)
        plain, guide, bound = pricing.sees_every_rule(arrays), UNGUIDED, 0.0
        # Where the grid is blind to a rule, its guidance may mislead, and so takes turns with none.
        if self._gridded and level and (plain or level % 2):
            with self._lock:
                priced = self._priced(arrays, 100, stop)
                guide, bound = priced.guide(), priced.bound
        in_pairs = plain and runways > 2 and guide is not UNGUIDED
        width = round(32 * 2 ** (min(level, 40) / (2 if in_pairs else 1)))
        widest = min(_BEAM_LABELS // count, 200_000 // runways**2)
        schedule, narrow = beam(arrays, min(width, widest), 8 + level, (0.9, 1.0, 0.75)[level % 3], stop, guide)
        if in_pairs and narrow and schedule and not overruns(self.traffic, schedule.time).any():
            schedule = improve_pairs(self._tightened(), schedule, guide.prices, 48 + 16 * level, stop)
        return Step(schedule, bound, exhausted=not narrow or width > widest)

    def _priced(self, arrays: Arrays, rounds: int, stop: np.ndarray) -> pricing.Pricing:
        if self._pricing is None:
            costs = self.traffic.costs(self.schedule.time)
            self._pricing = pricing.Pricing(arrays, costs + costs.mean())
        self._pricing.improve(self.cost, rounds, stop)
        return self._pricing

    def prove(self, level: int, seconds: float, stop: np.ndarray) -> Step:
        """Solves the block whole if it is small. A larger one is first bounded in pieces, which grow each time."""
        traffic, count, size = self._tightened(), len(self.traffic), round(_PIECE * 1.5**level)
        if not self.feasible:  # the beam does not try every way to keep a window
            return Step(exact.solve_exactly(traffic, seconds).schedule)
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
            self.schedule, self.cost = step.schedule, cost
        self.bound, self.idle_steps = max(self.bound, step.bound), 0 if better else self.idle_steps + 1
        settled = (
            not self.timed
            and self.feasible
            and self.idle_steps >= _IDLE_STEPS
            and 2**self.steps > 4 * len(self.traffic)
        )
        self.exhausted |= step.exhausted or settled
        if self.outdated and not self.running:
            self._arrays, self.steps, self.idle_steps, self.exhausted = None, 0, 0, False
        if (self.proved or self.exhausted) and not self.running:
            self._pricing = None  # its grid is most of the memory that a long schedule takes
        return better
