"""A date in one column and a clock time in another, which the name `Date + Time` joins."""

from typing import Literal

import polars as pl

from trimtab.files.errors import InputError

JOIN = " + "
_CLOCK = r"^\d{1,2}:\d\d(:\d\d([.,:]\d+)?)? ?([AaPp][Mm])?$"
_DATE = r"^([A-Za-z]{3,9},? )?(\w{1,9}[-/. 年]+\w{1,9}[-/., 月]+\d{1,4}日?|(19|20)\d\d[01]\d[0-3]\d)$"


def half_of(cells: pl.Series) -> Literal["date", "clock"] | None:
    """Whether a column holds only dates, or only clock times."""
    if cells.dtype.is_float() or cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        return None
    text = _as_text(cells.head(1000).drop_nulls())
    if text.str.contains(_CLOCK).sum() * 2 > len(text):
        return "clock"
    return "date" if text.str.contains(_DATE).sum() * 2 > len(text) else None


def joined(halves: dict[str, pl.Series], place: str) -> pl.Series:
    """The text of each moment, from the two columns in either order."""
    named = [cells.alias(name) for name, cells in halves.items()]
    first, second = named[0], named[-1]
    date, clock = (second, first) if half_of(first) == "clock" else (first, second)
    for cells, half, what in [(date, "date", "dates"), (clock, "clock", "clock times")]:
        if cells.count() and half_of(cells) != half:
            raise InputError(
                f"{place}: {cells.name!r} does not hold only {what}. A plus sign here joins a column of dates and a "
                "column of clock times. Name those, or one column."
            )
    return _as_text(date) + " " + _as_text(clock)


def _as_text(cells: pl.Series) -> pl.Series:
    """Excel gives a clock time its day zero, and a date its midnight."""
    if isinstance(cells.dtype, pl.Duration):
        cells = cells.dt.total_nanoseconds().cast(pl.Time, strict=False)
    text = cells.dt.to_string() if cells.dtype.is_temporal() else cells.cast(pl.String)
    return text.str.strip_chars().str.replace(r"^1899-12-3\d ", "").str.replace(r" 0?0:00(:00(\.0+)?)?$", "")
