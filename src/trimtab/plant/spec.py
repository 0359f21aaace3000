"""The spec: which of a log's columns mean what."""

import math
from datetime import timedelta
from itertools import pairwise
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from trimtab.files.format import TableFormat
from trimtab.files.settings import AnyCase, Bounds, Duration, Goal, Settings
from trimtab.files.text import match_name
from trimtab.plant.inequalities import Inequality, inequalities


class Action(Settings):
    """A setpoint that advice may move."""

    min: float
    max: float
    max_step: PositiveFloat
    forbidden: list[tuple[float, float]] = []
    """Bands, each [from, to], that the setpoint must not rest in."""
    by_load: list[tuple[float, float, float]] = []
    """Rows of [load, min, max]. Bounds run straight from one row to the next, and level beyond the ends."""
    resolution: PositiveFloat | None = None
    """Advice is a multiple of this."""
    effects: dict[str, Annotated[Literal["raises", "lowers"], AnyCase]] = {}
    """What more of this setpoint is known to do to a measurement."""

    @model_validator(mode="after")
    def _ordered(self) -> "Action":
        if self.min >= self.max:
            raise ValueError(f"min ({self.min:g}) is not below max ({self.max:g}). Correct them")
        if self.resolution and self.resolution > self.max_step * (1 + 1e-9):
            raise ValueError("resolution is larger than max_step, so no move could be made. Correct one")
        if self.resolution and math.floor(self.max / self.resolution + 1e-9) < self.min / self.resolution - 1e-9:
            raise ValueError("no multiple of resolution lies between min and max. Correct it")
        if any(low >= high for low, high in self.forbidden):
            raise ValueError("each forbidden band must be [from, to], with from below to. Correct it")
        if any(low < self.min and high > self.max for low, high in self.forbidden):
            raise ValueError("a forbidden band covers the whole range. Narrow it")
        if any(low > high or low > self.max or high < self.min for _, low, high in self.by_load):
            raise ValueError(
                "each row of by_load must be [load, min, max], overlapping the setpoint's range. Correct it"
            )
        if any(a[0] >= b[0] for a, b in pairwise(self.by_load)):
            raise ValueError("the loads in by_load must rise. Sort the rows")
        return self


class Limit(Bounds):
    rate: float | None = Field(None, ge=0, lt=1)
    """The share of time that may be past the limit. By default, the operators' own."""
    average: Duration | None = None
    """The limit applies to the running mean over this long."""

    def rows(self, period: timedelta) -> int:
        """How many rows the limit averages over."""
        return max(round(self.average / period), 1) if self.average else 1


class Column(Settings):
    """How one column was logged, and how pages show it."""

    label: str | None = None
    unit: str | None = None
    hold: Duration | None = None
    """How long a reading stands when no other follows."""
    delay: Duration = timedelta(0)
    """How long after its time stamp a reading became known."""
    min: float | None = None
    max: float | None = None
    categories: list[Annotated[str, BeforeValidator(str)]] = []
    """The labels of a disturbance that is a grade or a mode. For a text column, the log settles them."""


class LongLayout(Settings):
    """The columns of a log that has one reading a row."""

    tag: str
    value: str
    quality: str | None = None


ROW_NUMBER = "(row number)"
"""As `time`, for a log with no time column, whose rows are one period apart."""


class LogFormat(TableFormat):
    """How a log's tables become readings."""

    time: str
    period: Duration
    good_quality: list[Annotated[str, BeforeValidator(str)]] = []
    quality_coding: Literal["opc-da", "opc-ua", "one", "percent"] | None = None


class Spec(LogFormat, Goal):
    advise_every: Duration | None = None
    constraints: list[str] = []
    price: PositiveFloat | None = None
    """What one unit of the objective costs, or earns, over an hour."""
    currency: str = ""
    hours_a_year: float = Field(8_760, gt=0, le=8_784)
    disturbances: list[str] = []
    states: list[str] = []
    load: str | None = None
    running: str | None = None
    max_gap: Duration | None = None
    long: LongLayout | None = None
    signals: dict[str, str] = {}
    columns: dict[str, Column] = {}
    actions: dict[str, Action]
    limits: dict[str, Limit] = {}

    @model_validator(mode="after")
    def _complete(self) -> "Spec":
        if (self.minimize is None) == (self.maximize is None):
            raise ValueError('give one of minimize and maximize, such as minimize = "fuel_rate"')
        if not self.actions:
            raise ValueError("[actions] is empty. Add each setpoint, as in fan = { min = 30, max = 50, max_step = 1 }")
        if self.period < timedelta(milliseconds=1):
            raise ValueError('period must be at least "1ms"')
        if self.advise_every is not None and (self.advise_every < self.period or self.advise_every % self.period):
            raise ValueError("advise_every must be a whole number of periods. Correct it, or the period")
        if both := [name for name in self.disturbances if name in self.actions]:
            raise ValueError(f"{both[0]!r} is both a disturbance and an action. Keep it as one")
        if self.load is not None and self.load not in self.disturbances:
            raise ValueError(f"load is {self.load!r}, which is not among the disturbances. Add it there")
        if not self.load_column and any(action.by_load for action in self.actions.values()):
            raise ValueError("by_load needs a load. List its column under disturbances")
        if others := [n for n, c in self.columns.items() if c.categories and not match_name(n, self.disturbances)]:
            raise ValueError(f"{others[0]!r} has categories, which only a disturbance may. List it there")
        for text in self.constraints:
            inequalities(text, list(self.actions))
        return self

    @property
    def inequalities(self) -> list[Inequality]:
        return [each for text in self.constraints for each in inequalities(text, list(self.actions))]

    def label(self, name: str) -> str:
        key = match_name(name, self.columns)
        return (key and self.columns[key].label) or name

    def unit(self, name: str) -> str:
        key = match_name(name, self.columns)
        return (key and self.columns[key].unit) or ""

    def titled(self, name: str) -> str:
        return f"{self.label(name)} [{unit}]" if (unit := self.unit(name)) else self.label(name)

    def quantity(self, name: str, value: float, digits: int = 4) -> str:
        return f"{value:.{digits}g} {self.unit(name)}".rstrip()

    @property
    def load_column(self) -> str | None:
        return next((name for name in [self.load, *self.disturbances] if name and not self.categories(name)), None)

    def categories(self, name: str) -> list[str]:
        """Empty for a column of numbers."""
        key = match_name(name, self.columns)
        return self.columns[key].categories if key else []

    @property
    def text_columns(self) -> list[str]:
        return [name for name in self.disturbances if self.categories(name)]

    @property
    def pace(self) -> int:
        """The rows from one advice to the next."""
        return self.advise_every // self.period if self.advise_every else 1

    @property
    def input_count(self) -> int:
        return len({*self.actions, *self.disturbances})

    @property
    def outputs(self) -> list[str]:
        return list(dict.fromkeys([self.objective, *self.limits]))

    @property
    def output_places(self) -> list[int]:
        names = self.names
        return [names.index(name) for name in self.outputs]

    @property
    def names(self) -> list[str]:
        """The columns of a prepared log: actions, then disturbances, then everything that responds to them."""
        return list(dict.fromkeys([*self.actions, *self.disturbances, *self.states, self.objective, *self.limits]))
