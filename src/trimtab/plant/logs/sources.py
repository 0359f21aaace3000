"""A table of a log, wide or long, as the readings in each of its columns."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from trimtab.files import limits
from trimtab.files.errors import InputError
from trimtab.files.numbers import NumberReader, Numbers
from trimtab.files.tables import LINE, Table
from trimtab.files.text import match_name
from trimtab.plant.logs import categories, quality
from trimtab.plant.logs.tally import Tally
from trimtab.plant.spec import ROW_NUMBER, LogFormat, LongLayout

TAG_NAMES = [
    "tag",
    "tag name",
    "var name",
    "name",
    "point",
    "point name",
    "variable",
    "signal",
    "sensor",
    "item",
    "tag id",
]
VALUE_NAMES = ["value", "var value", "tag value", "val", "reading"]
_RUNTIME_OFF = ["$RT_OFF$", "$RT_DIS$", "$RT_ERR$"]
"""WinCC's markers for the recorder stopping or losing its connection."""


@dataclass
class Cells:
    """One table's rows, with times still as written."""

    source: "Source"
    time: pl.Series
    lines: pl.Series
    values: dict[str, np.ndarray] = field(default_factory=dict)
    """NaN is a failed reading, which ends the one before it."""
    rows: dict[str, np.ndarray | None] = field(default_factory=dict)
    """Which rows each column's values are from. None for all."""
    groups: pl.Series | None = None
    decimal: str | None = None
    labels: categories.Labels = field(default_factory=dict)
    unchecked: dict[str, tuple[list[Numbers], pl.Series | None]] = field(default_factory=dict)
    """Each column of the table as it was read, with its quality codes, until `keep_good` makes `values` of it."""

    def keep_good(self, columns: list[str], form: LogFormat, tally: Tally) -> None:
        for name in list(self.unchecked):
            chunks, codes = self.unchecked.pop(name)
            if len(chunks) == 1 and codes is None and self.groups is None and not np.isnan(chunks[0].values).any():
                self.rows[name], self.values[name] = None, chunks[0].values
                continue
            values, empty = np.concatenate([n.values for n in chunks]), np.concatenate([n.empty for n in chunks])
            self.source.check_numeric(name, values, chunks)
            bad = np.zeros(len(values), bool) if codes is None else quality.bad_quality(codes, form)
            if self.groups is not None:
                _split_by_tag(self, self.source.found(columns), values, bad, tally)
            else:
                tally.cells((bad & ~np.isnan(values)).sum(), name, "bad quality")
                values[bad], written = np.nan, bad | ~empty
                self.rows[name] = None if written.all() else np.flatnonzero(written).astype(np.int32)
                self.values[name] = values if written.all() else values[written]


