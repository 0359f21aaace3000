"""Cells as numbers, in the spellings of people and spreadsheets. Any other text is a missing value."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from trimtab.files.errors import InputError

_SPELLINGS = {
    ".": r"^[-+]?(([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d*)?|\.\d+)([eE][-+]?\d+)?$",
    ",": r"^[-+]?(([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d*)?|,\d+)([eE][-+]?\d+)?$",
}
_SWITCH_WORDS = {"true": "1", "false": "0", "on": "1", "off": "0", "yes": "1", "no": "0"}
_FEW_ROWS = 1_000
_UNIT = r"\d\s*([^\d\s.,)\-:/][^.,:]*)$"


@dataclass
class Numbers:
    values: np.ndarray
    """NaN where a cell is empty or holds no finite number."""
    empty: np.ndarray
    refused: Counter[str]
    """The text of the cells that are neither empty nor numbers."""

    @staticmethod
    def of(values: np.ndarray) -> "Numbers":
        return Numbers(values, np.isnan(values), Counter())


@dataclass
class NumberReader:
    """Reads one table's columns, and learns from them whether `1,234` or `1.234` has decimals or thousands."""

    place: str
    decimal: str | None = None
    separator: str | None = None
    elsewhere: Callable[[], set[str]] = set
    """The decimal marks in the rest of the table, which are looked for only to settle a doubt."""
    seen: set[str] = field(default_factory=set)
    """The decimal marks that some cell so far has left no doubt about."""

    def read(self, columns: list[pl.Series], lines: pl.Series) -> dict[str, Numbers]:
        if len(lines) <= _FEW_ROWS and columns and all(isinstance(column.dtype, pl.Float64) for column in columns):
            table = pl.DataFrame(columns).to_numpy(writable=True).T  # advice reads a few rows of many columns, often
            if np.isfinite(table).all():
                none = np.zeros(len(lines), bool)
                return {column.name: Numbers(own, none, Counter()) for column, own in zip(columns, table, strict=True)}
        text = [column for column in columns if not (column.dtype.is_numeric() or column.dtype == pl.Boolean)]
        values = {column.name: _cast(column) for column in columns}
        unusual = [column for column in text if values[column.name].null_count() > column.null_count()]
        if self.decimal == "," or "," in self.seen or any(map(_has_comma, unusual)) or self._doubts_points(text):
            unusual = text
        readings = {column.name: _readings(column) for column in unusual}
        marks = {name: _certain_marks(by_mark) for name, by_mark in readings.items()}
        self.seen.update(*marks.values())
        for column in unusual:
            values[column.name] = self._choose(column, readings[column.name], marks[column.name], lines)
        return {column.name: _numbers(column, values[column.name]) for column in columns}

    def _doubts_points(self, columns: list[pl.Series]) -> bool:
        """Where commas do not separate the cells, a point is taken for decimal only once some cell has shown it."""
        if self.separator in (None, ",") or self.decimal or self.seen:
            return False
        self.seen |= decimal_marks([column.head(100) for column in columns])
        return self.seen != {"."} and any(column.str.contains(".", literal=True).any() for column in columns)

    def _choose(self, cells: pl.Series, readings: dict[str, pl.Series], marks: set[str], lines: pl.Series) -> pl.Series:
        marks = marks or ({self.decimal} if self.decimal else self.seen)
        doubtful = (readings["."] != readings[","]).fill_null(False)
        if len(marks) != 1 and doubtful.any() and (marks or self._may_be_thousands(cells, readings, doubtful)):
            self.seen |= marks or self.elsewhere()
            marks = {self.decimal} if self.decimal else self.seen
            if len(marks) != 1:
                raise InputError(
                    f"{self.place}, line {lines.filter(doubtful)[0]}: {cells.filter(doubtful)[0]!r} in {cells.name!r} "
                    'may have decimals or thousands. Set decimal = "," or decimal = "." to say which mark is decimal.'
                )
        first, second = ",." if marks == {","} else ".,"
        return readings[first].fill_null(readings[second])

    def _may_be_thousands(self, cells: pl.Series, readings: dict[str, pl.Series], doubtful: pl.Series) -> bool:
        """Semicolons go with decimal commas. With tabs or bars, so does `1.200` beside `300`."""
        beside_whole_numbers = self.separator in ("\t", "|") and (readings["."] == readings[","]).any()
        return self.separator == ";" or bool(beside_whole_numbers) or _has_comma(cells.filter(doubtful))


