"""Opening a spreadsheet's file."""

import io
import re
import zipfile
from pathlib import Path

import fastexcel

from trimtab.files import limits

_ERROR_CELL = re.compile(rb'( t="e")(?=[^<>]*>)')


def open_book(path: Path) -> fastexcel.ExcelReader:
    """The library reads a cell such as #DIV/0! as empty, which may stand for a default. So it is retyped as text."""
    if not zipfile.is_zipfile(path):
        return fastexcel.read_excel(path)
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limits.check_limit(path, "unpacked bytes", size, limits.WORKBOOK_BYTES, "Save it as CSV.")
        sheets = {name for name in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name)}
        if not any(b' t="e"' in archive.read(name) for name in sheets):
            return fastexcel.read_excel(path)
        with zipfile.ZipFile(retyped := io.BytesIO(), "w") as copy:
            for name in archive.namelist():
                content = archive.read(name)
                copy.writestr(name, _ERROR_CELL.sub(b' t="str"', content) if name in sheets else content)
    return fastexcel.read_excel(retyped.getvalue())
