"""The one table reader: CSV, TSV, Excel and Parquet files, and frames, as batches of cells.

Cells come as the file holds them. `numbers` and `times` give them their meaning.
"""

import csv
import operator
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any

import fastexcel
import numpy as np
import polars as pl

from trimtab.files import limits
from trimtab.files.errors import InputError, refuse, suggest
from trimtab.files.format import TableFormat
from trimtab.files.halves import JOIN, joined
from trimtab.files.header import SEARCHED_ROWS, column_names, find_header
from trimtab.files.text import check_file, match_name, open_text
from trimtab.files.workbooks import open_book

LINE = "\0line"
"""The column, in every batch, that holds each row's line in the file."""

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_SUFFIXES = {".csv", ".tsv", ".txt", ".parquet", *_WORKBOOKS}
_BATCH_CHARACTERS = 2**25
_LINE_CHARACTERS = 2**20

Paths = str | Path | Sequence[str | Path]


@dataclass(frozen=True)
class Table:
    place: str
    names: list[str]
    read: Callable[[list[int]], Iterable[pl.DataFrame]]
    """Batches that hold LINE, and then the columns at the given positions."""
    has_header: bool = True

    def find(self, name: str) -> str | None:
        return match_name(name, self.names)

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
        distinct, counts = sorted({place for found in places.values() for place in found}), Counter(self.names)
        repeated = [self.names[place] for place in distinct if counts[self.names[place]] > 1]
        refuse(self.place, [f"more than one column is named {column!r}. Rename the others." for column in repeated])
        with _naming_faults(self.place):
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
def _naming_faults(place: object) -> Iterator[None]:
    try:
        yield
    except (
        pl.exceptions.PolarsError,
        fastexcel.FastExcelError,
        csv.Error,
        zipfile.BadZipFile,
        zlib.error,
        OSError,
        UnicodeError,
    ) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(
            f"{place}: this cannot be read as a table ({cause}). Look for an unclosed quote, or export it again."
        ) from None


def open_tables(paths: Paths, wanted: Collection[str] = (), form: TableFormat | None = None) -> list[Table]:
    """The tables in files or folders. `wanted` names help to find the header and the sheet."""
    form, wanted = form or TableFormat(), {*wanted, *(half for name in wanted for half in name.split(JOIN))}
    tables = []
    for path in _files(paths):
        check_file(path, limits.TABLE_BYTES)
        with _naming_faults(path):
            if path.suffix.lower() in _WORKBOOKS:
                tables += _open_workbook(path, wanted, form.sheet)
            elif path.suffix.lower() == ".parquet":
                tables.append(_open_parquet(path))
            else:
                tables.append(_open_delimited(path, wanted, form.encoding))
    for table in tables:
        _check_width(table.place, len(table.names))
    return tables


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
    with _naming_faults("the rows given"):
        rows = frame if isinstance(frame, pl.DataFrame) else pl.DataFrame(frame, strict=False)
    lines, columns = pl.Series(LINE, np.arange(1, len(rows) + 1)), rows.get_columns()
    return Table("the rows given", rows.columns, lambda at: [pl.DataFrame([lines, *(columns[i] for i in at)])])


def _files(paths: Paths) -> list[Path]:
    files = []
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
        inside = sorted(path.iterdir()) if path.is_dir() else []
        files += [file for file in inside if file.suffix.lower() in _SUFFIXES and file.name[0] not in ".~"] or [path]
    if not files:
        raise InputError("No file was given. Name at least one.")
    return files


def _check_width(place: object, width: int) -> None:
    limits.check_limit(place, "columns", width, limits.COLUMNS, "Export only the columns that matter.")


def _open_parquet(path: Path) -> Table:
    rows = pl.scan_parquet(path, glob=False)
    names = rows.collect_schema().names()
    return Table(str(path), names, lambda at: rows.select(pl.nth(at)).with_row_index(LINE, 1).collect_batches())


def _open_workbook(path: Path, wanted: Collection[str], sheet: str | None) -> list[Table]:
    """The sheet that fits best, and every other sheet with the same header."""
    book = open_book(path)
    if sheet and sheet not in book.sheet_names:
        raise InputError(f"{path}: there is no sheet {sheet!r}. {suggest(sheet, book.sheet_names)}")

    def open_sheet(name: str) -> tuple[tuple[int, int], Table]:
        top = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=SEARCHED_ROWS, dtypes="string")
        rows = top.to_polars().fill_null("").rows()
        header = find_header(rows, wanted)
        start = 0 if header is None else header + 1
        names = column_names([] if header is None else rows[header], top.width)

        def read(at: list[int]) -> list[pl.DataFrame]:
            cells = book.load_sheet(name, header_row=None, skip_rows=start, schema_sample_rows=None).to_polars()
            return [cells.select(pl.nth(at)).with_row_index(LINE, start + 1)] if cells.width else []

        table = Table(f"{path}, sheet {name}", names, read, header is not None)
        return (sum(table.find(column) is not None for column in wanted), top.total_height * top.width), table

    sheets = [open_sheet(name) for name in ([sheet] if sheet else book.sheet_names)]
    best = max(sheets, key=lambda scored: scored[0])[1]
    return [table for _, table in sheets if table.names == best.names]


def _open_delimited(path: Path, wanted: Collection[str], encoding: str | None) -> Table:
    import clevercsv

    with open_text(path, encoding) as file:
        top = list(islice(iter(lambda: file.readline(_LINE_CHARACTERS), ""), SEARCHED_ROWS))
    limits.check_limit(
        path, "or more characters in a line", max(map(len, top), default=0), _LINE_CHARACTERS - 1, "Is it a table?"
    )
    # Lines from the end of the sample are past any title.
    sample = "".join([line[:1000].rstrip("\n") + "\n" for line in top if line.strip()][-12:])
    dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=list(",;\t|"), method="consistency")
    separator = (dialect and dialect.delimiter) or ","
    rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in top]
    _check_width(path, max(map(len, rows), default=0))
    header = find_header(rows, wanted)
    start = 0 if header is None else header + 1
    names = column_names([], max(map(len, rows), default=0)) if header is None else column_names(rows[header], 0)

    def read(at: list[int]) -> Iterator[pl.DataFrame]:
        # One column more than the header has shows a row whose cells have slipped sideways.
        schema = {str(place): pl.String for place in range(len(names) + 1)}
        with open_text(path, encoding) as file:
            line = len(list(islice(file, start))) + 1
            while text := file.read(_BATCH_CHARACTERS) + file.readline():
                while text.count('"') % 2 and len(text) < 2 * _BATCH_CHARACTERS and (more := file.readlines(2**12)):
                    text += "".join(more)
                cells = pl.read_csv(
                    (separator.join(schema) + "\n" + text.replace(f'{separator} "', f'{separator}"')).encode(),
                    separator=separator,
                    infer_schema=False,
                    columns=[*at, len(names)],
                    truncate_ragged_lines=True,
                ).with_row_index(LINE, line)
                spare = cells.to_series(-1)
                if len(slipped := cells.filter(spare.str.strip_chars() != "")):
                    raise InputError(
                        f"{path}, line {slipped[LINE][0]}: this row has more cells than the header's {len(names)}. "
                        f"If a number or a name holds {separator!r}, put it in quotes, or use another separator."
                    )
                line += text.count("\n")
                yield cells.drop(spare.name)

    return Table(str(path), names, read, header is not None)
