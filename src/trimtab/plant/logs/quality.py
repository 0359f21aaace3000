"""Historians' quality codes."""

import numpy as np
import polars as pl

from trimtab.files.errors import InputError
from trimtab.files.text import fold

NAMES = ["quality", "validity", "status", "quality code", "status code", "opc quality", "questionable"]
_GOOD_WORDS = ("good", "ok", "valid", "true", "normal")


def bad_quality(codes: pl.Series, good: list[str], place: str) -> np.ndarray:
    """Where a reading cannot be trusted. A reading with no code is trusted."""
    text = codes.unique().drop_nulls().cast(pl.String).to_list()
    cleaned = {code: fold(code).removesuffix(".0") for code in text if code.strip()}
    trusted = {fold(code) for code in good} or _good_codes(codes.name, set(cleaned.values()), place)
    bad = [code for code, clean in cleaned.items() if clean not in trusted]
    return (codes if codes.dtype == pl.Categorical else codes.cast(pl.String)).is_in(bad).fill_null(False).to_numpy()


def _good_codes(column: str, codes: set[str], place: str) -> set[str]:
    if fold(column).endswith("questionable"):  # PI
        return {"false", "0"}
    numbers = {code: number for code in codes if (number := _number(code)) is not None}
    words = {code for code in codes if code.startswith(_GOOD_WORDS)}
    if fold(column).endswith("validity"):  # WinCC
        return words | {"1"}
    if any(number >= 2**30 or number < 0 for number in numbers.values()):  # OPC UA: the top two bits are clear
        return words | {code for code, number in numbers.items() if 0 <= number < 2**30}
    if any(number & 0x80 for number in numbers.values()):  # OPC DA has 192 for good, and Siemens 128
        return words | {code for code, number in numbers.items() if number & 0x80}
    if not numbers or codes <= {"0"} or codes <= {"1"} or codes <= {"100"}:
        return words | numbers.keys()
    raise InputError(
        f"{place}: {column!r} has the codes {', '.join(sorted(codes)[:8])}, whose meaning differs between historians. "
        "Say which are good, as in good_quality = [0]."
    )


def _number(code: str) -> int | None:
    try:
        return int(code, 16 if code.startswith("0x") else 10)
    except ValueError:
        return None
