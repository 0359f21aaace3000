"""Historians' quality codes. Their coding is settled once, from a whole log, and a code outside it is not good."""

import re
from collections.abc import Callable
from functools import cache

import numpy as np
import polars as pl

from trimtab.files.errors import InputError
from trimtab.files.text import fold
from trimtab.plant.spec import LogFormat
from trimtab.search.budget import log

NAMES = ["quality", "validity", "status", "quality code", "status code", "opc quality", "questionable"]
_GOOD_WORD = re.compile(r"good.*|ok(ay)?|valid|true|normal")
_HISTORIAN_BIT = 0x400
_CODINGS: dict[str, Callable[[int], bool]] = {
    "opc-da": lambda code: 128 <= code < 224,  # 192 and its substatuses, and Siemens' 128 and its
    "opc-ua": lambda code: 0 <= code < 2**30 and (code & 0xFFFF == 0 or bool(code & _HISTORIAN_BIT)),
    "one": lambda code: code == 1,
    "percent": lambda code: code == 100,
}
_OWN_CODES = {"questionable": {"false", "0"}, "validity": {"1"}}
"""PI's column and WinCC's, which say by their names what is good."""


def coding_of(columns: list[pl.Series], place: str) -> str | None:
    """The one coding that fits the numbers in all of a log's quality columns. None if they hold no numbers."""
    codes = {code for column in columns if not _own_codes(column) for code in _cleaned(column).values()}
    numbers = {number for code in codes if (number := _number(code)) is not None}
    if not numbers:
        return None
    if numbers & {128, 192}:
        return "opc-da"
    if numbers == {0} or any(number >= 2**30 or number < -(2**30) for number in numbers):
        return "opc-ua"
    if numbers in ({1}, {100}):
        return "one" if 1 in numbers else "percent"
    raise InputError(
        f"{place}: the quality codes are {', '.join(map(str, sorted(numbers)[:8]))}, whose meaning differs between "
        "historians. Say which are good, as in good_quality = [0]."
    )


def bad_quality(codes: pl.Series, form: LogFormat) -> np.ndarray:
    """Where a reading cannot be trusted. A reading with no code is trusted."""
    listed, own = {fold(code) for code in form.good_quality}, _own_codes(codes)

    def is_good(code: str) -> bool:
        if listed or own is _OWN_CODES["questionable"]:
            return code in (listed or own)
        if (number := _number(code)) is None:
            return bool(_GOOD_WORD.fullmatch(code))
        if not (own or form.quality_coding) and number in (0, 1, 100):
            _warn_of_unsettled(number)
        # OPC DA's good codes mean nothing else in any other coding, so they stand where none was settled.
        return code in own if own else _CODINGS[form.quality_coding or "opc-da"](number)

    bad = [code for code, clean in _cleaned(codes).items() if not is_good(clean)]
    return (codes if codes.dtype == pl.Categorical else codes.cast(pl.String)).is_in(bad).fill_null(False).to_numpy()


@cache
def _warn_of_unsettled(code: int) -> None:
    log.warning(
        f"The quality code {code} counts as bad, as the model does not hold its log's coding. If it means good, leave "
        f"it out of the rows, or train again with good_quality = [{code}]."
    )


def _own_codes(column: pl.Series) -> set[str]:
    return next((codes for ending, codes in _OWN_CODES.items() if fold(column.name).endswith(ending)), set())


def _cleaned(column: pl.Series) -> dict[str, str]:
    written = column.unique().drop_nulls().cast(pl.String).to_list()
    return {code: fold(code).removesuffix(".0") for code in written if code.strip()}


def _number(code: str) -> int | None:
    try:
        return int(code, 16 if code.startswith("0x") else 10)
    except ValueError:
        return None
