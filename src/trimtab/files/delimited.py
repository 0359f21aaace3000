"""CSV and its relatives.

Polars reads a batch whose quotes are all regular. It takes any other quote, such as an inch mark, for the start of a
cell, so Python's own reader takes those batches.
"""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, takewhile, tee
from pathlib import Path
from typing import TextIO

import polars as pl

from trimtab.files import limits
from trimtab.files.errors import InputError
from trimtab.files.header import SEARCHED_ROWS, column_names, find_header
from trimtab.files.tables import LINE, Table, check_width
from trimtab.files.text import encoding_of, open_text

_BATCH_CHARACTERS = 2**25
_LINE_CHARACTERS = 2**20
_CONTROL_CODES = re.compile(r"[\x01-\x08\x0e-\x1f]")
_MARKUP = re.compile(r"\s*(<(!doctype|html|table|head|body|meta|style|div|\?xml)\b|MIME-Version:)", re.IGNORECASE)


def open_delimited(path: Path, place: str, wanted: Collection[str], encoding: str | None) -> Table:
    encoding = encoding or encoding_of(path, place)
    with open_text(path, encoding) as file:
        top = list(islice(iter(lambda: file.readline(_LINE_CHARACTERS), ""), SEARCHED_ROWS))
        if _MARKUP.match("".join(top)):
            raise InputError(f"{place}: this is HTML or XML. Open it in a spreadsheet, and save it as .xlsx or CSV.")
        if len(_CONTROL_CODES.findall(start := "".join(top)[:10_000])) * 10 > len(start):
            raise InputError(f"{place}: this is not text, nor any table that trimtab knows. Export it again, as CSV.")
        longest = max(map(len, top), default=0)
        limits.check_limit(place, "or more characters in a line", longest, _LINE_CHARACTERS - 1, "Is it a table?")
        dialect = _Dialect(place, _separator(top))
        records = list(takewhile(lambda record: record[0] <= len(top), dialect.records(chain(top, file), 1)))
    rows = [cells for _, _, cells in records]
    check_width(place, width := max(map(len, rows), default=0))
    header = find_header(rows, wanted)
    names = column_names([], width) if header is None else column_names(rows[header], 0)
    above = 0 if header is None else records[header][1]

    def read(at: list[int]) -> Iterator[pl.DataFrame]:
        with open_text(path, encoding) as file:
            line = len(list(islice(file, above))) + 1
            while text := file.read(_BATCH_CHARACTERS) + file.readline():
                cells, line = dialect.batch(text, file, line, at, len(names))
                yield cells

    return Table(place, names, read, header is not None, dialect.separator)


def _separator(top: list[str]) -> str:
    import clevercsv

    # Lines from the end of the sample are past any title.
    sample = "".join([line[:1000].rstrip("\n") + "\n" for line in top if line.strip()][-12:])
    dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=list(",;\t|"), method="consistency")
    return (dialect and dialect.delimiter) or ","


@dataclass(frozen=True)
class _Dialect:
    place: str
    separator: str

    def records(self, lines: Iterable[str], first_line: int) -> Iterator[tuple[int, int, list[str]]]:
        """Each row's first line, its last line and its cells."""
        lines, written = tee(lines)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        line = first_line
        try:
            for cells in reader:
                last = first_line + reader.line_num - 1
                if len(own := list(islice(written, last - line + 1))) > 1:
                    self._check_line_breaks(own, cells)
                yield line, last, cells
                line = last + 1
        except csv.Error:
            raise InputError(
                f"{self.place}, line {line}: a quote opens here, and is not closed in its row, so the rows below would "
                "be lost in one cell. Close it, or delete it."
            ) from None

    def _check_line_breaks(self, lines: list[str], cells: list[str]) -> None:
        """A cell may hold line breaks if its quote closes as it should, and it does not hold a row like its own."""
        next(csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True))
        inner = [part for cell in cells for part in cell.split("\n")[1:]]
        if any(part.count(self.separator) >= max(len(cells) - 1, 2) and re.search(r"\d", part) for part in inner):
            raise csv.Error

    def batch(self, text: str, rest: TextIO, line: int, at: list[int], width: int) -> tuple[pl.DataFrame, int]:
        """The columns `at` of the rows that start in `text`, and the number of the line after them."""
        after = line + text.count("\n") + (not text.endswith("\n"))
        if self._is_regular(text):
            # One column more than the header has shows a row whose cells have slipped sideways.
            header = self.separator.join(map(str, range(width + 1)))
            cells = pl.read_csv(
                f"{header}\n{text}".encode(),
                separator=self.separator,
                infer_schema=False,
                columns=[*at, width],
                truncate_ragged_lines=True,
            ).with_row_index(LINE, line)
        else:
            rows, padding = [], [""] * (width + 1)
            for first, last, row in self.records(chain(io.StringIO(text), rest), line):
                row += padding[len(row) :]
                rows.append((first, *(row[place] or None for place in at), "".join(row[width:])))
                if last + 1 >= after:
                    break
            schema = {LINE: pl.UInt32, **{str(place): pl.String for place in [*at, width]}}
            cells, after = pl.DataFrame(rows, schema, orient="row"), last + 1
        if len(slipped := cells.filter(cells[str(width)].str.strip_chars() != "")):
            raise InputError(
                f"{self.place}, line {slipped[LINE][0]}: this row has more cells than the header's {width}. "
                f"If a number or a name holds {self.separator!r}, put it in quotes, or use another separator."
            )
        return cells.drop(str(width)), after

    def _is_regular(self, text: str) -> bool:
        """Whether every quote encloses a whole cell, on one line."""
        end = rf"\x{ord(self.separator):02x}\n"
        cell = rf'(?:"(?:[^"\n]|"")*"|[^"{end}]*)'
        return '"' not in text or pl.Series([text]).str.contains(rf"\A(?:{cell}[{end}])*{cell}\z").item()
