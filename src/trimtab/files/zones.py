"""From a local clock to UTC, by the rules of `zoneinfo`. Polars has a copy of its own, which may differ from those."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

_MICROSECOND = timedelta(microseconds=1)
_QUARTER_HOUR, _MONTH = timedelta(minutes=15) // _MICROSECOND, timedelta(days=30) // _MICROSECOND


def to_utc(clock: pl.Series, zone: ZoneInfo, groups: pl.Series | None) -> tuple[pl.Series, bool]:
    """Microseconds in UTC, and whether any is in an hour that the clock showed twice.

    A time in that hour is the later one once the clock has gone back. It is null if the rows are in no order, as is a
    time that the clock skipped. `groups` tells apart the series in a column that holds several.
    """
    early, late = (clock - offsets for offsets in _offsets(clock, zone))
    rows = pl.DataFrame({"early": early, "late": late, "group": groups}).with_row_index().filter(early != late)
    if rows.is_empty():
        return early, False
    forwards, backwards = int(clock.diff().gt(0).sum()), int(clock.diff().lt(0).sum())
    direction = -1 if backwards > forwards else 1
    back = (pl.col("early").diff() * direction <= 0).fill_null(False)
    turns = rows.select(back.cum_sum().over("group", pl.col("early") // _MONTH)).to_series()
    later = rows.filter((turns > 0) == (direction > 0))
    unplaced = rows.filter(pl.col("early") > pl.col("late")) if turns.le(2).all() else rows
    return early.scatter(later["index"], later["late"]).scatter(unplaced["index"], None), True


def _offsets(clock: pl.Series, zone: ZoneInfo) -> list[pl.Series]:
    """For the first time that the clock showed each value, and for the second. Clocks change on a quarter hour."""
    quarters, places = np.unique(clock.fill_null(0).to_numpy() // _QUARTER_HOUR, return_inverse=True)
    starts = [datetime(1970, 1, 1) + timedelta(minutes=15 * quarter) for quarter in quarters.tolist()]
    return [
        pl.Series(
            np.array([(zone.utcoffset(s.replace(fold=fold)) or timedelta()) // _MICROSECOND for s in starts])[places]
        )
        for fold in (0, 1)
    ]
