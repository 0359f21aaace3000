"""What stands in the way of learning from a log, and what deserves a warning."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from trimtab.files.settings import spell_duration
from trimtab.files.text import match_name
from trimtab.plant.logs.prepare import Log
from trimtab.plant.logs.readings import SHARED_STAMP
from trimtab.plant.logs.relations import exact_relations
from trimtab.plant.logs.screen import Screening
from trimtab.plant.logs.survey import REEXPORT, lost_decimals

WINDOW = 8
"""A usable window is this many complete rows, one period apart."""
FEWEST_WINDOWS = 300
FEWEST_IN_FRAGMENTS = 1_000
"""Applies where most rows are in no window: short runs hide slow responses, so more of them are needed."""


@dataclass(frozen=True)
class Finding:
    severity: Literal["blocker", "warning"]
    kind: str
    column: str | None
    message: str


def lost_decimal_points(log: Log, screening: Screening, raw: dict[str, np.ndarray]) -> Iterator[Finding]:
    """Resampling can hide the damage, by averaging it or by leaving too few rows, so the `raw` columns count too."""
    used = [*log.formulas.columns, *log.spec.names]
    counts = {match_name(name, used) or name: count for name, count in lost_decimals(raw).items()}
    for name, count in (counts | screening.lost_decimals).items():
        message = (
            f"{name} has lost decimal points: {count:,} values have the digits of the rest, "
            f"but are 100 or more times larger. {REEXPORT}"
        )
        yield Finding("blocker" if name in used else "warning", "lost_decimals", name, message)


def no_response(log: Log) -> Iterator[Finding]:
    spec, sources = log.spec, log.formulas.sources
    inputs = {column for name in [*spec.actions, *spec.disturbances] for column in sources(name)}
    if all(sources(name) <= inputs for name in spec.outputs):
        message = (
            f"Nothing responds to the setpoints: the objective, {spec.objective}, follows from the setpoints and "
            "disturbances alone, and no measurement has a limit. Choose a measured objective, or add a limit."
        )
        yield Finding("blocker", "no_response", spec.objective, message)


def too_few_windows(log: Log, windows: int) -> Iterator[Finding]:
    complete = np.count_nonzero(log.streak)
    needed = FEWEST_IN_FRAGMENTS if 2 * windows <= complete and complete >= FEWEST_WINDOWS else FEWEST_WINDOWS
    if windows < needed:
        message = (
            f"Too few unbroken windows remain: {windows:,} of {WINDOW} complete rows, "
            f"{spell_duration(log.spec.period)} apart, where {needed:,} are needed. {_why_so_few(log)}"
        )
        yield Finding("blocker", "too_few_windows", None, message)


def _why_so_few(log: Log) -> str:
    if not log.running.any():
        return f"The plant is never running by {log.spec.running!r}. Correct that condition."
    if _shared_stamps(log) > log.rows_read / 2:
        return "Most rows share a time stamp with another. Export the times in full, with seconds."
    known, worst = min((np.isfinite(log[name][log.running]).mean(), name) for name in log.spec.names)
    if known < 0.7:
        return (
            f"{worst} has a value in only {known:.0%} of rows. "
            "Leave it out or, if it is sampled rarely, give it a hold under [columns]."
        )
    if len(runs := log.streak[(log.streak > 0) & (np.r_[log.streak[1:], 0] <= 1)]) > 3:
        return (
            f"The {len(runs):,} unbroken runs have a median of {np.median(runs):g} rows. "
            "Export a log without gaps, or set a longer period."
        )
    return f"The log has only {len(log):,} rows at this period. Export a longer one."


def _shared_stamps(log: Log) -> int:
    return max((entry.count for entry in log.tally.entries() if entry.reason == SHARED_STAMP), default=0)


def repeated_times(log: Log) -> Iterator[Finding]:
    if (shared := _shared_stamps(log)) > log.rows_read / 20:
        message = (
            f"{shared:,} of {log.rows_read:,} rows repeat a time stamp with other values, and only the first of each "
            "is used. Export the times in full, with seconds."
        )
        yield Finding("warning", "repeated_times", log.spec.time, message)


def computed_columns(log: Log, raw: dict[str, np.ndarray]) -> Iterator[Finding]:
    """All `raw` columns are searched, since the twin of a column in use is often one that is not."""
    names = [name for name in log.spec.names if name not in log.formulas.trees]
    columns = raw or {name: log[name] for name in names}
    for name, how in exact_relations(columns, [match_name(name, columns) or name for name in names]).items():
        yield Finding("warning", "exact_function", name, f"{name} is exactly {how}, so it is computed, not measured.")


def still_setpoints(still: list[str], setpoints: int) -> Iterator[Finding]:
    for name in still:
        message = f"{name} hardly moves by itself, so its effect cannot be learned. Run a step test on it."
        yield Finding("blocker" if len(still) == setpoints else "warning", "no_independent_moves", name, message)


def outside_range(log: Log) -> Iterator[Finding]:
    for name, action in log.spec.actions.items():
        if outside := np.count_nonzero((log[name] < action.min) | (log[name] > action.max)):
            always = outside == np.isfinite(log[name]).sum()
            message = f"{name} is outside its min and max in {outside:,} rows. Check the range and its units."
            yield Finding("blocker" if always else "warning", "outside_range", name, message)


def bad_sensors(screening: Screening) -> Iterator[Finding]:
    for kind, counts, what in [
        ("frozen", screening.frozen, "is frozen for {:,} rows, which are left out"),
        ("impossible", screening.wild, "has {:,} impossible values, which are left out"),
        (
            "interpolated",
            screening.interpolated,
            "is interpolated over {:,} rows. That leaks the future, so they take the last real reading",
        ),
    ]:
        for name in sorted(counts, key=lambda name: -counts[name]):
            yield Finding("warning", kind, name, f"{name} {what.format(counts[name])}.")
