"""A table from any source, as batches of cells.

Cells come as the file holds them. `numbers` and `times` give them their meaning.
"""

import operator
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from trimtab.files import limits
from trimtab.files.errors import InputError, refuse, suggest
from trimtab.files.halves import JOIN, joined
from trimtab.files.numbers import NumberReader, decimal_marks
from trimtab.files.text import match_name

LINE = "\0line"
"""The column, in every batch, that holds each row's line in the file."""


@dataclass(frozen=True)
class Table:
    place: str
    names: list[str]
    read: Callable[[list[int]], Iterable[pl.DataFrame]]
    """Batches that hold LINE, and then the columns at the given positions."""
    has_header: bool = True
    separator: str | None = None

    def number_reader(self, decimal: str | None) -> NumberReader:
        return NumberReader(self.place, decimal, self.separator, self._decimal_marks)

    def _decimal_marks(self) -> set[str]:
        """Those of the first batch that shows any, in all of the columns."""
        with naming_faults(self.place):
            batches = self.read(list(range(len(self.names))))
            return next(filter(None, (decimal_marks(batch.get_columns()) for batch in batches)), set())

    def find(self, name: str) -> str | None:
        return match_name(name, self.names)

    def has(self, name: str) -> bool:
        return bool(self._places(name))

    def missing(self, name: str) -> str:
        """Why `name` was not found, and what to do."""
        if not self.has_header:
            return (
                f"there is no column {name!r}, as there is no header row. Add one, or use {', '.join(self.names[:3])}."
            )
        garbled = "" if "".join(self.names).isascii() else " If the names are garbled, set encoding."
        return f"there is no column {name!r}. {suggest(name, self.names)}{garbled}"

    def batches(self, names: Iterable[str]) -> Iterator[pl.DataFrame]:
        """The columns `names`, under those spellings. Rows that are empty in all of them are left out."""
        places = {name: self._places(name) for name in names}
        refuse(self.place, [self.missing(name) for name, found in places.items() if not found])
        patterns = filter(is_pattern, places)
        refuse(self.place, [f"the name {name!r} would be taken for a pattern. Rename the column." for name in patterns])
        distinct, counts = sorted({place for found in places.values() for place in found}), Counter(self.names)
        repeated = [self.names[place] for place in distinct if counts[self.names[place]] > 1]
        refuse(self.place, [f"more than one column is named {column!r}. Rename the others." for column in repeated])
        with naming_faults(self.place):
            for batch in self.read(distinct):
                lines, *read = batch.get_columns()
                cells = dict(zip(distinct, read, strict=True))
                columns = {
                    name: cells[found[0]]
                    if len(found) == 1
                    else joined({self.names[at]: cells[at] for at in found}, self.place)
                    for name, found in places.items()
                }
                rows = pl.DataFrame([lines.alias(LINE), *(column.alias(name) for name, column in columns.items())])
                yield rows.filter(_any_written(read)) if all(column.has_nulls() for column in read) else rows

    def _places(self, name: str) -> list[int]:
        """Where the column is or, for `Date + Time`, both of them. Empty if it is not there."""
        found = [column] if (column := self.find(name)) else [self.find(half) for half in name.split(JOIN, 1)]
        return [] if None in found else [self.names.index(column) for column in found if column]


def whole_table(tables: Sequence[Table], names: Sequence[str], most_rows: int, what: str) -> pl.DataFrame:
    """The columns `names` of all `tables`, which may hold `most_rows` of `what`."""
    batches, count = [], 0
    for table in tables:
        for batch in table.batches(names):
            spaces = batch.drop(LINE).select(pl.col(pl.String).str.strip_chars().replace("", None))
            batches.append(batch.filter(_any_written(batch.with_columns(spaces).drop(LINE))))
            count += len(batches[-1])
            limits.check_limit(table.place, f"or more {what}", count, most_rows, "Split the file.")
    if not count:
        raise InputError(f"{tables[0].place}: there is a header, but no {what}. Export it again.")
    return pl.concat(batches, how="vertical_relaxed")


def _any_written(columns: Iterable[pl.Series]) -> pl.Series:
    return reduce(operator.or_, (column.is_not_null() for column in columns))


@contextmanager
def naming_faults(place: object) -> Iterator[None]:
    try:
        yield
    except (
        pl.exceptions.PolarsError,
        zipfile.BadZipFile,
        zlib.error,
        NotImplementedError,  # a zip file's method of compression
        EOFError,
        OSError,
        UnicodeError,
    ) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"{place}: this cannot be read as a table ({cause}). Export it again.") from None


def frame_table(frame: Any) -> Table:
    """A polars or pandas frame, or a dictionary of columns."""
    if hasattr(frame, "reset_index"):
        # Column by column, since polars.from_pandas needs pyarrow for text.
        flat = frame if frame.index.name is None or frame.index.name in frame.columns else frame.reset_index()
        frame = {
            str(name): column.to_numpy()
            if column.dtype.kind == "f"
            else column.astype(object).where(column.notna(), None).tolist()
            for name, column in flat.items()
        }
    with naming_faults("the rows given"):
        rows = frame if isinstance(frame, pl.DataFrame) else pl.DataFrame(frame, strict=False)
    lines, columns = pl.Series(LINE, np.arange(1, len(rows) + 1)), rows.get_columns()
    return Table("the rows given", rows.columns, lambda at: [pl.DataFrame([lines, *(columns[i] for i in at)])])


def check_width(place: object, width: int) -> None:
    limits.check_limit(place, "columns", width, limits.COLUMNS, "Export only the columns that matter.")


def is_pattern(name: str) -> bool:
    """Whether Polars would take the name for a pattern that selects other columns."""
    return name == "*" or (name.startswith("^") and name.endswith("$"))
