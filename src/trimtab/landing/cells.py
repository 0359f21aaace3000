"""A small table's columns as text, numbers or times, with errors that name the line."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from trimtab.files.errors import InputError, refuse
from trimtab.files.format import TableFormat
from trimtab.files.numbers import NumberReader
from trimtab.files.tables import LINE, Table, whole_table
from trimtab.files.times import Times, read_times
from trimtab.landing.clock import Clock

_BLANKS = {"na", "n/a", "nan", "null", "none", "-"}
"""A spreadsheet's #N/A is not among them: it is a lookup that failed."""


@dataclass(frozen=True)
class Cells:
    rows: pl.DataFrame
    place: str
    form: TableFormat
    reader: NumberReader

    @staticmethod
    def of(tables: list[Table], names: list[str], most_rows: int, what: str, form: TableFormat) -> "Cells":
        place = ", ".join(table.place for table in tables)
        reader = next((table for table in tables if table.separator == ";"), tables[0]).number_reader(form.decimal)
        return Cells(whole_table(tables, names, most_rows, what), place, form, reader)

    def at(self, row: int | np.integer) -> str:
        return f"line {self.rows[LINE][int(row)]}"

    def written(self, column: str) -> np.ndarray:
        cells = self.rows[column]
        if cells.dtype.is_float() and (cells % 1 == 0).all():  # a spreadsheet holds runway 27 as 27.0
            cells = cells.cast(pl.Int64, strict=False)
        text = cells.dt.to_string() if isinstance(cells.dtype, pl.Duration) else cells.cast(pl.String)
        return text.fill_null("").str.strip_chars().to_numpy()

    def text(self, column: str | None) -> np.ndarray:
        """Empty where a cell is, or says that it is."""
        if column is None:
            return np.full(len(self.rows), "", object)
        return np.array(["" if text.lower() in _BLANKS else text for text in self.written(column)], object)

    def numbers(self, column: str | None) -> np.ndarray:
        if column is None:
            return np.full(len(self.rows), np.nan)
        values = self.reader.read([self.rows[column]], self.rows[LINE])[column].values
        return self._all_read(column, values, "a finite number")

    def moments(self, column: str) -> Times:
        times = read_times(self.rows[column], self.rows[LINE], self.place, self.form)
        if times.in_repeated_hour:
            raise InputError(
                f"{self.place}: some times in {column!r} are in the hour that the clocks of {self.form.time_zone} "
                "showed twice. Write the times in UTC, or with their offsets, as in 2026-10-25T02:30+02:00."
            )
        return times

    def times(self, column: str | None, clock: Clock, near: np.ndarray) -> np.ndarray:
        if column is None:
            return np.full(len(self.rows), np.nan)
        return self._all_read(column, clock.read(self.moments(column), near, f"{self.place}: {column!r}"), "a time")

    def _all_read(self, column: str, values: np.ndarray, what: str) -> np.ndarray:
        text = self.text(column)
        unread = np.flatnonzero(np.isnan(values) & (text != ""))
        refuse(
            self.place, [f"{self.at(i)}: {text[i]!r} in {column!r} is not {what}. Correct or clear it." for i in unread]
        )
        return values
