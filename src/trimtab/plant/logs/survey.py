"""A first look at every column of a log, before there is a spec or outside of it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from trimtab.files.errors import InputError
from trimtab.files.format import TableFormat
from trimtab.files.numbers import NumberReader
from trimtab.files.tables import LINE, Table
from trimtab.files.text import fold
from trimtab.files.times import read_times
from trimtab.plant.logs.sources import Source

_TIME_WORDS = (
    "timestring",
    "timestamp",
    "datetime",
    "time",
    "date",
    "zeit",
    "时间",
    "時間",
    "日期",
    "elapsed",
    "seconds",
    "sec",
)


@dataclass(frozen=True)
class Survey:
    """The first batch of a table's rows."""

    table: Table
    rows: pl.DataFrame

    @staticmethod
    def of(table: Table) -> "Survey":
        single = [name for name in table.names if table.names.count(name) == 1]
        rows = next(table.batches(single), None) if single else None
        if rows is None or rows.is_empty():
            raise InputError(f"{table.place}: there are no rows of data. Export the log again.")
        return Survey(table, rows)

    def numbers(self, decimal: str | None) -> dict[str, np.ndarray]:
        """The columns that hold numbers."""
        cells = [
            column
            for column in self.rows.drop(LINE)
            if column.dtype.is_numeric() or column.dtype in (pl.String, pl.Boolean)
        ]
        read = NumberReader(self.table.place, decimal).read(cells, self.rows[LINE])
        return {name: n.values for name, n in read.items() if np.isfinite(n.values).sum() > 0.2 * (~n.empty).sum()}

    def time_column(self, numeric: list[str]) -> str:
        """The column of dates and times or, if there is none, a column of numbers that is named as time."""
        top, form = self.rows.head(200), TableFormat(date_order="dmy")
        dated = {}
        for name in top.drop(LINE, *numeric).columns:
            try:
                values = read_times(top[name], top[LINE], self.table.place, form).values
            except InputError:
                return name  # it holds times, and reading the whole log will say what is wrong with them
            if values.null_count() * 2 < len(values):
                dated[name] = values.n_unique()
        named = [name for word in _TIME_WORDS for name in numeric if word in fold(name)] + [
            name for name in numeric if fold(name) in ("t", "t(s)", "t[s]", "ts")
        ]
        if not (dated or named):
            raise InputError(
                f'{self.table.place}: no column holds dates or times. Add one, or name a column of elapsed seconds "time".'
            )
        return max(dated, key=lambda name: dated[name]) if dated else named[0]


def measured_columns(source: Source, numeric: list[str], time: str) -> list[str]:
    if source.layout:
        return source.names
    return [name for name in numeric if name != time and name not in source.quality_columns.values()]
