"""A program that writes a workbook's cells to stdout: `python sheet_reader.py FILE MOST_BYTES [SHEET]`.

The library sets memory aside for the whole rectangle around a sheet's cells, and aborts its process where it cannot.
So it runs apart from trimtab, under a limit on memory, and imports nothing from it.
"""

import io
import pickle
import re
import sys
import zipfile
from contextlib import suppress
from datetime import date, datetime, time
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

Cell = None | str | float | bool | date | time | datetime
Rows = dict[int, list[Cell]]
"""The rows that are not empty, by their number, each up to its last cell."""

_NO_VALUE = b"a formula with no stored value; open and save the workbook"
_FORMULA = rb'(<c r="\w+")(?:(?! t="str")[^<>])*><f\b[^<>]*(?:/>|>[^<>]*</f>)(?:<v\s*/>|<v>%b</v>)?</c>'
_ODS_CELL = rb'<table:table-cell((?:(?!office:value-type=")[^<>])*table:formula="(?:(?!office:value-type=")[^>])*?/?>)'
_ODS_ERROR = rb'office:string-value=""(?=[^<>]*calcext:value-type="error")'


def _with_missing_values_as_text(content: bytes) -> bytes:
    """The library reads a formula with no stored value as an empty cell, which may stand for a default.

    It does the same with LibreOffice's error cells. A program that cannot calculate may also store 0, and ask for the
    workbook to be calculated when it is opened.
    """
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    placeholder = b"0?" if b'fullCalcOnLoad="1"' in parts.get("xl/workbook.xml", b"") else b""
    changed = {}
    for name, part in parts.items():
        if name.startswith("xl/worksheets/") and b"<f" in part:
            changed[name] = re.sub(_FORMULA % placeholder, rb'\1 t="str"><v>%b</v></c>' % _NO_VALUE, part)
        elif name == "content.xml" and b"table:formula" in part:
            as_text = rb'<table:table-cell office:value-type="string" office:string-value="%b"\1' % _NO_VALUE
            changed[name] = re.sub(_ODS_CELL, as_text, re.sub(_ODS_ERROR, b"", part))
    if all(part == parts[name] for name, part in changed.items()):
        return content
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as archive:
        for name, part in (parts | changed).items():
            archive.writestr(name, part)
    return copy.getvalue()


def _plain(cell: Cell | CellError) -> Cell:
    """A clock time past midnight is stored as a moment just after the workbook's day zero."""
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, date) and cell.year < 1905:
        return cell.time() if isinstance(cell, datetime) else time()
    return None if cell == "" else cell


def _rows(sheet: CalamineSheet) -> Rows:
    rows: Rows = {}
    for number, row in enumerate(sheet.to_python(False, preserve_errors=True, empty_as_none=True), 1):
        if row.count(None) < len(row):
            while row[-1] is None:
                row.pop()
            rows[number] = [cell if type(cell) is float else _plain(cell) for cell in row]  # type: ignore[arg-type]
    with suppress(CalamineError):  # the library knows of no merged cells in .ods
        for (top, column), (bottom, _) in sheet.merged_cell_ranges:
            if column < len(first := rows.get(top + 1, [])):
                for row_below in filter(None, map(rows.get, range(top + 2, bottom + 2))):
                    row_below += [None] * (column + 1 - len(row_below))
                    row_below[column] = first[column]
    return rows


def main(path: str, most_bytes: str, named: str = "") -> None:
    """Writes the rows of the sheet that is `named`, or else of each visible one, with None for the others."""
    with suppress(ImportError, ValueError):  # Windows and macOS have no such limit
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (int(most_bytes), int(most_bytes)))
    found: dict[str, Rows | None] | str = {}
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(_with_missing_values_as_text(Path(path).read_bytes())))
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        found = {
            sheet.name: _rows(book.get_sheet_by_name(sheet.name))
            if (sheet.name == named if named else sheet.visible == SheetVisibleEnum.Visible)
            else None
            for sheet in sheets
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        found = str(error)
    pickle.dump(found, sys.stdout.buffer)


if __name__ == "__main__":
    main(*sys.argv[1:])
