"""A first look at every column of a log, before there is a spec or outside of it."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from trimtab.files.errors import InputError, some_of
from trimtab.files.format import TableFormat
from trimtab.files.halves import JOIN, half_of
from trimtab.files.tables import LINE, Table, is_pattern
from trimtab.files.text import fold
from trimtab.files.times import read_times
from trimtab.plant.logs import faults
from trimtab.plant.logs.sources import Source

REEXPORT = "Export the log again, without passing it through a spreadsheet."
_TIME_NAME = re.compile(
    r"(local|utc|unix|epoch|sim|simulation|elapsed|sample|excel)?"
    r"(time(stamp|string)?|date(time)?|zeit(stempel)?|时间|時間|日期|elapsed|epoch|seconds?|secs?|ts?)"
    r"(\W*(utc|local|ms|s|sec|seconds|min|minutes|h|hr|hours|d|days)\W*)?"
)
"""A whole name, once folded. `residence_time` is a measurement."""


@dataclass(frozen=True)
class Survey:
    """The first batch of a table's rows."""

    table: Table
    rows: pl.DataFrame

    @staticmethod
    def of(table: Table) -> "Survey":
        counts = Counter(table.names)
        single = [name for name in table.names if counts[name] == 1 and not is_pattern(name)]
        rows = next(table.batches(single), None) if single else None
        if rows is None or rows.is_empty():
            raise InputError(f"{table.place}: there are no rows of data. Export the log again.")
        return Survey(table, rows)

    def numbers(self, decimal: str | None) -> dict[str, np.ndarray]:
        """The columns that hold numbers."""
        cells = [c for c in self.rows.drop(LINE) if c.dtype.is_numeric() or c.dtype in (pl.String, pl.Boolean)]
        read = self.table.number_reader(decimal).read(cells, self.rows[LINE])
        return {name: n.values for name, n in read.items() if np.isfinite(n.values).sum() > 0.2 * (~n.empty).sum()}

    def date_and_clock(self) -> str | None:
        """The name that joins them, if the table has a column of dates and a column of clock times."""
        halves = {half_of(column): column.name for column in reversed(self.rows.drop(LINE).get_columns())}
        return halves["date"] + JOIN + halves["clock"] if {"date", "clock"} <= halves.keys() else None

    def time_column(self, numeric: list[str]) -> str | None:
        """The column of dates and times or, if there is none, a column of numbers that is named as time."""
        if dated := self._dated(numeric):
            best = max(dated, key=lambda column: (half_of(column) is None, column.n_unique()))
            return (half_of(best) and self.date_and_clock()) or best.name
        return next((name for name in numeric if _TIME_NAME.fullmatch(fold(name))), None)

    def only_time_column(self) -> str | None:
        dated = self._dated(numeric := list(self.numbers(".")))
        halves = len(dated) == 2 and self.date_and_clock()
        return self.time_column(numeric) if len(dated) <= 1 or halves else None

    def _dated(self, numeric: list[str]) -> list[pl.Series]:
        return [column for column in self.rows.head(200).drop(LINE, *numeric) if self._holds_times(column)]

    def _holds_times(self, cells: pl.Series) -> bool:
        if cells.dtype != pl.String:
            return cells.dtype.is_temporal()
        try:
            return read_times(cells, self.rows[LINE], self.table.place, TableFormat()).values.count() * 2 > len(cells)
        except InputError:
            return True  # reading the whole log will say what is wrong with them


def measured_columns(source: Source, numeric: list[str], time: str) -> list[str]:
    if source.layout:
        return source.names
    others = {time, *time.split(JOIN), *source.quality_columns.values()}
    return [name for name in numeric if name not in others]


def raw_columns(source: Source, decimal: str | None) -> dict[str, np.ndarray]:
    """A wide table's first rows as they were written, in every column of numbers."""
    return {} if source.layout else Survey.of(source.table).numbers(decimal or ".")


def lost_decimals(columns: dict[str, np.ndarray]) -> dict[str, int]:
    """How many values have lost their decimal point, in each column where some have."""
    return {name: count for name, values in columns.items() if (count := int(faults.lost_decimals(values).sum()))}


def lost_decimals_note(names: list[str]) -> str:
    return (
        f"Decimal points are lost in {some_of(names)}, where some values are 100 or more times too large. {REEXPORT}"
        if names
        else ""
    )
