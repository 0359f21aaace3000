"""Opening a text file, and matching the names that people type in one."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

import charset_normalizer

from trimtab.files.errors import InputError
from trimtab.files.limits import check_limit

_WINDOWS_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252", "gb18030", "cp950", "cp932", "cp949", "cp1251"]
_SAMPLE_BYTES = 2**22


def check_file(path: Path, limit: int) -> None:
    if not path.is_file():
        raise InputError(
            f"{path}: {'this is a folder, not a file' if path.is_dir() else 'no such file'}. Check the path."
        )
    if not (size := path.stat().st_size):
        raise InputError(f"{path}: the file is empty. Export or save it again.")
    check_limit(path, "bytes", size, limit, "Split the file, or leave out what is not needed.")


def open_text(path: Path, encoding: str | None = None) -> TextIO:
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES:
        sample = sample.rstrip(bytes(range(128, 256)))  # the cut may have split a character
    match = charset_normalizer.from_bytes(
        sample, cp_isolation=[encoding] if encoding else _WINDOWS_ENCODINGS, threshold=1, preemptive_behaviour=False
    ).best()
    if match is None:
        raise InputError(f"{path}: this is not text in {encoding or 'a known encoding'}. Save it as UTF-8.")
    return path.open(encoding="utf_8_sig" if match.encoding == "utf_8" else match.encoding, errors="replace")


def fold(name: str) -> str:
    """A name without the differences that people do not see: case, spacing, and a character's other encodings."""
    return re.sub(r"[\s_\u200b\ufeff]+", "", unicodedata.normalize("NFKC", name).casefold())


def match_name(name: str, names: Iterable[str]) -> str | None:
    """`name` itself if it is among `names`, or else the only one that folds to the same."""
    names = list(names)
    if name in names:
        return name
    folded = fold(name)
    alike = [other for other in names if fold(other) == folded]
    return alike[0] if len(alike) == 1 else None
