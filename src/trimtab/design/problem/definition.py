"""The problem file."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from trimtab.files import limits
from trimtab.files.errors import suggest
from trimtab.files.settings import AnyCase, Bounds, Duration, Settings, check_settings, read_settings

Formula = Annotated[str, BeforeValidator(lambda value: repr(value) if type(value) in (int, float) else value)]
"""An expression, or a plain number."""


class Variable(Settings):
    """A design variable. Searches see it as a position from 0 to 1."""

    min: float
    max: float
    start: float
    scale: Annotated[Literal["linear", "log"], AnyCase] = "linear"
    integer: bool = False
    choices: list[float] = []
    """The only values allowed, as in a catalogue."""

    @model_validator(mode="before")
    @classmethod
    def _bounds_of_choices(cls, table: Any) -> Any:
        listed = (
            [value for key, value in table.items() if key.lower() == "choices" and value]
            if isinstance(table, dict)
            else []
        )
        if (
            not listed
            or not isinstance(listed[0], list)
            or not all(isinstance(value, int | float) for value in listed[0])
        ):
            return table
        given = {key.lower(): value for key, value in table.items()}
        return {
            "start": listed[0][0],
            **given,
            "min": min(listed[0]),
            "max": max(listed[0]),
            "choices": sorted(set(listed[0])),
        }

    @model_validator(mode="after")
    def _consistent(self) -> "Variable":
        if self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g}). Swap them")
        if not self.min <= self.start <= self.max:
            raise ValueError(f"start ({self.start:g}) is outside {self.min:g} to {self.max:g}. Move it inside")
        if self.scale == "log" and self.min <= 0:
            raise ValueError(f'min is {self.min:g}, but a log scale needs it above 0. Raise it, or drop scale = "log"')
        if self.choices and self.start not in self.choices:
            raise ValueError(f"start ({self.start:g}) is not one of the choices. Pick one")
        if self.integer and any(value % 1 for value in (self.min, self.max, self.start)):
            raise ValueError("min, max and start must be whole numbers for an integer variable. Round them")
        return self

    @property
    def options(self) -> int:
        """How many values it can take, or 0 if it is continuous."""
        return len(self.choices) or (round(self.max - self.min) + 1 if self.integer or self.min == self.max else 0)

    def value(self, position: float) -> float:
        low, high = self.min, self.max
        if self.options:
            index = min(int(max(position, 0) * self.options), self.options - 1)
            return self.choices[index] if self.choices else low + index
        value = low * (high / low) ** position if self.scale == "log" else low + position * (high - low)
        return float(min(max(value, low), high)) if position < 1 else high

    def nearest(self, value: float) -> float:
        if self.choices:
            return min(self.choices, key=lambda choice: abs(choice - value))
        return round(value) if self.integer else value

    def position(self, value: float) -> float:
        if self.options:
            return ((self.choices.index(value) if self.choices else value - self.min) + 0.5) / self.options
        low, high, value = np.log([self.min, self.max, value]) if self.scale == "log" else (self.min, self.max, value)
        return float((value - low) / (high - low))


class Input(Settings):
    """A measured table, which expressions call as a function."""

    file: str
    x: str
    y: str
    decimal: Literal[".", ","] | None = None


class External(Settings):
    """A model that is not written in the problem file."""

    python: str | None = None
    fmu: str | None = None
    outputs: list[str] = Field(min_length=1, max_length=limits.STATES)
    timeout: Duration = timedelta(minutes=10)

    @model_validator(mode="after")
    def _one_kind(self) -> "External":
        if (self.python is None) == (self.fmu is None):
            raise ValueError('give one of python = "model.py:function" and fmu = "model.fmu"')
        if self.python and not re.fullmatch(r".+\.py:\w+", self.python):
            raise ValueError(
                f'python is {self.python!r}, but should name a file and a function, as in "model.py:simulate"'
            )
        return self

    @property
    def file(self) -> str:
        return self.fmu or (self.python or "").rpartition(":")[0]


def _tolerance(written: Any) -> tuple[float, bool]:
    if not (found := re.fullmatch(r"(\d*\.?\d+(?:e-?\d+)?) ?(%?)", str(written).strip())):
        raise ValueError(f'{written!r} is not a tolerance. Write a share, such as "5%", or an amount, such as 0.2')
    return float(found[1]) / (100 if found[2] else 1), bool(found[2])


Tolerance = Annotated[
    tuple[float, bool], BeforeValidator(_tolerance), PlainSerializer(lambda t: f"{100 * t[0]:g}%" if t[1] else t[0])
]
"""A size, and whether it is a share of the value."""


class State(Settings):
    start: Formula = "0"
    rate: Formula


class Coordinate(Settings):
    """A generalised coordinate. `speed` and `acceleration` give names to its derivatives."""

    speed: str
    acceleration: str | None = None
    start: Formula = "0"
    start_speed: Formula = "0"
    force: Formula = "0"


class Energies(Settings):
    kinetic: Formula = "0"
    magnetic: Formula = "0"
    potential: Formula = "0"
    dissipation: Formula = "0"


class Event(Settings):
    """At the moment that `when` becomes true, the states in `set` take their new values, all at once."""

    when: str
    set: dict[str, Formula] = Field(min_length=1)


class Measurements(Settings):
    """One run's measured table."""

    file: str
    time: str
    columns: dict[str, str] = Field(min_length=1)
    """For each signal of the model, the column that measures it."""
    constants: dict[str, float] = {}
    """What was different in this run."""
    decimal: Literal[".", ","] | None = None


_Objectives = str | Annotated[list[str], Field(min_length=1, max_length=5)] | None


