"""Readings onto evenly spaced times. A row's values come only from readings at or before its time."""

import numpy as np

from trimtab.files import limits
from trimtab.plant.logs.readings import Series

FOREVER = 9 * 10**15
"""In microseconds, a hold with no end."""


def row_times(stamps: np.ndarray, period: int, max_gap: int, columns: int, end_at_newest: bool) -> np.ndarray:
    """The times, `period` apart, at which the log is alive. A silence longer than `max_gap` has no rows."""
    phase = stamps[-1] if end_at_newest else _phase(stamps, period)
    breaks = np.flatnonzero(np.diff(stamps) > max_gap)
    # A row takes the readings of the period up to its time, so a stamp belongs to the row at or after it.
    first, last = (-((phase - stamps[ends]) // period) for ends in (np.r_[0, breaks + 1], np.r_[breaks, -1]))
    first[1:] = np.maximum(first[1:], last[:-1] + 1)
    counts = np.maximum(last - first + 1, 0)
    limits.check_limit(
        "The log at this period", "cells", int(counts.sum()) * columns, limits.LOG_CELLS, "Set a longer period."
    )
    return phase + period * (np.arange(counts.sum()) + np.repeat(first - np.cumsum(counts) + counts, counts))


def _phase(stamps: np.ndarray, period: int) -> int:
    """Where in the period rows fall: just after the stamps that jitter about one place, or else on round times."""
    phases = stamps[:: len(stamps) // 10_000 + 1] % period
    mean = np.exp(2j * np.pi * phases / period).mean()
    if abs(mean) < 0.5:
        return 0
    centre = round(np.angle(mean) / (2 * np.pi) * period)
    return centre + int(np.quantile((phases - centre + period // 2) % period - period // 2, 0.98, method="higher"))


def usual_hold(series: Series, stamps: np.ndarray, period: int, max_gap: int, is_setpoint: bool) -> int:
    """How long a reading stands, judged by how the column was logged.

    A column with a reading in nearly every row is missing where it has none. In a sparser one, a setpoint is stored on
    change and stands until the next, and a measurement stands for twice its longer intervals.
    """
    if series.times is stamps or len(series.times) > 0.9 * min(len(stamps), (stamps[-1] - stamps[0]) / period):
        return max_gap
    if is_setpoint or len(series.times) < 2:
        return FOREVER
    return max(max_gap, 2 * int(np.quantile(np.diff(series.times), 0.95)))


def resample(series: Series, rows: np.ndarray, period: int, hold: int, max_gap: int, average: bool) -> np.ndarray:
    """The newest reading at each row or, with `average`, the mean of those since the row before."""
    times, values = series
    if len(times) == len(rows) and np.array_equal(times, rows):
        return values
    if not len(times):
        return np.full(len(rows), np.nan)
    end = np.searchsorted(times, rows, "right")
    newest = np.maximum(end - 1, 0)
    age = rows - times[newest]
    if hold <= max_gap:  # a column with no hold of its own is carried over jitter, but not over a lost reading
        stands = (age < period) | (
            (end < len(times)) & (times[np.minimum(end, len(times) - 1)] - times[newest] <= hold)
        )
    else:
        stands = age <= hold
    result = np.where((end > 0) & stands, values[newest], np.nan)
    start = np.searchsorted(times, rows - period, "right")
    if average and (several := end - start > 1).any():
        bounds = np.c_[start, end][several].ravel()
        total, count = (np.add.reduceat(np.r_[x, 0], bounds)[::2] for x in (np.nan_to_num(values), ~np.isnan(values)))
        result[several] = np.where(2 * count >= (end - start)[several], total / np.maximum(count, 1), np.nan)
    return result
