"""`prepare`: the one way from a log's tables to the rows that training, advice and inspection use."""

from dataclasses import dataclass
from datetime import timedelta, tzinfo
from functools import cached_property
from typing import Any

import numpy as np

from trimtab.files.errors import InputError, refuse, suggest
from trimtab.files.settings import spell_duration
from trimtab.files.tables import Paths, frame_table, open_tables
from trimtab.files.text import match_name
from trimtab.files.times import SECOND, microseconds, moment
from trimtab.plant.formulas import Formulas
from trimtab.plant.logs.readings import Readings, Series, read_readings
from trimtab.plant.logs.resample import resample, row_times, usual_hold
from trimtab.plant.logs.sources import TAG_NAMES, VALUE_NAMES, Source
from trimtab.plant.logs.tally import Tally
from trimtab.plant.spec import Column, Spec

Rows = Paths | Any
"""Files, folders of them, or a polars or pandas frame."""


@dataclass
class Log:
    spec: Spec
    """With what the log settled by itself filled in, so that later rows are read the same way."""
    formulas: Formulas
    times: np.ndarray
    values: np.ndarray
    """(rows, spec.names), NaN where a value is missing or the plant is not running."""
    setpoints: np.ndarray
    """The newest rows' setpoints, whether the plant is running or not."""
    running: np.ndarray
    rows_read: int
    tally: Tally
    zone: tzinfo | None = None
    dated: bool = True

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.values[:, self.spec.names.index(name)]

    @cached_property
    def streak(self) -> np.ndarray:
        """How many complete rows, one period apart, end at each row. 0 where the row itself is not complete."""
        complete = np.ones(len(self), bool)
        for column in self.values.T:
            complete &= ~np.isnan(column)
        follows = np.r_[False, complete[:-1] & (np.diff(self.times) == microseconds(self.spec.period))]
        rows = np.arange(len(self))
        return np.where(complete, rows + 1 - np.maximum.accumulate(np.where(follows, 0, rows)), 0)

    def when(self, row: int) -> str:
        time = self.times[row]
        return moment(time, self.zone).isoformat(" ") if self.dated else f"{time / SECOND:.12g} s"


def open_log(rows: Rows, spec: Spec) -> list[Source]:
    if hasattr(rows, "columns") or isinstance(rows, dict):
        return [Source.of(frame_table(rows), spec.long)]
    long = [spec.long.tag, spec.long.value] if spec.long else [*TAG_NAMES, *VALUE_NAMES]
    return [Source.of(table, spec.long) for table in open_tables(rows, [spec.time, *spec.names, *long], spec)]


def prepare(sources: list[Source], spec: Spec, trained: Formulas | None = None) -> Log:
    """With the formulas of a `trained` model, the rows are recent ones, and end at the newest reading."""
    formulas = trained or Formulas.of(spec, lambda name: any(match_name(name, s.names) for s in sources), "The spec")
    used = {match_name(column, spec.columns) for column in formulas.columns}
    unused = sorted(spec.columns.keys() - used)
    refuse(
        "The spec", [f"[columns] has {key!r}, which nothing uses. {suggest(key, formulas.columns)}" for key in unused]
    )
    tally = Tally()
    readings = read_readings(sources, spec.time, formulas.columns, spec, spec.good_quality, tally)
    if not trained and len(readings.stamps) > 3 and (step := np.median(np.diff(readings.stamps))) > longest_gap(spec):
        usual = spell_duration(timedelta(microseconds=step))
        raise InputError(
            f"{sources[0].table.place}: readings are {usual} apart, but the period is {spell_duration(spec.period)}. "
            f'Set period = "{usual}" or, if values are stored only on change, '
            "set max_gap to the longest normal silence."
        )
    return even_rows(readings, spec, formulas, tally, end_at_newest=bool(trained))


def longest_gap(spec: Spec) -> int:
    """In microseconds, the longest silence that does not break a run of rows."""
    period = microseconds(spec.period)
    return max(microseconds(spec.max_gap), period) if spec.max_gap else 2 * period - period // 10


def even_rows(readings: Readings, spec: Spec, formulas: Formulas, tally: Tally, end_at_newest: bool) -> Log:
    """Takes each series out of `readings` as it goes, so that a large log is not held twice."""
    period, max_gap = microseconds(spec.period), longest_gap(spec)
    times = row_times(readings.stamps, period, max_gap, len(formulas.columns), end_at_newest)
    columns, settings = {}, {}
    for name in formulas.columns:
        key = match_name(name, spec.columns)
        column, series = spec.columns[key] if key else Column(), readings.series.pop(name)
        if column.hold is None:
            hold = usual_hold(series, readings.stamps, period, max_gap, name in spec.actions)
            column = column.model_copy(update={"hold": timedelta(microseconds=hold)})
        else:
            hold = microseconds(column.hold)
        settings[name] = column
        series = _as_known(name, series, column, tally)
        columns[name] = resample(
            series, times, period, hold, max_gap, average=name not in spec.actions and hold <= max_gap
        )
    columns = formulas.derive(columns, len(times))
    running = np.nan_to_num(columns[spec.running]) != 0 if spec.running else np.ones(len(times), bool)
    tally.rows(len(times) - int(running.sum()), "the plant is not running")
    values = np.empty((len(times), len(spec.names)), order="F")
    for place, name in enumerate(spec.names):
        values[:, place] = columns.pop(name)
        if missing := np.count_nonzero(np.isnan(values[:, place]) & running):
            tally.rows(int(missing), f"no value of {name} at the row's time")
    setpoints = values[-1000:, : len(spec.actions)].copy()
    values[~running] = np.nan
    settled = {"date_order": readings.form.date_order, "decimal": readings.form.decimal, "columns": settings}
    return Log(
        spec.model_copy(update=settled),
        formulas,
        times,
        values,
        setpoints,
        running,
        readings.rows,
        tally,
        readings.zone,
        readings.dated,
    )


def _as_known(name: str, series: Series, column: Column, tally: Tally) -> Series:
    """The readings that are possible, at the times when they became known."""
    times, values = series
    if column.min is not None or column.max is not None:
        impossible = (values < (-np.inf if column.min is None else column.min)) | (
            values > (np.inf if column.max is None else column.max)
        )
        tally.cells(impossible.sum(), name, "outside the column's min and max")
        values = np.where(impossible, np.nan, values)
    return Series(times + microseconds(column.delay) if column.delay else times, values)
