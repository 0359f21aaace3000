"""Unpacking zip and gzip files, within a limit on how far they may expand."""

import gzip
import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path

from trimtab.files import limits
from trimtab.files.errors import InputError

_UNPACK = "If it really is this large, unpack it first."


def is_workbook(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return not {"[Content_Types].xml", "xl/workbook.xml", "content.xml"}.isdisjoint(archive.namelist())


def check_expansion(place: object, path: Path, size: int, most: int, remedy: str) -> None:
    """`size` is that of the file at `path`, once unpacked."""
    allowed = max(limits.EXPANSION * path.stat().st_size, limits.ALWAYS_UNPACKED_BYTES)
    limits.check_limit(place, "or more unpacked bytes", size, min(allowed, most), remedy)


def unzip(path: Path, folder: Path, wanted: Callable[[Path], bool]) -> dict[str, Path]:
    """Each `wanted` member's place, and its copy in `folder`. Python reads no more of one than its stated size."""
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if wanted(Path(member.filename)) and member.file_size]
        if not members:
            raise InputError(f"{path}: this archive holds no CSV, Excel or Parquet file. Check what is in it.")
        if any(member.flag_bits & 1 for member in members):
            raise InputError(f"{path}: this archive has a password. Unpack it first.")
        limits.check_limit(path, "files", len(members), limits.ARCHIVED_FILES, _UNPACK)
        check_expansion(path, path, sum(member.file_size for member in members), limits.TABLE_BYTES, _UNPACK)
        copies = {}
        for number, member in enumerate(sorted(members, key=lambda member: member.filename)):
            with archive.open(member) as packed, (copy := folder / str(number)).open("wb") as file:
                shutil.copyfileobj(packed, file)
            copies[f"{path}, {member.filename}"] = copy
    return copies


def gunzip(path: Path, folder: Path) -> Path:
    """The format does not state a size that can be trusted, so it is counted."""
    with gzip.open(path) as packed, (copy := folder / "unpacked").open("wb") as file:
        while chunk := packed.read(2**22):
            check_expansion(path, path, file.tell() + len(chunk), limits.TABLE_BYTES, _UNPACK)
            file.write(chunk)
    return copy
