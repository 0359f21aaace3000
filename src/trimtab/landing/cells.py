"""A small table's columns as text, numbers or times, with errors that name the line."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from trimtab.files.errors import refuse
from trimtab.files.format import TableFormat
from trimtab.files.numbers import NumberReader
from trimtab.files.tables import LINE
from trimtab.files.times import Times, read_times
from trimtab.landing.clock import Clock

_BLANKS = ["", "na", "n/a", "nan", "null", "none", "-", "#n/a"]


@dataclass(frozen=True)
class Cells:
    rows: pl.DataFrame
    place: str
    form: TableFormat

    def at(self, row: int | np.integer) -> str:
        return f"line {self.rows[LINE][int(row)]}"

    def text(self, column: str | None) -> np.ndarray:
        """Empty where a cell is, or says that it is."""
        if column is None:
            return np.full(len(self.rows), "", object)
        cells = self.rows[column]
        if cells.dtype.is_float() and (cells % 1 == 0).all():  # a spreadsheet holds runway 27 as 27.0
            cells = cells.cast(pl.Int64, strict=False)
        text = cells.cast(pl.String).fill_null("").str.strip_chars()
        return np.where(text.str.to_lowercase().is_in(_BLANKS), "", text.to_numpy())

    def numbers(self, column: str | None) -> np.ndarray:
        if column is None:
            return np.full(len(self.rows), np.nan)
        values = NumberReader(self.place, self.form.decimal).read([self.rows[column]], self.rows[LINE])[column].values
        return self._all_read(column, values, "a finite number")

    def moments(self, column: str) -> Times:
        return read_times(self.rows[column], self.rows[LINE], self.place, self.form)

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
