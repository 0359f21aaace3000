"""Text disturbances, such as a grade or an operating mode.

Readings are numbers, so each label travels as a code that depends on its text alone. A prepared log holds the label's
index among the column's categories, or `UNSEEN`.
"""

from zlib import crc32

import numpy as np
import polars as pl

from trimtab.files.errors import InputError
from trimtab.files.numbers import NumberReader, Numbers
from trimtab.files.output import unguard
from trimtab.files.text import fold

UNSEEN = -1.0
MOST_CATEGORIES = 40
FEWEST_READINGS = 20
"""A label that the log has less often is not learned from, and counts as unseen."""
Labels = dict[float, str]
"""The text of each code."""


def code_of(label: str) -> float:
    """Labels that differ only in case or spacing are one. A spreadsheet holds grade 103 as 103.0."""
    return float(crc32(fold(unguard(label)).removesuffix(".0").encode()))


def is_text(cells: pl.Series) -> bool:
    """Whether most cells are not numbers, or a tenth are not and the rest are only the two states of a switch."""
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return False
    numbers = NumberReader("", ".").read([cells], cells)[cells.name]
    text, read = numbers.refused.total(), numbers.values[~np.isnan(numbers.values)]
    return text > len(read) or (text > len(read) / 10 and len(np.unique(read)) <= 2)


def read_labels(cells: pl.Series, labels: Labels) -> Numbers:
    """The cells' codes. New labels are added to `labels`."""
    text = (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String).str.strip_chars().fill_null("")
    codes = {label: code_of(label) for label in text.unique(maintain_order=True) if label}
    for label, code in codes.items():
        labels.setdefault(code, label)
    values = text.replace_strict(codes | {"": np.nan}, return_dtype=pl.Float64).to_numpy(writable=True)
    return Numbers.of(values)


def categories_in(name: str, codes: np.ndarray, labels: Labels, known: list[str]) -> list[str]:
    """The `known` categories, and then the log's others."""
    found, counts = np.unique(codes[indices(codes, known) == UNSEEN], return_counts=True)
    usual = known + sorted(labels[code] for code in found[counts >= FEWEST_READINGS].tolist())
    if not 0 < len(usual) <= MOST_CATEGORIES:
        raise InputError(
            f"The disturbance {name!r} holds text, with {len(usual):,} labels that are in {FEWEST_READINGS} rows or "
            f"more. A grade or a mode may have 1 to {MOST_CATEGORIES}. Group the labels, or leave the column out."
        )
    return usual


def indices(codes: np.ndarray, categories: list[str]) -> np.ndarray:
    found = np.where(np.isnan(codes), np.nan, UNSEEN)
    for index, label in enumerate(categories):
        found[codes == code_of(label)] = index
    return found
