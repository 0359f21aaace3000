"""The spec: which of a log's columns mean what."""

from datetime import timedelta
from typing import Annotated

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from trimtab.files.format import TableFormat
from trimtab.files.settings import Bounds, Duration, Settings


class Action(Settings):
    """A setpoint that advice may move."""

    min: float
    max: float
    max_step: PositiveFloat

    @model_validator(mode="after")
    def _ordered(self) -> "Action":
        if self.min >= self.max:
            raise ValueError(f"min ({self.min:g}) is not below max ({self.max:g}). Correct them")
        return self


class Limit(Bounds):
    pass


class Column(Settings):
    """How one column was logged."""

    hold: Duration | None = None
    """How long a reading stands when no other follows."""
    delay: Duration = timedelta(0)
    """How long after its time stamp a reading became known."""
    min: float | None = None
    max: float | None = None


class LongLayout(Settings):
    """The columns of a log that has one reading a row."""

    tag: str
    value: str
    quality: str | None = None


class Spec(TableFormat):
    time: str
    period: Duration
    minimize: str | None = None
    maximize: str | None = None
    disturbances: list[str] = []
    states: list[str] = []
    running: str | None = None
    max_gap: Duration | None = None
    good_quality: list[Annotated[str, BeforeValidator(str)]] = []
    long: LongLayout | None = None
    signals: dict[str, str] = {}
    columns: dict[str, Column] = {}
    actions: dict[str, Action] = Field(min_length=1)
    limits: dict[str, Limit] = {}

    @model_validator(mode="after")
    def _complete(self) -> "Spec":
        if (self.minimize is None) == (self.maximize is None):
            raise ValueError('give one of minimize and maximize, such as minimize = "fuel_rate"')
        if self.period < timedelta(milliseconds=1):
            raise ValueError('period must be at least "1ms"')
        if both := [name for name in self.disturbances if name in self.actions]:
            raise ValueError(f"{both[0]!r} is both a disturbance and an action. Keep it as one")
        return self

    @property
    def objective(self) -> str:
        return self.minimize or self.maximize or ""

    @property
    def sign(self) -> float:
        """What the objective is multiplied by, so that lower is better."""
        return 1.0 if self.maximize is None else -1.0

    @property
    def names(self) -> list[str]:
        """The columns of a prepared log: actions, then disturbances, then everything that responds to them."""
        return list(dict.fromkeys([*self.actions, *self.disturbances, *self.states, self.objective, *self.limits]))
