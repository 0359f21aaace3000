"""Opening a text file, and matching the names that people type in one."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path
from typing import TextIO

import charset_normalizer

from trimtab.files.errors import InputError
from trimtab.files.limits import check_limit

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252", "gb2312"]
"""A table has too few letters to tell more code pages apart. The `encoding` setting names any other.

GB2312 is the everyday part of GBK. The rest of GBK would take cp1252's "°C" for a Chinese character.
"""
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
    encoding = encoding or _encoding(path)
    return path.open(encoding="utf_8_sig" if encoding in ("utf_8", "utf-8") else encoding, errors="replace")


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES:
        sample = sample.rstrip(bytes(range(128, 256)))  # the cut may have split a character
    matches = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    if not matches:
        raise InputError(f"{path}: this is not text in a known encoding. Save it as UTF-8, or set encoding.")
    # The library ranks by how much like prose each reading is, but valid UTF-8 does not come about by chance.
    return max(matches, key=lambda match: match.encoding == "utf_8" and b"\0" not in sample[:4]).encoding


@lru_cache(maxsize=2**14)
def fold(name: str) -> str:
    """A name without the differences that people do not see: case, spacing, and a character's other encodings."""
    return re.sub(r"[\s_\u200b\ufeff]+", "", unicodedata.normalize("NFKC", name).casefold())


def match_name(name: str, names: Collection[str]) -> str | None:
    """`name` itself if it is among `names`, or else the only one that folds to the same."""
    if name in names:
        return name
    folded = fold(name)
    alike = [other for other in names if fold(other) == folded]
    return alike[0] if len(alike) == 1 else None
