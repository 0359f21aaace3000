"""What the landing commands return."""

from typing import Literal

from pydantic import Field

from trimtab.landing.schedules import Landing
from trimtab.landing.traffic import Skipped
from trimtab.report.result import Result


def _listed(lines: list[str], most: int = 10) -> list[str]:
    return [f"  {line}" for line in lines[:most]] + [f"  and {len(lines) - most:,} more"] * (len(lines) > most)


class Solved(Result):
    status: Literal["optimal", "feasible", "infeasible", "unknown"]
    """`optimal` and `infeasible` are proved. `unknown` means that no schedule was found."""
    method: str
    cost: float | None
    fcfs_cost: float
    fcfs_keeps_rules: bool
    lower_bound: float | None = None
    solve_seconds: float
    flights: int
    runways: list[str]
    skipped: list[Skipped]
    faults: list[str] = []
    """The first rules that the requested method's schedule broke. FCFS takes its place if FCFS keeps them."""
    schedule: list[Landing] = Field(exclude=True, repr=False)
    """Written to `schedule.csv`, not to `result.json`."""

    @property
    def succeeded(self) -> bool:
        return self.cost is not None

    def headline(self) -> str:
        if self.cost is None:
            return "No schedule that keeps every rule was found. One may still exist: try another method."
        change = f" ({self.cost / self.fcfs_cost - 1:+.1%})" if self.fcfs_cost else ""
        landed = "1 flight lands" if self.flights == 1 else f"{self.flights:,} flights land"
        return f"{landed} at a cost of {self.cost:,.2f}, against {self.fcfs_cost:,.2f} for FCFS{change}."

    def faults_heading(self) -> str:
        return f"The requested method's schedule broke these rules{', so this is FCFS' if self.succeeded else ''}:"

    def summary(self) -> str:
        lines = [self.headline(), f"{self.method}: {self.status} in {self.solve_seconds:.2f} s"]
        if self.faults:
            lines += [self.faults_heading(), *_listed(self.faults)]
        if self.skipped:
            lines += [f"Skipped {len(self.skipped):,}:", *_listed([f"line {s.line}: {s.reason}" for s in self.skipped])]
        return "\n".join(lines)


class Checked(Result):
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
            return f"The schedule keeps every rule, at a cost of {self.cost:,.2f}.{skipped}"
        return "\n".join([f"The schedule breaks the rules.{skipped}", *_listed(self.faults, 20)])


class TrainedPolicy(Result):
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
                *_listed(costs),
            ]
        )
