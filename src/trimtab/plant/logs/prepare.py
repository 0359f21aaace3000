"""`prepare`: the one way from a log's tables to the rows that training, advice and inspection use."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import timedelta, tzinfo
from functools import cached_property
from typing import Any

import numpy as np

from trimtab.files.errors import InputError, refuse, suggest
from trimtab.files.opening import Paths, open_tables
from trimtab.files.settings import spell_duration
from trimtab.files.tables import frame_table
from trimtab.files.text import match_name
from trimtab.files.times import DAY, SECOND, microseconds, moment
from trimtab.plant.formulas import Formulas
from trimtab.plant.logs import categories
from trimtab.plant.logs.readings import Readings, Series, read_readings
from trimtab.plant.logs.resample import resample, row_times, usual_hold
from trimtab.plant.logs.sources import TAG_NAMES, VALUE_NAMES, Source
from trimtab.plant.logs.tally import Tally
from trimtab.plant.spec import Column, Spec

Rows = Paths | Any
"""Files, folders of them, or a polars or pandas frame."""
MOST_ROWS = 200_000
"""Training uses the newest this many complete rows."""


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
    newest_labels: dict[str, str] = field(default_factory=dict)
    """For each text column, as it was written."""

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

    def newest_complete_rows(self) -> np.ndarray:
        return np.flatnonzero(self.streak)[-MOST_ROWS:]

    def time_of_day(self, rows: np.ndarray) -> np.ndarray:
        """From 0 to 1, on the clock of the log's time zone. All 0 if the log has no dates."""
        times = self.times[rows]
        if self.zone:
            hours, hour_of_row = np.unique(times - times % (3600 * SECOND), return_inverse=True)
            offsets = [microseconds(moment(hour, self.zone).utcoffset() or timedelta()) for hour in hours]
            times = times + np.array(offsets)[hour_of_row]
        return times % DAY / DAY * self.dated

    def when(self, row: int) -> str:
        time = self.times[row]
        return moment(time, self.zone).isoformat(" ") if self.dated else f"{time / SECOND:.12g} s"


def open_log(rows: Rows, spec: Spec) -> list[Source]:
    if hasattr(rows, "columns") or isinstance(rows, dict):
        return [Source.of(frame_table(rows), spec.long)]
    long = [spec.long.tag, spec.long.value] if spec.long else [*TAG_NAMES, *VALUE_NAMES]
    return [Source.of(table, spec.long) for table in open_tables(rows, [spec.time, *spec.names, *long], spec)]


def prepare(sources: list[Source], spec: Spec, trained: Formulas | None = None, with_sources: bool = False) -> Log:
    """With the formulas of a `trained` model, the rows are recent ones, and end at the newest reading.

    `with_sources` keeps the columns that the objective and the limits are computed from.
    """
    formulas = trained or Formulas.of(spec, lambda name: any(match_name(name, s.names) for s in sources), "The spec")
    spec = formulas.with_sources(spec) if with_sources else spec
    used = {match_name(column, spec.columns) for column in [*formulas.columns, *spec.names]}
    unused = sorted(spec.columns.keys() - used)
    refuse(
        "The spec", [f"[columns] has {key!r}, which nothing uses. {suggest(key, formulas.columns)}" for key in unused]
    )
    tally = Tally()
    text = spec.text_columns
    if not trained:
        undeclared = [name for name in spec.disturbances if name not in text and name not in spec.outputs]
        text += [name for source in sources for name in source.text_columns(undeclared)]
    readings = read_readings(sources, formulas.columns, spec, tally, text, whole_log=not trained)
    if not trained and len(readings.stamps) > 3 and (step := np.median(np.diff(readings.stamps))) > longest_gap(spec):
        usual = spell_duration(timedelta(microseconds=step))
        raise InputError(
            f"{sources[0].table.place}: readings are {usual} apart, but the period is {spell_duration(spec.period)}. "
            f'Set period = "{usual}" or, if values are stored only on change, '
            "set max_gap to the longest normal silence."
        )
    return even_rows(readings, spec, formulas, tally, end_at_newest=bool(trained), text=[] if trained else text)


def longest_gap(spec: Spec) -> int:
    """In microseconds, the longest silence that does not break a run of rows."""
    period = microseconds(spec.period)
    return max(microseconds(spec.max_gap), period) if spec.max_gap else 2 * period - period // 10


def even_rows(
    readings: Readings, spec: Spec, formulas: Formulas, tally: Tally, end_at_newest: bool, text: Collection[str] = ()
) -> Log:
    """`text` are the columns of labels whose categories this log may add to.

    Takes each series out of `readings` as it goes, so that a large log is not held twice.
    """
    period, max_gap = microseconds(spec.period), longest_gap(spec)
    times = row_times(readings.stamps, period, max_gap, len(formulas.columns), end_at_newest)
    columns, settings, newest_labels = {}, {}, {}
    for name in formulas.columns:
        key = match_name(name, spec.columns)
        column, series = spec.columns[key] if key else Column(), readings.series.pop(name)
        stepped = name in spec.actions or name in text or bool(column.categories)
        if column.hold is None:
            hold = usual_hold(series, readings.stamps, period, max_gap, stepped)
            column = column.model_copy(update={"hold": timedelta(microseconds=hold)})
        else:
            hold = microseconds(column.hold)
        series = _as_known(name, series, column, tally)
        columns[name] = resample(series, times, period, hold, max_gap, average=not stepped and hold <= max_gap)
        if stepped and name not in spec.actions:
            known = column.categories
            known = categories.categories_in(name, columns[name], readings.labels, known) if name in text else known
            column = column.model_copy(update={"categories": known})
            newest_labels[name] = readings.labels.get(columns[name][-1], "")
            columns[name] = categories.indices(columns[name], known)
        settings[name] = column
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
    derived = {name: spec.columns[key] for name in formulas.trees if (key := match_name(name, spec.columns))}
    settled = {key: getattr(readings.form, key) for key in ("date_order", "decimal", "quality_coding")}
    return Log(
        spec.model_copy(update=settled | {"columns": settings | derived}),
        formulas,
        times,
        values,
        setpoints,
        running,
        readings.rows,
        tally,
        readings.zone,
        readings.dated,
        newest_labels,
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
