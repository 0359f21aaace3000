"""A problem with everything that it reads, so that another process or machine can simulate it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from trimtab.design.problem.definition import Input, Problem
from trimtab.files import limits
from trimtab.files.errors import InputError, suggest
from trimtab.files.settings import check_settings, read_settings
from trimtab.files.text import check_file

_MOST_TABLE_ROWS = 100_000


@dataclass(frozen=True)
class Source:
    problem: Problem
    path: Path
    tables: dict[str, np.ndarray]
    model: bytes = b""
    """The Python file or the FMU."""

    @cached_property
    def fingerprint(self) -> str:
        parts = [
            self.problem.model_dump_json().encode(),
            *(table.tobytes() for table in self.tables.values()),
            self.model,
        ]
        return hashlib.sha256(b"".join(parts)).hexdigest()


def read_source(path: str | Path, values: Mapping[str, float] | None = None) -> Source:
    """`values` replaces constants, and the starts of variables."""
    path, problem = Path(path), read_settings(path, Problem)
    if values:
        table = problem.model_dump(exclude_unset=True)
        for name, value in values.items():
            if name in problem.variables:
                table["variables"][name]["start"] = value
            elif name in problem.constants:
                table["constants"][name] = value
            else:
                known = [*problem.variables, *problem.constants]
                raise InputError(f"{path}: there is no variable or constant {name!r} to set. {suggest(name, known)}")
        problem = check_settings(f"{path}, with the values set", table, Problem)
    tables = {name: _read_input(path.parent, setting) for name, setting in problem.inputs.items()}
    model = b""
    if problem.model:
        check_file(file := path.parent / problem.model.file, limits.WORKBOOK_BYTES)
        model = file.read_bytes()
    return Source(problem.model_copy(update={"title": problem.title or path.stem}), path, tables, model)


def _read_input(folder: Path, setting: Input) -> np.ndarray:
    """(2, rows), in order of x. A row with no number in either column, such as one of units, is passed over."""
    from trimtab.files.opening import open_tables
    from trimtab.files.tables import LINE, whole_table

    path, names = folder / setting.file, [setting.x, setting.y]
    rows = whole_table(tables := open_tables(path, names), names, _MOST_TABLE_ROWS, "rows")
    read = tables[0].number_reader(setting.decimal).read([rows[name] for name in names], rows[LINE])
    table, lines = np.array([read[name].values for name in names]), rows[LINE].to_numpy()
    if len(broken := np.flatnonzero(np.isnan(table).sum(axis=0) == 1)):
        name = names[np.isnan(table[:, broken[0]]).argmax()]
        raise InputError(
            f"{path}, line {lines[broken[0]]}: {name!r} has no finite number. Fill it in, or delete the row."
        )
    order = np.argsort(table[0], kind="stable")[: np.isfinite(table[0]).sum()]
    if len(order) < 2:
        raise InputError(f"{path}: an input needs two or more rows of numbers. Check its columns.")
    if len(repeats := np.flatnonzero(np.diff(table[0, order]) == 0)):
        raise InputError(
            f"{path}, line {lines[order[repeats[0] + 1]]}: {setting.x!r} repeats a value. Keep one row for each."
        )
    return table[:, order]
