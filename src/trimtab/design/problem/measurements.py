"""Tables of numbers that a problem reads: its inputs, and the measurements that it is fitted to."""

from pathlib import Path

import numpy as np

from trimtab.design.problem.definition import Input, Measurements
from trimtab.files.errors import InputError

_MOST_ROWS = 100_000


def read_input(folder: Path, setting: Input) -> np.ndarray:
    """(2, rows), in order of x."""
    path, names = folder / setting.file, [setting.x, setting.y]
    table, lines = _numbers(path, names, setting.decimal)
    _refuse_empty(path, names, np.isnan(table), lines)
    if len(lines) < 2:
        raise InputError(f"{path}: an input needs two or more rows of numbers. Check its columns.")
    if len(repeats := np.flatnonzero(np.diff(table[0]) == 0)):
        raise InputError(f"{path}, line {lines[repeats[0] + 1]}: {setting.x!r} repeats a value. Keep one row for each.")
    return table


def read_measurements(folder: Path, setting: Measurements) -> np.ndarray:
    """(1 + columns, rows): the times in order, and then the readings. An empty cell is NaN."""
    path, names = folder / setting.file, [setting.time, *setting.columns.values()]
    table, lines = _numbers(path, names, setting.decimal)
    _refuse_empty(path, names, np.isnan(table[:1]), lines)
    if empty := [name for name, column in zip(names, table, strict=True) if np.isnan(column).all()]:
        raise InputError(f"{path}: {empty[0]!r} has no numbers. Check its name.")
    if table[0, 0] < 0 or table[0, -1] == 0:
        raise InputError(
            f"{path}: {setting.time!r} must run from 0 or later, when the states have their starts. Shift it."
        )
    return table


def _numbers(path: Path, names: list[str], decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The columns in order of the first, and each row's line. A row with no number is passed over."""
    from trimtab.files.opening import open_tables
    from trimtab.files.tables import LINE, whole_table

    distinct = list(dict.fromkeys(names))
    rows = whole_table(tables := open_tables(path, distinct), distinct, _MOST_ROWS, "rows")
    read = tables[0].number_reader(decimal).read([rows[name] for name in distinct], rows[LINE])
    table = np.array([read[name].values for name in names])
    kept = np.flatnonzero(~np.isnan(table).all(axis=0))
    order = kept[np.argsort(table[0, kept], kind="stable")]
    return table[:, order], rows[LINE].to_numpy()[order]


def _refuse_empty(path: Path, names: list[str], empty: np.ndarray, lines: np.ndarray) -> None:
    for column, row in np.argwhere(empty)[:1]:
        raise InputError(
            f"{path}, line {lines[row]}: {names[column]!r} has no finite number. Fill it in, or delete the row."
        )
