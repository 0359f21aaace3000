"""What the landing commands return."""

from typing import Literal

import polars as pl
from pydantic import BaseModel, Field, computed_field

from trimtab.landing.burden import Burden
from trimtab.landing.rows import NOTE
from trimtab.landing.schedules import Landing
from trimtab.landing.traffic import Skipped
from trimtab.report.result import Result, indented


def money(cost: float | None) -> str:
    return "n/a" if cost is None else f"{cost:.3g}" if 0 < cost < 1 else f"{cost:,.2f}"


class _Scheduled(Result):
    skipped: list[Skipped]
    schedule: list[Landing] = Field(exclude=True, repr=False)
    """Written to `schedule.csv`, not to `result.json`."""

    def frame(self) -> pl.DataFrame:
        """The schedule, with the columns of `schedule.csv`."""
        return pl.DataFrame(
            {name: [getattr(row, name) for row in self.schedule] for name in Landing.model_fields}, strict=False
        )

    def _left_out(self) -> str:
        count = sum(row.reason != NOTE for row in self.skipped)
        return (
            f"{count:,} {'flight is' if count == 1 else 'flights are'} skipped, and not in this schedule. "
            if count
            else ""
        )


class Observed(BaseModel):
    """The real landing times, costed as a schedule would be, beside the schedule for the same flights."""

    flights: int
    cost: float
    scheduled_cost: float
    mean_delay: float
    scheduled_mean_delay: float


class Solved(_Scheduled):
    """A schedule beside FCFS's, and what is proved about it."""

    status: Literal["optimal", "feasible", "infeasible", "unknown"]
    """`optimal` and `infeasible` are proved. `unknown` means that no schedule was found."""
    method: str
    cost: float | None
    fcfs_cost: float
    fcfs_keeps_rules: bool
    lower_bound: float | None = None
    fcfs_order_cost: float | None = None
    """The cost of FCFS's order at its best times. The saving down to here is timing's, and the rest is order's."""
    observed: Observed | None = None
    conflict: list[str] = []
    """If no schedule exists, flights that cannot all land."""
    solve_seconds: float
    flights: int
    runways: list[str]
    faults: list[str] = []
    """The first rules that the requested method's schedule broke. FCFS takes its place if FCFS keeps them."""
    delay_by: dict[str, dict[str, Burden]] = {}
    movements_an_hour: int | None = None
    """The most in any 60 minutes."""

    @property
    def succeeded(self) -> bool:
        return self.cost is not None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def gap_percent(self) -> float | None:
        """How much cheaper the best schedule could be, at most."""
        if self.cost is None or self.lower_bound is None:
            return None
        return 100 * (1 - self.lower_bound / self.cost) if self.cost else 0.0

    def headline(self) -> str:
        if self.conflict:
            return f"No schedule exists. These flights cannot all land in their windows: {', '.join(self.conflict)}."
        if self.cost is None:
            return "No schedule that keeps every rule was found. One may still exist: allow more time."
        change = f" ({self.cost / self.fcfs_cost - 1:+.1%})" if self.fcfs_cost else ""
        landed = "1 flight lands" if self.flights == 1 else f"{self.flights:,} flights land"
        proof = " No schedule costs less." if self.status == "optimal" else ""
        if self.lower_bound and not proof:
            proof = f" None costs less than {money(self.lower_bound)}, a gap of {self.gap_percent:.2f}%."
        cost = f"at a cost of {money(self.cost)}"
        return f"{self._left_out()}{landed} {cost}, against {money(self.fcfs_cost)} for FCFS{change}.{proof}"

    def faults_heading(self) -> str:
        return f"The requested method's schedule broke these rules{', so this is FCFS' if self.succeeded else ''}:"

    def summary(self) -> str:
        lines = [self.headline(), f"{self.method}: {self.status} in {self.solve_seconds:.2f} s"]
        if self.faults:
            lines += [self.faults_heading(), *indented(self.faults)]
        if self.skipped:
            lines += [
                f"Skipped {len(self.skipped):,}:",
                *indented([f"line {s.line}: {s.reason}" for s in self.skipped]),
            ]
        return "\n".join(lines)


class Replayed(_Scheduled):
    """A day that was planned as it unfolded, beside FCFS under the same events."""

    cost: float
    """Against each flight's last estimate."""
    fcfs_cost: float
    time_changes: int
    """How often a flight that had a time was given another."""
    fcfs_time_changes: int
    flights: int
    diversions: int
    go_arounds: int
    outside_window: list[str]
    """Flights that land outside their last window, because there was no room, or they had landed."""
    moved_frozen: list[str]
    """Frozen flights that could no longer make their slots."""
    solve_seconds: float

    def headline(self) -> str:
        return (
            f"{self._left_out()}{self.flights:,} flights land at a cost of {money(self.cost)} "
            f"with {self.time_changes:,} changes of time, "
            f"against {money(self.fcfs_cost)} with {self.fcfs_time_changes:,} for FCFS."
        )

    def summary(self) -> str:
        counts = f"Diversions: {self.diversions}. Go-arounds: {self.go_arounds}. Rows skipped: {len(self.skipped):,}."
        moved = [f"Moved though frozen: {', '.join(self.moved_frozen[:20])}."] if self.moved_frozen else []
        outside = [f"Outside their last window: {', '.join(self.outside_window[:20])}."] * bool(self.outside_window)
        return "\n".join([self.headline(), counts, *outside, *moved])


class Checked(Result):
    """Whether a schedule keeps every rule, and which it breaks."""

    valid: bool
    cost: float | None
    """None unless every flight lands exactly once."""
    faults: list[str]
    skipped: list[Skipped]

    @property
    def succeeded(self) -> bool:
        return self.valid

    def summary(self) -> str:
        skipped = f" Rows skipped in the flights: {len(self.skipped):,}." if self.skipped else ""
        if self.valid:
            return f"The schedule keeps every rule, at a cost of {money(self.cost)}.{skipped}"
        return "\n".join([f"The schedule breaks the rules.{skipped}", *indented(self.faults, 20)])


class TrainedPolicy(Result):
    """How a learned policy scores in the paper's experiment."""

    method: str
    episodes: int
    mean_costs: dict[str, float]
    """On 1,000 unseen 4-aircraft cases, by method."""
    seconds: float

    def summary(self) -> str:
        costs = [f"{name}: {cost:.1f}" for name, cost in self.mean_costs.items()]
        return "\n".join(
            [
                f"Trained {self.method} on {self.episodes:,} episodes in {self.seconds:.0f} s.",
                "Mean cost on 1,000 unseen 4-aircraft cases:",
                *indented(costs),
            ]
        )
