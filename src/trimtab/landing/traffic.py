"""The flights to land, with the rules that they land under, and a schedule for them."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from trimtab.landing.clock import Clock


@dataclass(frozen=True)
class Skipped:
    line: int
    id: str
    reason: str


@dataclass(frozen=True)
class Traffic:
    """Times are on `clock`, and costs are per unit of its time. Arrays have one row a flight unless noted."""

    ids: np.ndarray
    earliest: np.ndarray
    target: np.ndarray
    latest: np.ndarray
    early_cost: np.ndarray
    late_costs: np.ndarray
    """(flights, steps): what each delay step adds to the cost per unit of delay."""
    kind: np.ndarray
    allowed: np.ndarray
    """(flights, runways)"""
    lines: np.ndarray
    tie_rank: np.ndarray
    """Of two flights with one target, the lower counts as the first to come."""
    observed: np.ndarray
    """When each flight really landed, or NaN."""
    separation: np.ndarray
    """(leader's kind, follower's kind), on one runway."""
    runways: list[str]
    runway_gaps: np.ndarray
    """(runways, runways): the least time between landings on two runways. 0 where they are independent."""
    delay_steps: np.ndarray = field(default_factory=lambda: np.zeros(1))
    closures: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))
    """Rows of runway, start and end, by start. Nothing lands strictly between the two."""
    max_shift: int | None = None
    """How many places a flight may move from the order of the targets."""
    kinds: list[str] | None = None
    clock: Clock = field(default_factory=Clock)
    skipped: list[Skipped] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.target)

    @cached_property
    def arrival_order(self) -> np.ndarray:
        return np.lexsort((self.tie_rank, self.target))

    @cached_property
    def time_scale(self) -> float:
        """A span that tolerances on times are shares of: the longest separation, if there is one."""
        return float(max(self.separation.max(), self.runway_gaps.max()) or np.ptp([*self.earliest, *self.target]) or 1)

    def costs(self, times: np.ndarray) -> np.ndarray:
        delay = times - self.target
        late = (self.late_costs * np.maximum(delay[:, None] - self.delay_steps, 0)).sum(axis=1)
        return self.early_cost * np.maximum(-delay, 0) + late

    def only(self, flights: np.ndarray) -> "Traffic":
        per_flight = "ids earliest target latest early_cost late_costs kind allowed lines tie_rank observed"
        return replace(self, **{name: getattr(self, name)[flights] for name in per_flight.split()})

    def hold_back(self, ready: np.ndarray, flight: int, runway: int, time: float) -> None:
        """Update `ready`, the earliest time for each runway and kind, with one more landing."""
        gaps = np.where(self.runway_gaps[runway] > 0, self.runway_gaps[runway], -np.inf)
        np.maximum(ready, time + gaps[:, None], out=ready)
        np.maximum(ready[runway], time + self.separation[self.kind[flight]], out=ready[runway])

    def nothing_landed(self) -> np.ndarray:
        """`ready` before the first landing."""
        return np.full((len(self.runways), len(self.separation)), -np.inf)


@dataclass(frozen=True)
class Schedule:
    runway: np.ndarray
    time: np.ndarray
