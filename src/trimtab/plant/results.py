"""What training returns."""

from typing import Literal

from pydantic import BaseModel, Field, computed_field

from trimtab.plant.logs.examination import dropped_lines
from trimtab.plant.logs.tally import Dropped
from trimtab.plant.spec import Spec
from trimtab.report.page import shown
from trimtab.report.result import Result

Direction = Literal["raises", "lowers", "mixed", "cannot_tell"]
Verdict = Literal["gain", "keeps_limits", "no_gain_shown"]


class Interval(BaseModel):
    low: float
    estimate: float
    high: float

    def __str__(self) -> str:
        return f"{self.estimate:.3g}% ({self.low:.3g}% to {self.high:.3g}%)"


class Money(BaseModel):
    """A year's gain at the spec's price."""

    low: float
    estimate: float
    high: float
    currency: str

    @staticmethod
    def of(spec: Spec, percent: Interval, mean_size: float) -> "Money | None":
        if spec.price is None:
            return None
        each = spec.price * spec.hours_a_year * mean_size / 100
        return Money(**{key: each * value for key, value in percent}, currency=spec.currency)

    def __str__(self) -> str:
        low, estimate, high = (shown(float(f"{value:.2g}"), 2) for value in (self.low, self.estimate, self.high))
        return f"{estimate} {self.currency}".rstrip() + f" a year ({low} to {high})"


class Table(BaseModel):
    """Setpoints against load, and how they do on held-out time with no feedback."""

    load: str | None
    loads: list[float]
    setpoints: dict[str, list[float]]
    operators: dict[str, list[float]]
    gain_share_percent: float | None
    keeps_limits: bool
    past_limit_percent: dict[str, float]

    def __str__(self) -> str:
        if not self.keeps_limits:
            return "A fixed table of these setpoints would not keep the limits, so do not enter it: they need feedback."
        share = "" if self.gain_share_percent is None else f", and {self.gain_share_percent:.0f}% of the gain"
        return f"A fixed table of these setpoints, as in table.csv, keeps the limits{share}."


class LimitRisk(BaseModel):
    """Shares of time past a limit, in percent."""

    name: str
    limit: str
    operators_percent: float
    allowed_percent: float
    advised_percent: float | None


class Candidate(BaseModel):
    """A policy's evaluation on held-out time."""

    method: str
    gain_percent: Interval | None
    past_limit_percent: dict[str, float]
    keeps_limits: bool | None
    remark: str


class Effect(BaseModel):
    """What more of a setpoint does to an output, once settled and with all else at its mean."""

    setpoint: str
    output: str
    direction: Direction
    curve: list[tuple[float, float, float, float]] = Field(exclude=True, repr=False)
    """Rows of setpoint, low, mean and high."""


class LoadBand(BaseModel):
    low: float
    high: float
    gain_percent: float
    past_limit_percent: float
    operators_past_limit_percent: float


class Forecast(BaseModel):
    """Root mean square errors on held-out time, `rows_ahead` rows ahead."""

    output: str
    rows_ahead: int
    model_error: float
    no_change_error: float
    realised_share: float | None
    """The share of the predicted effect of the setpoints' moves that came true, and its standard error."""
    realised_error: float | None


class StepTest(BaseModel):
    setpoint: str
    size: float
    hold: str
    steps: int
    output: str
    """What to watch: the objective or, if that is itself a setpoint, the first limit."""
    resolves_percent: float
    """The smallest change in `output` that this test would show."""

    def __str__(self) -> str:
        return (
            f"Step {self.setpoint} up or down by {shown(self.size, 3)}, by the toss of a coin, and hold it for "
            f"{self.hold}. {self.steps} such steps would show a change of {self.resolves_percent:.2g}% "
            f"in {self.output}."
        )


