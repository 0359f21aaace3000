"""A workbook's sheets as tables, whatever its format."""

import pickle
import re
import subprocess
import sys
import zipfile
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from trimtab.files import limits
from trimtab.files.archives import check_expansion
from trimtab.files.errors import InputError, suggest
from trimtab.files.header import SEARCHED_ROWS, column_names, find_header
from trimtab.files.tables import LINE, Table

if TYPE_CHECKING:
    from trimtab.files.sheet_reader import Cell, Rows


def open_workbook(path: Path, place: str, wanted: Collection[str], sheet: str | None) -> list[Table]:
    """The visible sheet that fits best, and every other with the same header."""
    book = _read_apart(path, place, sheet)
    if sheet and sheet not in book:
        raise InputError(f"{place}: there is no sheet {sheet!r}. {suggest(sheet, book)}")
    sheets = [(_table(f"{place}, sheet {name}", rows, wanted), len(rows)) for name, rows in book.items() if rows]
    if not sheets:
        raise InputError(f"{place}: no visible sheet holds anything. Export it again, or set sheet.")
    best, _ = max(sheets, key=lambda s: (sum(bool(s[0].find(name)) for name in wanted), s[1] * len(s[0].names)))
    return [table for table, _ in sheets if table.names == best.names]


def _read_apart(path: Path, place: str, sheet: str | None) -> "dict[str, Rows | None]":
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        check_expansion(place, path, size, limits.WORKBOOK_BYTES, "Save it as CSV.")
    memory = limits.WORKBOOK_MEMORY + limits.WORKBOOK_MEMORY_PER_BYTE * path.stat().st_size
    reader = Path(__file__).with_name("sheet_reader.py")
    done = subprocess.run([sys.executable, "-P", reader, path, str(memory), sheet or ""], capture_output=True)
    found = done.stderr.decode(errors="replace").strip() if done.returncode else pickle.loads(done.stdout)
    if isinstance(found, str) and re.search("memory|cell limit", found, re.IGNORECASE):
        raise InputError(
            f"{place}: reading this would take more than {memory >> 20:,} MB, far more than its size calls for. "
            "A stray cell far from the table does that. Find it with Ctrl+End and delete it, or save the sheet as CSV."
        )
    if isinstance(found, str):
        raise InputError(
            f"{place}: this cannot be read as a workbook ({found[-200:]}). Save it again, with no password."
        )
    return found


def _table(place: str, rows: "Rows", wanted: Collection[str]) -> Table:
    top = [["" if cell is None else _text(cell) for cell in row] for row in islice(rows.values(), SEARCHED_ROWS)]
    header = find_header(top, wanted)
    names = column_names([], max(map(len, top))) if header is None else column_names(top[header], 0)
    lines = list(rows)[0 if header is None else header + 1 :]

    def read(at: list[int]) -> list[pl.DataFrame]:
        body = [rows[line] for line in lines]
        columns = {str(place): _column([row[place] if place < len(row) else None for row in body]) for place in at}
        return [pl.DataFrame({LINE: pl.Series(lines, dtype=pl.UInt32), **columns})]

    return Table(place, names, read, header is not None)


def _column(cells: "list[Cell]") -> pl.Series:
    """With its own type if it has one, and else as text."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {int, float}:
        return pl.Series(cells, dtype=pl.Float64, strict=False)
    return pl.Series(cells if len(kinds) == 1 else [None if cell is None else _text(cell) for cell in cells])


def _text(cell: "Cell") -> str:
    """A number keeps every digit. One with three decimals gets a fourth, so that its point is not for thousands."""
    text = str(cell)
    if not isinstance(cell, float):
        return text
    return text.removesuffix(".0") + "0" * (text[-4:-3] == "." and "e" not in text)
