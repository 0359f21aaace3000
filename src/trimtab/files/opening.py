"""The one way from files to tables. A file's kind is told by its first bytes, as its name is often wrong."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from trimtab.files import archives, limits
from trimtab.files.delimited import open_delimited
from trimtab.files.errors import InputError
from trimtab.files.format import TableFormat
from trimtab.files.halves import JOIN
from trimtab.files.tables import LINE, Table, check_width, naming_faults
from trimtab.files.text import check_file
from trimtab.files.workbooks import open_workbook

Paths = str | Path | Sequence[str | Path]

_SUFFIXES = {".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".gz", ".zip"}
"""Of the files that are read from a folder or an archive."""
_SIGNATURES = {
    b"PK\x03\x04": "zip",
    b"\x1f\x8b": "gzip",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"PAR1": "parquet",
    b"%PDF": "PDF",
    b"\xfd7zXZ": "xz",
    b"BZh9": "bzip2",
    b"7z\xbc\xaf": "7z",
    b"Rar!\x1a": "RAR",
    b"\x28\xb5\x2f\xfd": "Zstandard",
}


def open_tables(paths: Paths, wanted: Collection[str] = (), form: TableFormat | None = None) -> list[Table]:
    """The tables in files, folders or archives. `wanted` names help to find the header and the sheet."""
    form, wanted = form or TableFormat(), {*wanted, *(half for name in wanted for half in name.split(JOIN))}
    tables = []
    for path in _files(paths):
        check_file(path, limits.TABLE_BYTES)
        with naming_faults(path):
            packed = (kind := _kind(path)) in ("zip", "gzip")
            tables += _open_archive(path, kind, wanted, form) if packed else _open(path, str(path), wanted, form)
    for table in tables:
        check_width(table.place, len(table.names))
    return tables


def _files(paths: Paths) -> list[Path]:
    files = []
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
        files += list(filter(_is_table, sorted(path.iterdir()) if path.is_dir() else [])) or [path]
    if not files:
        raise InputError("No file was given. Name at least one.")
    return files


def _is_table(path: Path) -> bool:
    """Spreadsheets and macOS leave hidden files beside the real ones."""
    return path.suffix.lower() in _SUFFIXES and path.name[0] not in ".~"


def _kind(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(8)
    kind = next((kind for signature, kind in _SIGNATURES.items() if start.startswith(signature)), "text")
    return "workbook" if kind == "zip" and archives.is_workbook(path) else kind


def _open(path: Path, place: str, wanted: Collection[str], form: TableFormat) -> list[Table]:
    match _kind(path):
        case "text":
            return [open_delimited(path, place, wanted, form.encoding)]
        case "workbook":
            return open_workbook(path, place, wanted, form.sheet)
        case "parquet":
            return [_open_parquet(path, place)]
        case kind:
            raise InputError(f"{place}: this is a {kind} file, not a table. Give the table itself, as CSV or Excel.")


def _open_archive(path: Path, kind: str, wanted: Collection[str], form: TableFormat) -> list[Table]:
    """Its tables are unpacked into a temporary folder, which lasts as long as any of them is in use."""
    folder = TemporaryDirectory()
    if kind == "zip":
        members = archives.unzip(path, Path(folder.name), _is_table)
    else:
        members = {str(path): archives.gunzip(path, Path(folder.name))}
    tables = [table for place, file in members.items() for table in _open(file, place, wanted, form)]
    return [replace(table, read=partial(lambda table, _, at: table.read(at), table, folder)) for table in tables]


def _open_parquet(path: Path, place: str) -> Table:
    rows = pl.scan_parquet(path, glob=False)
    names = rows.collect_schema().names()
    return Table(place, names, lambda at: rows.select(pl.nth(at)).with_row_index(LINE, 1).collect_batches())