class BoilerTrial(BaseModel):
    """Advice in closed loop, beside the operators on the same loads and coal."""

    minutes: int
    efficiency: float
    operators_efficiency: float
    gain_percent: float
    past_limit_percent: float
    operators_past_limit_percent: float

    def __str__(self) -> str:
        return (
            f"In closed loop for {self.minutes:,} minutes, efficiency went from {self.operators_efficiency:.2f}% to "
            f"{self.efficiency:.2f}%, a gain of {self.gain_percent:.3g}%. The boiler was past a limit "
            f"{self.past_limit_percent:.1f}% of the time, "
            f"against the operators' {self.operators_past_limit_percent:.1f}%."
        )


class Trained(Result):
    """The verdict on a log, and the evidence for it."""

    method: str
    verdict: Verdict
    gain_percent: Interval
    """How much better the objective is expected to be than the operators'. All zero if the advisor holds."""
    gain_a_year: Money | None = None
    table: Table | None = None
    contradicted: list[str] = []
    """The known signs that the log contradicts."""
    labels: dict[str, str] = {}
    reason: str
    objective: str
    goal: Literal["lower", "raise"]
    operators_mean: float
    limits: list[LimitRisk]
    model: str
    window_rows: int
    horizon_rows: int
    refitted: bool = False
    """Always false: no figure comes from rows that the advice learned from."""
    held_setpoints: list[str]
    candidates: list[Candidate]
    effects: list[Effect]
    load_bands: list[LoadBand]
    forecasts: list[Forecast]
    step_tests: list[StepTest]
    rows: int
    dropped: list[Dropped]
    seconds: float
    closed_loop: BoilerTrial | None = None
    """Only in the demo, whose plant is at hand."""

    def headline(self) -> str:
        objective, doubts = self.labels.get(self.objective, self.objective), "".join(f" {c}" for c in self.contradicted)
        if self.verdict == "no_gain_shown":
            return f"No gain is shown, so the advisor holds the setpoints. {self.reason}{doubts}"
        risks = [
            f" It would leave {self.labels.get(risk.name, risk.name)} past its limit "
            f"{risk.advised_percent:.1f}% of the time, against the operators' {risk.operators_percent:.1f}%."
            for risk in self.limits
        ]
        found = f"Advice is expected to {self.goal} {objective} by {self.gain_percent}."
        if self.verdict == "keeps_limits":
            gain = self.gain_percent
            cost = Interval(low=-gain.high, estimate=-gain.estimate, high=-gain.low)
            found = f"No gain is shown, but advice keeps the limits, at a cost in {objective} of {cost}."
        money = f" The gain is {self.gain_a_year}." if self.gain_a_year else ""
        return found + money + "".join(risks) + doubts

    def summary(self) -> str:
        lines = [self.headline(), f"Method: {self.method}. Trained on {self.rows:,} rows in {self.seconds:.0f} s."]
        if self.verdict == "no_gain_shown" and self.step_tests:
            lines += [*map(str, self.step_tests[:3]), "`trimtab plant experiment` plans such a test."]
        if self.table:
            lines.append(str(self.table))
        return "\n".join([*lines, *dropped_lines(self.dropped), *([str(self.closed_loop)] if self.closed_loop else [])])


class Comparison(BaseModel):
    recommended: bool
    reason: str
    rows: int
    """The newest rows, which were held out."""
    old_error: dict[str, float]
    """Root mean square, for each output."""
    new_error: dict[str, float]
    old: Candidate
    new: Candidate

    def headline(self) -> str:
        return f"{'Use the new model' if self.recommended else 'Keep the old model'}. {self.reason}"


class Updated(Trained):
    """The new model's verdict, and whether it should replace the old model."""

    comparison: Comparison

    @computed_field  # type: ignore[prop-decorator]
    @property
    def recommended(self) -> bool:
        return self.comparison.recommended

    def summary(self) -> str:
        c = self.comparison
        errors = [
            f"  Error in {name}: {shown(error, 3)} before, {shown(c.new_error[name], 3)} now"
            for name, error in c.old_error.items()
        ]
        return "\n".join([c.headline(), *errors, f"The new model: {super().summary()}"])
