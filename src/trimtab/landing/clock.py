"""Between the numbers that solvers use and the times that users write."""

from dataclasses import dataclass
from datetime import tzinfo

import numpy as np

from trimtab.files.errors import InputError
from trimtab.files.times import DAY, SECOND, Times, moment

_DAY_SECONDS = DAY // SECOND


@dataclass(frozen=True)
class Clock:
    """Seconds since `origin` or, with no origin, an OR-Library file's own units."""

    origin: int | None = None
    zone: tzinfo | None = None
    dated: bool = True

    @staticmethod
    def of_targets(targets: Times) -> tuple["Clock", np.ndarray]:
        """The clock on which `targets` start near zero, and their values on it."""
        seconds = targets.values.to_numpy() / SECOND
        if not targets.dated and np.nanmax(seconds) < _DAY_SECONDS:
            known = ~np.isnan(seconds)
            seconds[known] = _across_midnight(seconds[known])
        origin = int(np.nanmin(seconds) // _DAY_SECONDS) * _DAY_SECONDS
        return Clock(origin * SECOND, targets.zone, targets.dated), np.round(seconds - origin, 3)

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
        if times.dated:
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
            return int(time) if time == int(time) else round(float(time), 9)
        when = moment(self.origin + round(time * SECOND), self.zone)
        return (when if self.dated else when.time()).isoformat().replace("+00:00", "Z")

    def plotted(self, times: np.ndarray) -> list[str] | np.ndarray:
        if self.origin is None:
            return times
        return [f"{moment(self.origin + time * SECOND, self.zone):%Y-%m-%d %H:%M:%S}" for time in times]

    @property
    def unit(self) -> str:
        return "time units" if self.origin is None else "s"


def _across_midnight(seconds: np.ndarray) -> np.ndarray:
    """A list in time order moves on a day when its clock wraps. Any other starts after its longest lull."""
    in_order = np.unwrap(seconds, period=_DAY_SECONDS)
    steps = np.diff(in_order)
    if (steps > -_DAY_SECONDS / 8).all() and np.abs(steps).sum() < 1.5 * np.ptp(in_order):
        return in_order
    ordered = np.sort(seconds)
    first = ordered[np.diff(np.r_[ordered[-1] - _DAY_SECONDS, ordered]).argmax()]
    return seconds + _DAY_SECONDS * (seconds < first)
