"""Which of a table's first rows is its header."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from trimtab.files.text import fold

SEARCHED_ROWS = 100
_VALUE = re.compile(r"[-+\u2212(]?[\d.,][\d.,\s]*([eE][-+]?\d+)?[-)%]?")
_MOMENT = re.compile(r"\d+:\d\d|\d+[-/.年]\d+[-/.月]\d+")


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> int | None:
    """The row with the most `wanted` names, and then the most distinct words. None if the table has no header.

    Titles and group headings have fewer words than the header, and a row of units comes after it.
    """
    names = {fold(name) for name in wanted}
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    width = Counter(len(row) for row in filled[len(filled) // 2 :] if row).most_common(1)
    best, best_score = None, (0, (width[0][0] - 1) // 2 if width else 0)
    data_rows = 0
    for index, row in enumerate(filled):
        words = {cell for cell in row if not _VALUE.fullmatch(cell)}
        matches = len(names & {fold(cell) for cell in row})
        dated = any(_MOMENT.search(cell) and len(re.findall(r"\d", cell)) * 2 > len(cell) for cell in row)
        if (matches > 1 or not dated) and (matches, len(words)) > best_score:
            best, best_score = index, (matches, len(words))
        data_rows += (dated or len(words) * 2 < len(row)) and bool(width) and len(row) >= width[0][0] > 2
        if data_rows > 2:
            break
    return best


def column_names(header: Sequence[str], width: int) -> list[str]:
    """A blank heading becomes `column_3`, after its place."""
    padded = [*header, *[""] * (width - len(header))]
    return [" ".join(cell.split()).strip("\ufeff") or f"column_{place}" for place, cell in enumerate(padded, 1)]
