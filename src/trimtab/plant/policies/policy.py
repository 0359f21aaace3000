"""What every policy offers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

ADVICE_ROWS = 64
"""No policy looks further back than this."""

Planner = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Gives the setpoints to propose, (cases, setpoints), after some planned rows, of which there may be none.

Its arguments are those rows' setpoints and the slow response's change since the newest row, each (cases, rows, ...).
"""


class Policy(Protocol):
    stepwise: ClassVar[bool]
    """Whether it proposes single steps rather than destinations. Small steps add up, so none is dropped."""

    @property
    def cycles(self) -> bool:
        """Whether it may keep a setpoint moving on a steady plant."""

    @property
    def drops_harmful_moves(self) -> bool:
        """Whether each move must be worth making by itself, once settled. A plan over time need not be."""

    @property
    def needs_time_of_day(self) -> bool: ...

    @property
    def window(self) -> int: ...

    def planner(self, rows: np.ndarray, time_of_day: np.ndarray) -> Planner:
        """From scaled rows, (cases, window, columns), and the newest one's time."""


def first_proposal(planner: Planner, cases: int) -> np.ndarray:
    """For the row after the newest."""
    return planner(*np.zeros((2, cases, 0, 1), np.float32))


@dataclass(frozen=True)
class Hold:
    stepwise: ClassVar[bool] = False
    cycles: ClassVar[bool] = False
    drops_harmful_moves: ClassVar[bool] = False
    needs_time_of_day: ClassVar[bool] = False
    setpoints: int
    window: int = 1

    def planner(self, rows: np.ndarray, time_of_day: np.ndarray) -> Planner:
        return lambda planned, slow: rows[:, -1, : self.setpoints]
