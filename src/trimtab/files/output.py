"""Writing results: each file whole or not at all, and never over a file that trimtab did not write."""

import csv
import hashlib
import io
import os
import secrets
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from trimtab.files.errors import InputError

_LEDGER = ".trimtab"
"""In each output folder, the SHA-256 of the files that trimtab wrote there."""
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def claim(folder: Path, names: Iterable[str]) -> list[str]:
    """Refuse a folder in which `names` cannot be written. Call it before long work. Returns the ledger's digests."""
    nearest = next(path for path in [folder, *folder.absolute().parents] if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest}: this is not a folder that can be written to. Choose another --out.")
    ledger = folder / _LEDGER
    ours = ledger.read_text(errors="replace").split() if ledger.is_file() else []
    for path in (folder / name for name in names):
        if path.exists() and not (path.is_file() and _digest(path.read_bytes()) in ours):
            raise InputError(
                f"{path}: trimtab did not write this, or it was edited since. Move it, or choose another --out."
            )
    return ours


def write_folder(folder: Path, files: Mapping[str, bytes | None]) -> None:
    """Write `files` into `folder`. A content of None removes what an earlier run wrote under that name."""
    contents = {name: content for name, content in files.items() if content is not None}
    digests = dict.fromkeys([*claim(folder, files), *map(_digest, contents.values())])
    _replace(folder, {_LEDGER: "\n".join(digests).encode(), **contents})
    for name in files.keys() - contents.keys():
        (folder / name).unlink(missing_ok=True)


def write_new_file(path: Path, content: bytes) -> None:
    """Write a file for the user to edit, unless another is in its place."""
    if path.exists() and not (path.is_file() and path.read_bytes() == content):
        raise InputError(f"{path}: this exists already, and may hold your edits. Move it, or choose another --out.")
    _replace(path.parent, {path.name: content})


def _replace(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Every file is complete on disk before the first one takes its name."""
    drafts = {name: folder / f".{name}.{secrets.token_hex(4)}.draft" for name in contents}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            for name, draft in drafts.items():
                with draft.open("xb") as file:
                    file.write(contents[name])
                    file.flush()
                    os.fsync(file.fileno())
            for name, draft in drafts.items():
                draft.replace(folder / name)
        finally:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{folder}: cannot write here: {error.strerror}. Free some space, or choose another --out."
        ) from None


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """CSV in which text that a spreadsheet would run as a formula has a leading apostrophe."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in [header, *rows]
    )
    # Excel reads UTF-8 only after a byte-order mark, which plain ASCII does not need.
    return text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig")


def as_text(cell: str) -> str:
    """With a leading apostrophe, if a spreadsheet would run it as a formula."""
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell


def unguard(cell: str) -> str:
    """The text that `csv_bytes` was given."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell
