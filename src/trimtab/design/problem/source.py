"""A problem with everything that it reads, so that another process or machine can simulate it."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from trimtab.design.problem.definition import Problem
from trimtab.design.problem.measurements import read_input, read_measurements
from trimtab.files import limits
from trimtab.files.errors import InputError, suggest
from trimtab.files.settings import check_settings, read_settings
from trimtab.files.text import check_file

Given = str | Path | Problem | Mapping[str, Any]
"""A problem file, a problem, or a dictionary with the file's keys."""
_OPTIONAL = ["events", "measured", "fitted"]
"""These count in a fingerprint only where they are used, so that a version 1 journal still matches."""


@dataclass(frozen=True)
class Source:
    problem: Problem
    path: Path
    tables: dict[str, np.ndarray]
    model: bytes = b""
    """The Python file or the FMU."""
    measurements: list[np.ndarray] = field(default_factory=list)
    """In a fit, for each run: (1 + signals, rows)."""

    @cached_property
    def fingerprint(self) -> str:
        described = self.problem.model_dump_json(exclude={key for key in _OPTIONAL if not getattr(self.problem, key)})
        tables = [table.tobytes() for table in [*self.tables.values(), *self.measurements]]
        return hashlib.sha256(b"".join([described.encode(), *tables, self.model])).hexdigest()


def read_source(given: Given, values: Mapping[str, float] | None = None, *, fitting: bool = False) -> Source:
    """`values` replaces constants, and the starts of variables."""
    if isinstance(given, str | Path):
        path, problem = Path(given), read_settings(given, Problem)
    else:
        path = Path("the problem")
        problem = given if isinstance(given, Problem) else check_settings(path, dict(given), Problem)
    if problem.fitted:
        problem = _with_fitted(problem, path)
    if values:
        problem = _with_values(problem, path, values)
    if not (problem.measured if fitting else problem.objectives):
        wanted = (
            "[measured], with the file to fit to" if fitting else 'minimize or maximize, as in minimize = "peak(x)"'
        )
        raise InputError(f"{path}: give {wanted}." + ("" if fitting else " To match [measured], use `design fit`."))
    tables = {name: read_input(path.parent, setting) for name, setting in problem.inputs.items()}
    measurements = [read_measurements(path.parent, run) for run in problem.measured] if fitting else []
    model = b""
    if problem.model:
        check_file(file := path.parent / problem.model.file, limits.WORKBOOK_BYTES)
        model = file.read_bytes()
    changes = _for_fitting(problem, measurements) if fitting else {"measured": []}
    return Source(
        problem.model_copy(update={"title": problem.title or path.stem, **changes}), path, tables, model, measurements
    )


def _for_fitting(problem: Problem, measurements: list[np.ndarray]) -> dict[str, Any]:
    """Each run is a condition, and nothing but the measurements counts."""
    return {
        "duration": float(max(table[0, -1] for table in measurements)),
        "conditions": {f"run {number}": run.constants for number, run in enumerate(problem.measured, 1)},
        "minimize": "0",
        "maximize": None,
        "limits": {},
        "tolerances": {},
    }


def _with_values(problem: Problem, path: Path, values: Mapping[str, float]) -> Problem:
    table = problem.model_dump(exclude_unset=True)
    for name, value in values.items():
        if name in problem.variables:
            table["variables"][name]["start"] = value
        elif name in problem.constants:
            table["constants"][name] = value
        else:
            known = [*problem.variables, *problem.constants]
            raise InputError(f"{path}: there is no variable or constant {name!r} to set. {suggest(name, known)}")
    return check_settings(f"{path}, with the values set", table, Problem)


def _with_fitted(problem: Problem, path: Path) -> Problem:
    check_file(file := path.parent / str(problem.fitted), limits.SETTINGS_BYTES)
    try:
        result = json.loads(file.read_bytes())
        values = {name: result["design"][name] for name in result["standard_errors"]}
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{file}: this is not the result.json of `design fit`. Correct fitted in {path}.") from None
    if not (used := {name: value for name, value in values.items() if name in problem.constants}):
        raise InputError(f"{path}: none of the fitted {', '.join(values)} is under [constants]. List them there.")
    return _with_values(problem, path, used)