def decimal_marks(columns: list[pl.Series]) -> set[str]:
    """The marks that some cell leaves no doubt about."""
    text = [column.rename("") for column in columns if column.dtype == pl.String]
    cells = pl.concat(text).str.strip_chars() if text else pl.Series([], dtype=pl.String)
    fits = {mark: cells.str.contains(pattern) for mark, pattern in _SPELLINGS.items()}
    return {mark for mark, other in [(".", ","), (",", ".")] if (fits[mark] & ~fits[other]).any()}


def _cast(column: pl.Series) -> pl.Series:
    kind = column.dtype
    if isinstance(kind, pl.Float64):
        return column
    if kind.is_nested() or isinstance(kind, pl.Object | pl.Binary | pl.Duration):
        raise InputError(f"The column {column.name!r} holds {kind} values, not numbers. Choose another.")
    plain = kind.is_numeric() or kind in (pl.Boolean, pl.String)
    return (column if plain else column.cast(pl.String)).cast(pl.Float64, strict=False)


def _has_comma(column: pl.Series) -> bool:
    return bool(column.cast(pl.String).str.contains(r"\d,\d").any())


def _readings(column: pl.Series) -> dict[str, pl.Series]:
    """The column's values if the point is its decimal mark, and if the comma is."""
    text = column.cast(pl.String).str.strip_chars()
    if len(odd := text.str.contains(r"[^0-9.,]").arg_true()):
        text = text.scatter(odd, _tidy(text.gather(odd), len(text) - text.null_count()))
    return {
        mark: text.zip_with(text.str.contains(pattern), pl.Series([None], dtype=pl.String))
        .str.replace_all("," if mark == "." else ".", "", literal=True)
        .str.replace(",", ".", literal=True)
        .cast(pl.Float64, strict=False)
        for mark, pattern in _SPELLINGS.items()
    }


def _tidy(text: pl.Series, column_cells: int) -> pl.Series:
    text = text.str.normalize("NFKC").str.replace_all("[\u2212\u2013]", "-")
    units = text.str.extract(_UNIT).drop_nulls().value_counts(sort=True, name="\0count")
    if len(units) and units.item(0, 1) * 2 > column_cells:
        text = text.str.strip_suffix(units.item(0, 0)).str.strip_chars()
    text = text.str.replace(r"^([-(]?)\p{Sc}\s*", "$1")
    text = text.str.replace(r"^\(([\d.,\s]+)\)$", "-$1").str.replace(r"^([\d.,\s]+)-$", "-$1")
    text = text.str.replace_all(r"[ '\u2019](\d{3})\b", "$1")
    return text.str.to_lowercase().replace(_SWITCH_WORDS)


def _certain_marks(readings: dict[str, pl.Series]) -> set[str]:
    pairs = [(".", ","), (",", ".")]
    return {mark for mark, other in pairs if (readings[mark].is_not_null() & readings[other].is_null()).any()}


def _numbers(cells: pl.Series, parsed: pl.Series) -> Numbers:
    values = parsed.to_numpy(writable=True)
    empty = np.zeros(len(values), bool)
    refused: Counter[str] = Counter()
    if not (finite := np.isfinite(values)).all():
        unread = np.flatnonzero(~finite)
        values[unread] = np.nan
        # A frame marks an empty cell with NaN, where a file's "NaN" is a failed reading.
        missing = cells.gather(unread).fill_nan(None) if cells.dtype.is_float() else cells.gather(unread)
        text = missing.cast(pl.String).str.strip_chars().fill_null("")
        empty[unread] = (text == "").to_numpy()
        refused.update(dict(text.filter(text != "").value_counts(name="\0count").rows()))
    return Numbers(values, empty, refused)
