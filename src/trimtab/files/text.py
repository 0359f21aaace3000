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
    encoding = encoding or encoding_of(path, path)
    return path.open(encoding="utf_8_sig" if encoding in ("utf_8", "utf-8") else encoding, errors="replace")


def encoding_of(path: Path, place: object) -> str:
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES:
        sample = sample.rstrip(bytes(range(128, 256)))  # the cut may have split a character
    possible = [name for name in _ENCODINGS if b"\0" in sample or "16" not in name]
    matches = charset_normalizer.from_bytes(sample, cp_isolation=possible, threshold=100, preemptive_behaviour=False)
    # The library ranks by how much like prose each reading is, but valid UTF-8 does not come about by chance.
    best = max(matches, key=lambda match: match.encoding == "utf_8" and b"\0" not in sample[:4], default=None)
    if not best or (best.encoding in ("cp1252", "gb2312") and _reads_as_another_alphabet(sample)):
        raise InputError(
            f"{place}: this is not UTF-8, and its bytes do not show which encoding it is. Save it as UTF-8, or name "
            'the encoding, as in encoding = "cp1251".'
        )
    return best.encoding


def _reads_as_another_alphabet(sample: bytes) -> bool:
    """Whether most of its bytes beyond ASCII make whole words in the Cyrillic or Greek code page.

    Accented letters stand among plain ones, and Chinese would read as letters of mixed case.
    """
    words = re.findall(
        rb"(?<![A-Za-z\x80-\xff])(?:[\xc0-\xdf]{2,}|[\xc0-\xff][\xe0-\xff]+)(?![A-Za-z\x80-\xff])", sample
    )
    return sum(map(len, words)) > 0.6 * len(re.findall(rb"[\x80-\xff]", sample))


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
