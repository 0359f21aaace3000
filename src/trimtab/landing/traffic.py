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
    departs: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    """This and the next two may be left empty, for arrivals with no route or airline."""
    route: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    """-1 for none. Over all runways, arrivals on one keep their order, and departures are `same_route` apart."""
    airline: np.ndarray = field(default_factory=lambda: np.zeros(0, object))
    same_route: float = 0.0
    spacings: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))
    """Rows of the last second before the start, the start, the end and the gap, in order and not overlapping.

    An arrival from the start to before the end is at least the gap after the arrival before it on its runway.
    """

    def __post_init__(self) -> None:
        for name, nothing in [("departs", False), ("route", -1), ("airline", "")]:
            if not len(given := getattr(self, name)):
                object.__setattr__(self, name, np.full(len(self), nothing, given.dtype))

    def __len__(self) -> int:
        return len(self.target)

    @cached_property
    def arrival_order(self) -> np.ndarray:
        return np.lexsort((self.tie_rank, self.target))

    @cached_property
    def time_scale(self) -> float:
        """A span that tolerances on times are shares of: the longest separation, if there is one."""
        return float(max(self.separation.max(), self.runway_gaps.max()) or np.ptp([*self.earliest, *self.target]) or 1)

    @cached_property
    def reach(self) -> float:
        """The longest gap that any rule asks for."""
        return float(max(self.separation.max(), self.runway_gaps.max(), self.same_route, *self.spacings[:, 3]))

    def must_lead(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Whether they are arrivals on one route, and `first` has the earlier target."""
        shared = (self.route[first] == self.route[second]) & (self.route[first] >= 0)
        return shared & ~self.departs[first] & (self.target[first] < self.target[second])

    def spacing_at(self, times: np.ndarray) -> np.ndarray:
        """The gap that an arrival needs at each of `times`, or 0."""
        before, _, end, gap = self.spacings.T
        return (gap * ((times[..., None] > before + 1e-7) & (times[..., None] < end - 1e-7))).max(axis=-1, initial=0)

    def gaps(self, first: np.ndarray, second: np.ndarray, schedule: "Schedule") -> np.ndarray:
        """The least time from each `first` to each `second`, on their runways, if `second` follows at its own time."""
        leading, following = schedule.runway[first], schedule.runway[second]
        spacing = self.spacing_at(schedule.time[second]) * ~(self.departs[first] | self.departs[second])
        own = np.maximum(self.separation[self.kind[first], self.kind[second]], spacing)
        routed = (self.route[first] == self.route[second]) & (self.route[first] >= 0) & self.departs[first]
        return np.maximum(
            np.where(leading == following, own, self.runway_gaps[leading, following]), self.same_route * routed
        )

    def costs(self, times: np.ndarray) -> np.ndarray:
        delay = times - self.target
        late = (self.late_costs * np.maximum(delay[:, None] - self.delay_steps, 0)).sum(axis=1)
        return self.early_cost * np.maximum(-delay, 0) + late

    def only(self, flights: np.ndarray) -> "Traffic":
        per_flight = "ids earliest target latest early_cost late_costs kind allowed lines tie_rank observed"
        per_flight += " departs route airline"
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