@dataclass(frozen=True)
class Source:
    table: Table
    layout: LongLayout | None

    @staticmethod
    def of(table: Table, layout: LongLayout | None) -> "Source":
        """A table is long if it has the columns of `layout`, or a tag and a value column under their usual names."""
        if layout and (table.find(layout.tag) or table.find(layout.value)):
            return Source(table, layout)
        tag, value, code = (
            next(filter(None, map(table.find, names)), None) for names in (TAG_NAMES, VALUE_NAMES, quality.NAMES)
        )
        return Source(table, LongLayout(tag=tag, value=value, quality=code) if tag and value else None)

    @cached_property
    def names(self) -> list[str]:
        """The columns of a wide table, or the tags of a long one."""
        if not self.layout:
            return self.table.names
        tags: dict[str, None] = {}
        for batch in self.table.batches([self.layout.tag]):
            tags |= dict.fromkeys(_labels(batch.to_series(1).unique(maintain_order=True).head(2 * limits.COLUMNS)))
            limits.check_limit(
                self.table.place, "or more tags", len(tags), limits.COLUMNS, "Export only the tags that matter."
            )
        return [tag for tag in tags if tag and not tag.startswith("$RT_")]

    def found(self, columns: list[str]) -> dict[str, str]:
        """Those of `columns` that this table has, and its own spelling of each."""
        known = set(self.names)
        return {c: name for c in columns if (name := c if c in known else match_name(c, known))}

    def text_columns(self, columns: list[str]) -> list[str]:
        """Those of `columns` that hold labels, not numbers, judged by the first batch of rows that has each."""
        unread, text = self.found(columns), list[str]()
        wanted = [self.layout.tag, self.layout.value] if self.layout else list(unread)
        for batch in self.table.batches(wanted) if unread else []:
            for column, name in list(unread.items()):
                cells = batch[wanted[1]].filter(_labels(batch[wanted[0]]) == name) if self.layout else batch[column]
                if len(cells := cells.drop_nulls()):
                    del unread[column]
                    text += [column] if categories.is_text(cells) else []
            if not unread:
                break
        return text

    def read(
        self,
        time: str,
        columns: list[str],
        decimal: str | None,
        tally: Tally,
        text: Collection[str] = (),
    ) -> Cells | None:
        """Those of `columns` that this table has, of which `text` hold labels. None if it has no rows."""
        found, times = self.found(columns), [] if time == ROW_NUMBER and not self.table.has(time) else [time]
        if self.layout:
            numeric, codes = [self.layout.value], {self.layout.value: self.layout.quality}
        else:
            numeric, codes = list(found), {column: self._quality_of(name) for column, name in found.items()}
        labels = list(dict.fromkeys(filter(None, [*codes.values(), self.layout.tag if self.layout else None])))
        reader, others = self.table.number_reader(decimal), []
        parts: dict[str, list[Numbers]] = defaultdict(list)
        texts: categories.Labels = {}
        text_tags = [name if self.layout else column for column, name in found.items() if column in text]
        for batch in self.table.batches([*times, *numeric, *labels]):
            rows = batch.with_columns(_labels(batch[name]) for name in labels) if labels else batch
            if self.layout:
                rows = rows.filter(rows[self.layout.tag].is_in([*found.values(), *_RUNTIME_OFF]))
            others.append(pl.DataFrame([rows[name] for name in dict.fromkeys([LINE, *times, *labels])]))
            for name, numbers in self._values(rows, numeric, text_tags, reader, texts).items():
                parts[name].append(numbers)
                tally.refused(name, numbers)
            count = sum(map(len, others)) * len(numeric)
            limits.check_limit(self.table.place, "or more cells", count, limits.LOG_CELLS, "Use fewer rows or columns.")
        if not sum(map(len, others)):
            return None
        rest = others[0] if len(others) == 1 else pl.concat(others)
        return Cells(
            self,
            rest[time if times else LINE],
            rest[LINE],
            groups=rest[self.layout.tag] if self.layout else None,
            decimal=next(iter(reader.seen)) if len(reader.seen) == 1 else None,
            labels=texts,
            unchecked={name: (parts.pop(name), rest[code] if (code := codes[name]) else None) for name in numeric},
        )

    def _values(
        self, rows: pl.DataFrame, names: list[str], text: list[str], reader: NumberReader, labels: categories.Labels
    ) -> dict[str, Numbers]:
        """`text` are the columns, or the tags of a long table, that hold labels."""
        if not (self.layout and text):
            numbers = reader.read([rows[name] for name in names if name not in text], rows[LINE])
            return numbers | {name: categories.read_labels(rows[name], labels) for name in text}
        cells, labelled = rows[self.layout.value], rows[self.layout.tag].is_in(text)
        numbers = reader.read([cells.set(labelled, None)], rows[LINE])
        numbers[cells.name].values[labelled.to_numpy()] = categories.read_labels(cells.filter(labelled), labels).values
        return numbers

    def _quality_of(self, name: str) -> str | None:
        return self.quality_columns.get(name) or self.quality_columns.get(name.removesuffix(".Value"))

    @cached_property
    def quality_columns(self) -> dict[str, str]:
        """In a wide table, `FI101.Quality` or `FI101 quality` holds the codes of `FI101`."""
        return {
            name[:-7].rstrip(" ._-/"): name
            for name in self.names
            if name.lower().endswith("quality") and name[-8:-7] in list(" .")
        }

    def check_numeric(self, name: str, values: np.ndarray, chunks: list[Numbers]) -> None:
        texts = [text for numbers in chunks for text in numbers.refused]
        if len(set(texts)) > 10 and np.isnan(values).all():
            raise InputError(
                f"{self.table.place}: {name!r} holds text such as {texts[0]!r}, and no numbers. Name another column."
            )


def _labels(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float() and (cells % 1 == 0).all():  # a spreadsheet holds tag 103 as 103.0
        cells = cells.cast(pl.Int64, strict=False)
    return cells.cast(pl.String).str.strip_chars().cast(pl.Categorical)


def _split_by_tag(cells: Cells, found: dict[str, str], values: np.ndarray, bad: np.ndarray, tally: Tally) -> None:
    assert cells.groups is not None
    off = cells.groups.is_in(_RUNTIME_OFF).to_numpy()
    tally.rows(off.sum(), "a marker that recording stopped")
    for column, tag in found.items():
        own = (cells.groups == tag).to_numpy()
        tally.cells((own & bad & ~np.isnan(values)).sum(), column, "bad quality")
        cells.rows[column] = rows = np.flatnonzero(own | off).astype(np.int32)
        cells.values[column] = np.where(bad[rows] | off[rows], np.nan, values[rows])
