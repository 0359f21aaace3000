"""Between the numbers that solvers use and the times that users write."""

from dataclasses import dataclass
from datetime import tzinfo

import numpy as np

from trimtab.files.errors import InputError
from trimtab.files.times import DAY, SECOND, Times, moment
from trimtab.landing.airport import Airport
from trimtab.landing.days import on_one_day

_DAY_SECONDS = DAY // SECOND


def significant(value: float, digits: int = 12) -> float:
    """Without the noise of floating-point sums, in any units."""
    return float(f"{value:.{digits}g}")


@dataclass(frozen=True)
class Clock:
    """Seconds since `origin` or, with no origin, an OR-Library file's own units."""

    origin: int | None = None
    zone: tzinfo | None = None
    dated: bool = True
    day_inferred: bool = False
    """Whether trimtab chose where the day starts, among clock times with no date."""

    @staticmethod
    def of_targets(targets: Times, airport: Airport, place: str) -> tuple["Clock", np.ndarray]:
        """The clock on which `targets` start near zero, and their values on it."""
        seconds, undated = targets.values.to_numpy() / SECOND, not (targets.dated or targets.elapsed)
        if undated:
            known = ~np.isnan(seconds)
            seconds[known] = on_one_day(seconds[known], airport, place)
        origin = int(np.nanmin(seconds) // _DAY_SECONDS) * _DAY_SECONDS
        clock = Clock(origin * SECOND, targets.zone, targets.dated, undated and airport.day_starts is None)
        return clock, np.round(seconds - origin, 3)

    def read(self, times: Times, near: np.ndarray, what: str) -> np.ndarray:
        """A time with no date is taken on the day that puts it closest to `near`."""
        if times.values.null_count() == len(times.values):
            return np.full(len(times.values), np.nan)
        if times.dated and (not self.dated or bool(times.zone) != bool(self.zone)):
            raise InputError(
                f"{what} and the targets must both have a date and a time zone, or both lack it. "
                "Write them alike, or set time_zone."
            )
        seconds = np.round((times.values - (self.origin or 0)).to_numpy() / SECOND, 3)
        if times.dated or (times.elapsed and not self.dated):
            return seconds
        if self.zone:
            seconds -= [0 if np.isnan(time) else self._offset(time) for time in near]
        return seconds + _DAY_SECONDS * np.round((near - seconds) / _DAY_SECONDS)

    def _offset(self, time: float) -> float:
        offset = moment((self.origin or 0) + time * SECOND, self.zone).utcoffset()
        return offset.total_seconds() if offset else 0

    def show(self, time: float) -> str | float:
        """ISO 8601, or a plain number."""
        if self.origin is None:
            return int(time) if time == int(time) else significant(time, 15)
        when = moment(self.origin + round(time * SECOND), self.zone)
        return (when if self.dated else when.time()).isoformat().replace("+00:00", "Z")

    def plotted(self, times: np.ndarray) -> list[str] | np.ndarray:
        if self.origin is None:
            return times
        return [f"{moment(self.origin + time * SECOND, self.zone):%Y-%m-%d %H:%M:%S}" for time in times]

    @property
    def unit(self) -> str:
        return "time units" if self.origin is None else "s"
