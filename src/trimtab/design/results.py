"""What the design commands return."""

from typing import Literal

from pydantic import BaseModel

from trimtab.report.page import shown
from trimtab.report.result import Result


class LimitValue(BaseModel):
    value: float
    min: float | None
    max: float | None
    margin_percent: float
    """The room left to the nearer bound, as a share of it. Negative past the bound."""


class Influence(BaseModel):
    """What moving one variable by a twentieth of its range, or to its next choice, does."""

    objective_percent: float
    breaks_a_limit: bool
    on_bound: Literal["min", "max"] | None


class Robustness(BaseModel):
    """The design over a Latin hypercube of the stated tolerances."""

    samples: int
    failed: int
    keep_limits_percent: float
    worst_excess_percent: float
    best_objective: float
    median_objective: float
    worst_objective: float

    def __str__(self) -> str:
        return (
            f"Within the tolerances, the objective runs from {shown(self.best_objective)} "
            f"to {shown(self.worst_objective)}, "
            f"and {self.keep_limits_percent:.0f}% of {self.samples} samples keep every limit."
            + (f" The worst is {self.worst_excess_percent:.3g}% past one." if self.worst_excess_percent > 1e-4 else "")
            + (f" {self.failed} could not be simulated." if self.failed else "")
        )


class Simulated(Result):
    """One design's verified objective and limits."""

    status: Literal["feasible", "infeasible"]
    design: dict[str, float]
    objective: float
    limits: dict[str, LimitValue]
    conditions: dict[str, float]
    """The objective in each operating condition. `objective` is the worst of them."""
    simulations: int

    def summary(self) -> str:
        return "\n".join([self.headline(), *self._details()])

    def headline(self) -> str:
        return f"The objective is {shown(self.objective)}, and {self._limits_kept()}."

    def _limits_kept(self) -> str:
        if self.status == "feasible":
            return "every limit is kept" if self.limits else "there are no limits"
        worst = min(self.limits, key=lambda text: self.limits[text].margin_percent)
        return f"{worst} is {-self.limits[worst].margin_percent:.3g}% past its limit"

    def _details(self) -> list[str]:
        return [
            *(f"  {name} = {shown(value)}" for name, value in self.design.items()),
            *(f"  {text} = {shown(v.value)} (margin {v.margin_percent:z.2f}%)" for text, v in self.limits.items()),
        ]


class Optimized(Simulated):
    """The best design found, verified, beside the start."""

    method: str
    start_objective: float | None
    """None if the start design cannot be simulated."""
    failures: dict[str, int]
    """How many simulations failed, by reason."""
    variables: dict[str, Influence]
    robustness: Robustness | None
    seconds: float

    @property
    def succeeded(self) -> bool:
        return self.status == "feasible"

    def headline(self) -> str:
        if not self.succeeded:
            return f"No design was found that keeps the limits. In the nearest, {self._limits_kept()}."
        if (start := self.start_objective) is None:
            return f"The start design cannot be simulated. {super().headline()}"
        change = f" ({self.objective / start - 1:+.1%})" if start > 0 else ""
        return f"The objective goes from {shown(start)} to {shown(self.objective)}{change}, and {self._limits_kept()}."

    def _details(self) -> list[str]:
        failed = [f"  {count:,} failed because {reason}" for reason, count in self.failures.items()]
        return [
            *super()._details(),
            f"{self.method}: {self.simulations:,} simulations in {self.seconds:.1f} s",
            *failed,
            *([str(self.robustness)] if self.robustness else []),
        ]


class Contender(Simulated):
    """One method's best design in a comparison, verified."""

    method: str
    seconds: float


class Compared(Result):
    """What each search method reached on the same problem, with the same budget."""

    methods: list[Contender]

    @property
    def succeeded(self) -> bool:
        return any(contender.status == "feasible" for contender in self.methods)

    def summary(self) -> str:
        return "\n".join(
            f"{c.method}: {shown(c.objective, 6)}, {c.status}, {c.simulations:,} simulations in {c.seconds:.1f} s"
            for c in self.methods
        )
