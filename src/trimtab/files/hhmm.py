"""Clock times with no colon, such as `0800`, `800`, `080030`, `0800Z`, `8.30` and `8h30`."""

import polars as pl


def fits(cells: pl.Series) -> bool:
    """Whether the column holds numbers, rather than times in another spelling."""
    text = _text(cells.drop_nulls().head(200))
    return text.str.contains(r"^\d[\d.h]{0,5}$").sum() * 2 > len(text)


def is_possible(cells: pl.Series) -> bool:
    """Whether every number in the column would also be a clock time, and some would be after 1:00."""
    text = _text(cells)
    numbers = text.filter(text.str.contains(r"^[\d.h]+$"))
    as_clock = with_colons(numbers)
    short = numbers.str.contains(r"^\d{3,4}$|^\d\d?[.h][0-5]\d?$")
    return len(numbers) * 2 > text.count() and not as_clock.has_nulls() and short.sum() * 2 > len(numbers)


def is_certain(cells: pl.Series) -> bool:
    """A quantity has no leading zero and no letter."""
    if cells.dtype != pl.String or not fits(cells):
        return False
    text = cells.str.strip_chars()
    return bool(text.str.contains(r"^0\d(\.?\d\d|\d{4})$|^\d{4} ?[Zz]$|^\d\d?h\d\d$").any())


def with_colons(cells: pl.Series) -> pl.Series:
    """Null where a cell is no such time. A spreadsheet drops the zeros from `0005` and from `8.30`."""
    text = _text(cells).str.replace(r"^(\d\d?\.\d)$", "${1}0")
    if text.str.contains(".", literal=True).any():
        text = text.str.replace(r"^(\d\d?)$", "${1}.00")
    digits = text.str.replace(r"^(\d\d?)[.h](\d\d)$", "$1$2")
    digits = digits.str.pad_start(6 if digits.str.contains(r"^\d{5,6}$").any() else 4, "0").str.pad_end(6, "0")
    clock = digits.str.replace(r"^([01]\d|2[0-3])([0-5]\d)([0-5]\d)$", "$1:$2:$3")
    return clock.set((clock == digits) | (text == ""), None)


def _text(cells: pl.Series) -> pl.Series:
    text = cells.cast(pl.String).str.strip_chars().str.replace(r" ?[Zz]$", "")
    return text.str.strip_suffix(".0") if cells.dtype.is_float() else text
