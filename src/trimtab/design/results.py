"""What the design commands return."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, Field

from trimtab.files.errors import InputError, suggest
from trimtab.report.page import shown
from trimtab.report.result import Result

if TYPE_CHECKING:
    import polars as pl


class LimitValue(BaseModel):
    value: float
    min: float | None
    max: float | None
    margin_percent: float
    """The room left to the nearer bound, as a share of it. Negative past the bound."""


class Influence(BaseModel):
    """What moving one variable by a twentieth of its range, or to its next choice, does."""

    objective_percent: float | None
    """This and the next are None if the cap on simulations left no room to find out."""
    breaks_a_limit: bool | None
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


class FrontPoint(BaseModel):
    """A design that no other beats in every objective."""

    design: dict[str, float]
    objectives: list[float]
    knee: bool


class _WithTables(Result):
    tables: dict[str, dict[str, list[Any]]] = Field({}, exclude=True, repr=False)

    def frame(self, name: str) -> "pl.DataFrame":
        """One of the result's tables."""
        import polars as pl

        if name not in self.tables:
            raise InputError(f"This result has no table {name!r}. {suggest(name, self.tables)}")
        return pl.DataFrame(self.tables[name])


class Simulated(_WithTables):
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
    start_feasible: bool
    worst_case: bool
    """Whether the objective and the limits are the worst across tolerances."""
    front: list[FrontPoint]
    """With several objectives. `design` is then the knee, and `objective` its first."""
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
        if self.front:
            knee = " and ".join(shown(value) for point in self.front if point.knee for value in point.objectives)
            return f"The front has {len(self.front)} designs. Its knee has {knee}, and {self._limits_kept()}."
        if (start := self.start_objective) is None:
            return f"The start design cannot be simulated. {super().headline()}"
        change = f" ({self.objective / start - 1:+.1%})" if start > 0 else ""
        found = f"objective goes from {shown(start)} to {shown(self.objective)}{change}, and {self._limits_kept()}"
        found = f"At worst across the tolerances, the {found}." if self.worst_case else f"The {found}."
        if self.robustness and (broken := 100 - self.robustness.keep_limits_percent):
            found = f"The design breaks a limit in {broken:.0f}% of the tolerance samples. {found}"
        return (
            found
            if self.start_feasible
            else f"The start design breaks a limit, so its objective could not be had. {found}"
        )

    def _details(self) -> list[str]:
        failed = [f"  {count:,} failed because {reason}" for reason, count in self.failures.items()]
        return [
            *super()._details(),
            f"{self.method}: {self.simulations:,} simulations in {self.seconds:.1f} s",
            *failed,
            *([str(self.robustness)] if self.robustness else []),
        ]


class Fitted(_WithTables):
    """The parameters with which the model matches the measurements best."""

    design: dict[str, float]
    standard_errors: dict[str, float | None]
    """None for a parameter that the measurements do not determine."""
    indistinguishable: list[list[str]]
    """Parameters that can stand in for each other. One that is alone has no measurable effect."""
    on_bound: list[str]
    residual_rms: dict[str, float]
    residual_correlation: float
    """Between neighbouring residuals, or 0 if chance explains it. The standard errors allow for it."""
    readings: int
    simulations: int
    seconds: float

    def doubts(self) -> list[str]:
        found = [
            f"The data cannot tell {' and '.join(group)} apart."
            if group[1:]
            else f"The data does not determine {group[0]}."
            for group in self.indistinguishable
        ]
        found += [f"{name} ends on a bound, so its best value may lie beyond it." for name in self.on_bound]
        if self.residual_correlation:
            found.append("The residuals follow a pattern, so the model lacks something or the noise is filtered.")
        return found

    def headline(self) -> str:
        left = ", ".join(f"{shown(rms, 3)} in {name}" for name, rms in self.residual_rms.items())
        return " ".join([*self.doubts(), f"The fit to {self.readings:,} readings leaves a root mean square of {left}."])

    def summary(self) -> str:
        values = [
            f"  {name} = {shown(v, 6)} (standard error {shown(self.standard_errors[name], 3)})"
            for name, v in self.design.items()
        ]
        return "\n".join([self.headline(), *values, f"{self.simulations:,} simulations in {self.seconds:.1f} s"])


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
