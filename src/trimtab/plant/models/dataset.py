"""A prepared log as scaled arrays, which is what models and policies learn from."""

from dataclasses import dataclass, replace

import numpy as np

from trimtab.files.times import microseconds
from trimtab.plant.logs.prepare import Log
from trimtab.plant.logs.profile import Profile
from trimtab.plant.spec import Spec

HELD_OUT = 0.25


@dataclass(frozen=True)
class Dataset:
    spec: Spec
    profile: Profile
    values: np.ndarray
    """(rows, spec.names). Only complete rows are here."""
    skipped: np.ndarray
    """How many periods are missing before each row."""
    time_of_day: np.ndarray
    """From 0 to 1, on the plant's clock. All 0 if the log has no dates."""

    @staticmethod
    def of(log: Log, profile: Profile) -> "Dataset":
        kept = log.newest_complete_rows()
        skipped = np.diff(log.times[kept], prepend=log.times[kept[0]]) // microseconds(log.spec.period) - 1
        values = profile.scaled(log.values[kept])
        return Dataset(log.spec, profile, values, np.maximum(skipped, 0), log.time_of_day(kept))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def setpoints(self) -> np.ndarray:
        return self.values[:, : len(self.spec.actions)]

    @property
    def outputs(self) -> np.ndarray:
        """The objective, then each limit's column."""
        return self.values[:, self.spec.output_places]

    @property
    def split(self) -> int:
        """The first held-out row. Nothing from there on fits a model or makes a choice."""
        return round(len(self) * (1 - HELD_OUT))

    def rows(self, start: int, stop: int) -> "Dataset":
        kept = slice(start, stop)
        return replace(self, values=self.values[kept], skipped=self.skipped[kept], time_of_day=self.time_of_day[kept])

    def with_history(self, window: int) -> np.ndarray:
        """Which rows have `window` rows behind them. After a gap, twice its length is enough."""
        wait = np.minimum(2 * self.skipped, window)
        wait[0] = window
        rows = np.arange(len(self))
        return rows >= np.maximum.accumulate(rows + wait)

    def after_long_gap(self) -> np.ndarray:
        """Which rows do not continue from the one before, so that a store's level may jump there."""
        return np.r_[True, self.skipped[1:] > 2]
