"""Setpoints against load, for a control system's function block. It has no feedback."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from trimtab.plant.policies.policy import Planner

_ROWS = 6


@dataclass(frozen=True)
class LoadTable:
    """All scaled. It runs straight between its rows, and level beyond the ends."""

    stepwise: ClassVar[bool] = False
    cycles: ClassVar[bool] = False
    drops_harmful_moves: ClassVar[bool] = False
    needs_time_of_day: ClassVar[bool] = False
    window: ClassVar[int] = 1
    column: int
    loads: np.ndarray
    setpoints: np.ndarray
    """(loads, setpoints)"""

    @staticmethod
    def loads_in(load: np.ndarray) -> np.ndarray:
        return np.unique(np.quantile(load, np.linspace(0.01, 0.99, _ROWS), method="nearest"))

    @staticmethod
    def fitted(column: int, loads: np.ndarray, load: np.ndarray, setpoints: np.ndarray) -> "LoadTable":
        """By least squares. A row of the table with no data near it follows its neighbours."""
        shares = np.transpose([np.interp(load, loads, own) for own in np.eye(len(loads))])
        steps = np.diff(np.eye(len(loads)), axis=0)
        return LoadTable(column, loads, np.linalg.solve(shares.T @ shares + steps.T @ steps, shares.T @ setpoints))

    def planner(self, rows: np.ndarray, time_of_day: np.ndarray) -> Planner:
        proposed = np.transpose([np.interp(rows[:, -1, self.column], self.loads, own) for own in self.setpoints.T])
        return lambda planned, slow: proposed