class Problem(Settings):
    """A design problem, with the keys of its file."""

    minimize: _Objectives = None
    maximize: _Objectives = None
    title: str | None = None
    note: str | None = None
    duration: float | None = Field(None, gt=0)
    variables: dict[str, Variable] = Field({}, max_length=limits.VARIABLES)
    constants: dict[str, float] = {}
    signals: dict[str, Formula] = {}
    states: dict[str, State] = Field({}, max_length=limits.STATES)
    coordinates: dict[str, Coordinate] = Field({}, max_length=limits.STATES // 2)
    energies: Energies | None = None
    model: External | None = None
    inputs: dict[str, Input] = {}
    conditions: dict[str, dict[str, float]] = {}
    tolerances: dict[str, Tolerance] = {}
    limits: dict[str, Bounds] = {}
    events: list[Event] = Field([], max_length=100)
    measured: Annotated[
        list[Measurements], BeforeValidator(lambda runs: [runs] if isinstance(runs, dict) else runs)
    ] = []
    fitted: str | None = None
    """The `result.json` of a fit, whose values replace constants."""

    @staticmethod
    def read(path: str | Path) -> "Problem":
        """The files that it names are then found from any folder."""
        table, folder = read_settings(path, Problem).model_dump(exclude_unset=True), Path(path).absolute().parent
        for holder in [table, table.get("model") or {}, *table.get("inputs", {}).values(), *table.get("measured", [])]:
            holder |= {key: str(folder / holder[key]) for key in ("file", "python", "fmu", "fitted") if holder.get(key)}
        return check_settings(path, table, Problem)

    def changed(self, **keys: Any) -> "Problem":
        """A copy, in which each table is merged with the one given. None removes a key."""
        return check_settings("The changed problem", _merged(self.model_dump(exclude_unset=True), keys), Problem)

    @model_validator(mode="after")
    def _complete(self) -> "Problem":
        if (self.minimize and self.maximize) or not (self.objectives or self.measured):
            raise ValueError('give one of minimize and maximize, such as minimize = "peak(x)"')
        if self.duration and not (self.states or self.coordinates or self.model or self.measured):
            raise ValueError("there is no model to run for the duration. Add [states] or [model], or drop duration")
        if self.events and not ((self.states or self.coordinates) and (self.duration or self.measured)):
            raise ValueError("[[events]] need a duration, and states or coordinates to set")
        if self.model and (self.states or self.coordinates):
            raise ValueError("[model] takes the place of [states] and [coordinates]. Keep one or the other")
        for key, used, known in [
            *((f"conditions.{name}", list(values), list(self.constants)) for name, values in self.conditions.items()),
            *(("measured.constants", list(run.constants), list(self.constants)) for run in self.measured),
            ("tolerances", list(self.tolerances), [*self.variables, *self.constants]),
        ]:
            if unknown := [name for name in used if name not in known]:
                raise ValueError(f"{key} has {unknown[0]!r}, which it cannot vary. {suggest(unknown[0], known)}")
        if bool(self.coordinates) != bool(self.energies):
            raise ValueError("[coordinates] and [energies] go together. Add the other")
        derivatives = [name for q in self.coordinates.values() for name in (q.speed, q.acceleration) if name]
        names = ["t", "pi", *self.variables, *self.constants, *self.signals, *self.states, *self.coordinates]
        seen: set[str] = set()
        for name in names + derivatives + (self.model.outputs if self.model else []):
            if name in seen:
                raise ValueError(f"the name {name!r} has two meanings (t and pi are built in). Rename one")
            seen.add(name)
        return self

    @property
    def objectives(self) -> list[str]:
        given = self.minimize or self.maximize or []
        return [given] if isinstance(given, str) else given

    @property
    def sign(self) -> float:
        """What each objective is multiplied by, so that lower is better."""
        return -1.0 if self.maximize else 1.0

    @property
    def measured_signals(self) -> list[str]:
        return list(dict.fromkeys(signal for run in self.measured for signal in run.columns))

    @property
    def parameters(self) -> list[str]:
        """What differs between simulations: the variables, then the constants that conditions or tolerances vary."""
        return list(
            dict.fromkeys(
                [*self.variables, *(name for values in self.conditions.values() for name in values), *self.tolerances]
            )
        )

    def parameters_at(self, design: np.ndarray, errors: tuple[float, ...] = ()) -> list[np.ndarray]:
        """Their values in each condition. `errors` has a share from -1 to 1 of each tolerance."""
        found = []
        for condition in self.conditions.values() or [{}]:
            values = self.constants | condition | dict(zip(self.variables, design, strict=True))
            for (name, (size, relative)), error in zip(self.tolerances.items(), errors, strict=False):
                values[name] += error * size * (abs(values[name]) if relative else 1)
            found.append(np.array([values[name] for name in self.parameters]))
        return found

    @property
    def start(self) -> np.ndarray:
        return np.array([variable.start for variable in self.variables.values()])

    @property
    def options(self) -> list[int]:
        """How many values each variable can take, or 0 if it is continuous."""
        return [variable.options for variable in self.variables.values()]

    def design_at(self, position: np.ndarray) -> np.ndarray:
        return np.array([v.value(at) for v, at in zip(self.variables.values(), position, strict=True)])

    def position_of(self, design: np.ndarray) -> np.ndarray:
        return np.array([v.position(value) for v, value in zip(self.variables.values(), design, strict=True)])


def _merged(table: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = table | {
        key: _merged(table[key], new) if isinstance(new, dict) and isinstance(table.get(key), dict) else new
        for key, new in changes.items()
    }
    return {key: value for key, value in merged.items() if value is not None}
