"""What a model remembers of its log: the scaling, and the ranges that were visited."""

from itertools import product

import numpy as np
from pydantic import BaseModel

from trimtab.plant.inequalities import Inequality
from trimtab.plant.logs.faults import sample_of
from trimtab.plant.logs.prepare import Log

_RARE = 0.002
"""The share of rows at each end of a column's range that do not count as having visited it."""
_HOLE = 0.15


class Profile(BaseModel):
    """Lists are in the order of the spec's names."""

    centre: list[float]
    spread: list[float]
    low: list[float]
    high: list[float]
    holes: list[list[tuple[float, float]]]
    """For each setpoint, the bands inside its range that were never visited."""
    frozen_after: dict[str, int]
    combinations: list[Inequality] = []
    """Relations between setpoints that the log always kept, and surely not by chance."""

    @staticmethod
    def of(log: Log, frozen_after: dict[str, int]) -> "Profile":
        usable = log.streak > 0
        columns = [sample_of(column[usable]) for column in log.values.T]
        low, high = np.transpose([np.quantile(column, [_RARE, 1 - _RARE]) for column in columns]).tolist()
        centre = [column.mean() for column in columns]
        spread = [column.std() if np.ptp(column) else abs(column[0]) or 1.0 for column in columns]
        for place, name in enumerate(log.spec.names):
            if categories := log.spec.categories(name):  # an index stays as it is
                centre[place], spread[place], low[place], high[place] = 0, 1, 0, len(categories) - 1
        holes = []
        for column, bottom, top in zip(columns[: len(log.spec.actions)], low, high, strict=False):
            seen = np.unique(np.clip(column, bottom, top))
            holes.append([(seen[i], seen[i + 1]) for i in np.flatnonzero(np.diff(seen) > _HOLE * (top - bottom))])
        return Profile(centre=centre, spread=spread, low=low, high=high, holes=holes, frozen_after=frozen_after)

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """`values` may hold only the first columns, such as the setpoints."""
        count = values.shape[-1]
        return ((values - self.centre[:count]) / self.spread[:count]).astype(np.float32)

    def unscaled(self, scaled: np.ndarray) -> np.ndarray:
        count = scaled.shape[-1]
        return np.asarray(scaled, float) * self.spread[:count] + self.centre[:count]

    def widened(self, newer: "Profile") -> "Profile":
        """The same scaling, with what either log visited."""
        holes = [
            [
                (max(start, their_start), min(end, their_end))
                for (start, end), (their_start, their_end) in product(self._unvisited(place), newer._unvisited(place))
                if -np.inf < max(start, their_start) < min(end, their_end) < np.inf
            ]
            for place in range(len(self.holes))
        ]
        low, high = np.minimum(self.low, newer.low).tolist(), np.maximum(self.high, newer.high).tolist()
        return self.model_copy(update={"low": low, "high": high, "holes": holes})

    def _unvisited(self, setpoint: int) -> list[tuple[float, float]]:
        return [(-np.inf, self.low[setpoint]), *self.holes[setpoint], (self.high[setpoint], np.inf)]
