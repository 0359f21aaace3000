"""The time of each row in a log's tables."""

from dataclasses import replace

import numpy as np
import polars as pl

from trimtab.files.errors import InputError
from trimtab.files.halves import half_of
from trimtab.files.tables import LINE
from trimtab.files.times import DAY, SECOND, AmbiguousDatesError, Times, microseconds, moment, read_times
from trimtab.plant.logs.sources import Cells
from trimtab.plant.logs.survey import Survey, lost_decimals, lost_decimals_note, raw_columns
from trimtab.plant.logs.tally import Tally
from trimtab.plant.spec import LogFormat

_HOUR = 3600 * SECOND


def read_stamps(tables: list[Cells], form: LogFormat) -> tuple[list[Times], str | None]:
    """Each table's times, and the order of the dates. An ambiguous file takes the order that the others show."""
    read: list[Times | None] = []
    for cells in tables:
        try:
            read.append(_stamps(cells, form))
        except AmbiguousDatesError:
            read.append(None)
    orders = {times.date_order for times in read if times} - {None}
    if len(orders) == 1:
        form = form.model_copy(update={"date_order": orders.pop()})
    return [times or _settled_stamps(cells, form) for cells, times in zip(tables, read, strict=True)], form.date_order


def _settled_stamps(cells: Cells, form: LogFormat) -> Times:
    try:
        return _stamps(cells, form)
    except AmbiguousDatesError as error:
        # A spreadsheet that has shortened the dates has often damaged the numbers too, which no setting mends.
        note = lost_decimals_note(list(lost_decimals(raw_columns(cells.source, form.decimal))))
        raise AmbiguousDatesError(f"{error} {note}".strip()) from None


def _stamps(cells: Cells, form: LogFormat) -> Times:
    written, place = cells.time, cells.source.table.place
    if written.name == LINE:
        return Times(pl.Series(np.arange(len(written)) * microseconds(form.period)), dated=False, elapsed=True)
    times = read_times(written, cells.lines, place, form, cells.groups)
    if times.values.count() * 2 < max(written.count(), 1):
        row = int((written.is_not_null() & times.values.is_null()).arg_max() or 0)
        raise InputError(
            f"{place}, line {cells.lines[row]}: {written[row] or ''!r} in {written.name!r} is not a time, nor are "
            "most others. Name the right column as time, or write times like 2025-03-31 14:05:00."
        )
    may_be_half = not times.dated or times.values.head(100).n_unique() * 2 <= min(len(written), 100)
    if may_be_half and (half := half_of(written)):
        if both := Survey.of(cells.source.table).date_and_clock():
            raise InputError(
                f"{place}: the date and the time of day are in separate columns, and {written.name!r} is only one. "
                f'Set time = "{both}".'
            )
        if half == "clock" and cells.groups is None:
            times = replace(times, values=_past_midnight(times.values))
    cells.time = written.clear()
    return times


def _past_midnight(clock: pl.Series) -> pl.Series:
    """Clock times that are in order move on a day when they wrap."""
    days = np.unwrap(clock.drop_nulls().to_numpy(), period=DAY)
    steps = np.diff(days)
    in_order = (steps >= 0).all() or (steps <= 0).all()
    return clock.scatter(clock.is_not_null().arg_true(), days - days.min() // DAY * DAY) if in_order else clock


def repeated_hours(when: np.ndarray, known: np.ndarray, tally: Tally) -> np.ndarray:
    """Where a log that is otherwise in order goes back an hour at night. Without a zone, those rows have no place."""
    times = when if known.all() else when[known]
    steps = np.diff(times)
    back, repeated = np.flatnonzero(steps < 0), np.zeros(len(when), bool)
    if len(back) * 100 < len(times) + 100:
        for row in back[(steps[back] >= -_HOUR) & (steps[back] <= -_HOUR // 2)]:
            if (moment(times[row + 1]).hour + 1) % 24 <= 4:
                repeated |= known & (when >= times[row + 1]) & (when <= times[row])
    tally.rows(repeated.sum(), "the clock went back an hour; set time_zone to keep these")
    return repeated
