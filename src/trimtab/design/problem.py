"""The problem file."""

from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from trimtab.files import limits
from trimtab.files.settings import AnyCase, Bounds, Settings

Formula = Annotated[str, BeforeValidator(lambda value: repr(value) if type(value) in (int, float) else value)]
"""An expression, or a plain number."""


class Variable(Settings):
    """A design variable. Searches see it as a position from 0 to 1."""

    min: float
    max: float
    start: float
    scale: Annotated[Literal["linear", "log"], AnyCase] = "linear"

    @model_validator(mode="after")
    def _consistent(self) -> "Variable":
        if self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g}). Swap them")
        if not self.min <= self.start <= self.max:
            raise ValueError(f"start ({self.start:g}) is outside {self.min:g} to {self.max:g}. Move it inside")
        if self.scale == "log" and self.min <= 0:
            raise ValueError(f'min is {self.min:g}, but a log scale needs it above 0. Raise it, or drop scale = "log"')
        return self

    def value(self, position: float) -> float:
        low, high = self.min, self.max
        value = low * (high / low) ** position if self.scale == "log" else low + position * (high - low)
        return float(min(max(value, low), high)) if position < 1 else high

    def position(self, value: float) -> float:
        low, high, value = np.log([self.min, self.max, value]) if self.scale == "log" else (self.min, self.max, value)
        return float((value - low) / (high - low)) if high > low else 0.0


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


class Problem(Settings):
    title: str | None = None
    note: str | None = None
    duration: float = Field(gt=0)
    minimize: str | None = None
    maximize: str | None = None
    variables: dict[str, Variable] = Field({}, max_length=limits.VARIABLES)
    constants: dict[str, float] = {}
    signals: dict[str, Formula] = {}
    states: dict[str, State] = Field({}, max_length=limits.STATES)
    coordinates: dict[str, Coordinate] = Field({}, max_length=limits.STATES // 2)
    energies: Energies | None = None
    limits: dict[str, Bounds] = {}

    @model_validator(mode="after")
    def _complete(self) -> "Problem":
        if (self.minimize is None) == (self.maximize is None):
            raise ValueError('give one of minimize and maximize, such as minimize = "peak(x)"')
        if not (self.states or self.coordinates):
            raise ValueError("there is no model. Add [states], or [coordinates] with [energies]")
        if bool(self.coordinates) != bool(self.energies):
            raise ValueError("[coordinates] and [energies] go together. Add the other")
        derivatives = [name for q in self.coordinates.values() for name in (q.speed, q.acceleration) if name]
        names = ["t", "pi", *self.variables, *self.constants, *self.signals, *self.states, *self.coordinates]
        seen: set[str] = set()
        for name in names + derivatives:
            if name in seen:
                raise ValueError(f"the name {name!r} has two meanings (t and pi are built in). Rename one")
            seen.add(name)
        return self

    @property
    def objective(self) -> str:
        return self.minimize or self.maximize or ""

    @property
    def sign(self) -> float:
        """What the objective is multiplied by, so that lower is better."""
        return 1.0 if self.maximize is None else -1.0

    @property
    def start(self) -> np.ndarray:
        return np.array([variable.start for variable in self.variables.values()])

    def design_at(self, position: np.ndarray) -> np.ndarray:
        return np.array([v.value(at) for v, at in zip(self.variables.values(), position, strict=True)])

    def position_of(self, design: np.ndarray) -> np.ndarray:
        return np.array([v.position(value) for v, value in zip(self.variables.values(), design, strict=True)])
