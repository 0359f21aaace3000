"""Which day a flight's clock time is on, where the table has no dates. The order of the rows never decides it."""

import numpy as np

from trimtab.files.errors import InputError
from trimtab.landing.airport import Airport

_DAY = 86_400


def on_one_day(seconds: np.ndarray, airport: Airport, place: str) -> np.ndarray:
    """Seconds since the midnight before the first flight. They run on past the next."""
    if airport.day_starts is not None:
        start = 3600 * airport.day_starts.hour + 60 * airport.day_starts.minute + airport.day_starts.second
        return seconds + _DAY * (seconds < start)
    remedy = 'Add the dates or, if they are all within 24 hours, say from when, as in day_starts = "04:00".'
    if _may_be_several_days(seconds):
        raise InputError(
            f"{place}: the targets have no dates, and go round the clock more than once. They may be several days, or "
            f"one day in groups. {remedy}"
        )
    ordered = np.sort(seconds)
    lulls = np.diff(ordered, prepend=ordered[-1] - _DAY)
    # A day may start in any lull that no flight can be moved across. The schedule is then the same.
    needed = (airport.max_delay + airport.max_advance).total_seconds() + airport.longest_separation
    if lulls.max() < min(needed, _DAY / 2):
        raise InputError(f"{place}: the targets have no dates, and no lull shows where their day starts. {remedy}")
    return seconds + _DAY * (seconds < ordered[lulls.argmax()])


def _may_be_several_days(seconds: np.ndarray) -> bool:
    """Whether the rows, read as roughly in order of time, span 24 hours or more."""
    in_order = np.unwrap(seconds, period=_DAY)
    steps = np.diff(in_order)
    forwards = (steps > -_DAY / 8).all() or (steps < _DAY / 8).all()
    return bool(forwards and np.abs(steps).sum() < 1.5 * np.ptp(in_order) and np.ptp(in_order) >= _DAY)
