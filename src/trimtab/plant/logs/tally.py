"""The count of rows and cells that were dropped or replaced."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from trimtab.files.numbers import Numbers

Unit = Literal["rows", "cells"]
_MOST_TEXTS = 5


@dataclass(frozen=True)
class Dropped:
    count: int
    unit: Unit
    column: str | None
    reason: str

    def __str__(self) -> str:
        unit = self.unit.removesuffix("s") if self.count == 1 else self.unit
        return f"{self.count:,} {unit}{f' of {self.column}' if self.column else ''}: {self.reason}"


class Tally:
    def __init__(self) -> None:
        self._counts: Counter[tuple[Unit, str | None, str]] = Counter()

    def rows(self, count: int, reason: str) -> None:
        self._counts["rows", None, reason] += int(count)

    def cells(self, count: int, column: str, reason: str) -> None:
        self._counts["cells", column, reason] += int(count)

    def refused(self, column: str, numbers: Numbers) -> None:
        for place, (text, count) in enumerate(numbers.refused.most_common()):
            self.cells(count, column, f"{repr(text[:40]) if place < _MOST_TEXTS else 'other text'} is not a number")

    def entries(self) -> list[Dropped]:
        return [Dropped(count, *key) for key, count in self._counts.most_common() if count]
