"""A prepared log as scaled arrays, which is what models and policies learn from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from trimtab.plant.logs.prepare import Log
from trimtab.plant.models.lags import Edges, lagged
from trimtab.plant.profile import Profile
from trimtab.plant.spec import Spec

MOST_ROWS = 200_000
"""Training uses the newest this many complete rows."""
HELD_OUT = 0.25


@dataclass(frozen=True)
class Dataset:
    spec: Spec
    profile: Profile
    values: np.ndarray
    """(rows, spec.names). Only complete rows are here; `streak` shows where others were left out."""
    streak: np.ndarray
    window: int = 1
    """How many rows a model looks back over."""

    @staticmethod
    def of(log: Log, profile: Profile) -> "Dataset":
        kept = np.flatnonzero(log.streak)[-MOST_ROWS:]
        return Dataset(
            log.spec, profile, profile.scaled(log.values[kept]), np.minimum(log.streak[kept], np.arange(len(kept)) + 1)
        )

    def __len__(self) -> int:
        return len(self.values)

    @property
    def setpoints(self) -> np.ndarray:
        return self.values[:, : len(self.spec.actions)]

    @property
    def inputs(self) -> np.ndarray:
        """The setpoints, then the disturbances."""
        return self.values[:, : self.spec.input_count]

    @cached_property
    def outputs(self) -> np.ndarray:
        """The objective, then each limit's column."""
        return self.values[:, self.spec.output_places]

    @cached_property
    def ends(self) -> np.ndarray:
        """The rows that have a whole window behind them."""
        return np.flatnonzero(self.streak >= self.window)

    def blocks(self, values: np.ndarray, edges: Edges) -> np.ndarray:
        """(ends, blocks, columns): the past of `values` at each of `ends`."""
        return lagged(values.astype(float), edges)[self.ends - edges[-1] + 1].astype(np.float32)

    def split(self) -> tuple["Dataset", "Dataset"]:
        """The earlier rows to fit on, and the later ones to test on. No test row's outcome is in the first."""
        cut = self.ends[round(len(self.ends) * (1 - HELD_OUT))]
        return self.rows(0, cut), self.rows(cut - self.window + 1, len(self))

    def rows(self, start: int, stop: int) -> "Dataset":
        return replace(
            self,
            values=self.values[start:stop],
            streak=np.minimum(self.streak[start:stop], np.arange(stop - start) + 1),
        )

    def without(self, start: int, stop: int) -> "Dataset":
        before, after = self.rows(0, start), self.rows(stop, len(self))
        return replace(self, values=np.r_[before.values, after.values], streak=np.r_[before.streak, after.streak])

    def stretches(self, rng: np.random.Generator, count: int, length: int) -> np.ndarray:
        """(count, length): rows that follow each other. Where the log has no run so long, one goes back and forth."""
        longest = int(min(length, np.quantile(self.streak[self.ends], 0.75)))
        last = rng.choice(np.flatnonzero(self.streak >= longest), count)
        there_and_back = np.r_[np.arange(longest), np.arange(longest)[::-1]]
        return last[:, None] - longest + 1 + there_and_back[np.arange(length) % len(there_and_back)]
