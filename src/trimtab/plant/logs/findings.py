"""What stands in the way of learning from a log, and what deserves a warning."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from trimtab.files.settings import spell_duration
from trimtab.files.text import match_name
from trimtab.plant.logs import faults
from trimtab.plant.logs.prepare import Log
from trimtab.plant.logs.readings import SHARED_STAMP
from trimtab.plant.logs.relations import exact_relations
from trimtab.plant.logs.screen import Screening, when_in
from trimtab.plant.logs.survey import REEXPORT, lost_decimals

WINDOW = 8
"""A usable window is this many complete rows, one period apart."""
FEWEST_WINDOWS = 300
FEWEST_IN_FRAGMENTS = 1_000
"""Applies where most rows are in no window: short runs hide slow responses, so more of them are needed."""
_FEWEST_READINGS = 30
Severity = Literal["blocker", "warning"]


@dataclass(frozen=True)
class Finding:
    severity: Severity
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


def _responding(log: Log) -> list[str]:
    """The objective and the limits, but for those that follow from the setpoints and disturbances alone."""
    spec, sources = log.spec, log.formulas.sources
    inputs = {column for name in [*spec.actions, *spec.disturbances] for column in sources(name)}
    return [name for name in spec.outputs if not sources(name) <= inputs]


def no_response(log: Log) -> Iterator[Finding]:
    spec = log.spec
    if not _responding(log):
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


def few_readings(log: Log) -> Iterator[Finding]:
    """A laboratory result that is repeated in every row looks like a full column."""
    for name in _responding(log):
        values = log[name][~np.isnan(log[name])]
        count = int(np.count_nonzero(~faults.unchanged(values)))
        if count < min(FEWEST_WINDOWS, len(values) / 10):
            blocks = count < _FEWEST_READINGS and name == log.spec.objective
            message = (
                f"{name} has only {count:,} reading{'s' * (count > 1)} in its {len(values):,} rows, each held until "
                f"the next. {'That is too few to learn from' if blocks else 'Little can be learned of it'}. "
                "Export a longer log, or use a measurement that is taken more often."
            )
            yield Finding("blocker" if blocks else "warning", "few_readings", name, message)


def computed_columns(log: Log, raw: dict[str, np.ndarray]) -> Iterator[Finding]:
    """All `raw` columns are searched, since the twin of a column in use is often one that is not."""
    names = [name for name in log.spec.names if name not in log.formulas.trees]
    columns, stated = raw or {name: log[name] for name in names}, set[frozenset[str]]()
    setpoints = {match_name(name, columns) for name in log.spec.actions}
    for name, relation in exact_relations(columns, [match_name(name, columns) or name for name in names]).items():
        if relation.columns not in stated and not relation.columns <= setpoints:
            stated.add(relation.columns)
            message = f"{relation.statement} in every row, so one of these is computed, and adds nothing to the others."
            message += " Check that the objective and the limits are measured."
            yield Finding("warning", "exact_function", name, message)


def still_setpoints(log: Log, still: list[str]) -> Iterator[Finding]:
    """Setpoints that are tied to each other do move, but only as one."""
    tied = exact_relations({name: log[name] for name in log.spec.actions}, still) if still else {}
    for relation, name in {relation: name for name, relation in reversed(tied.items())}.items():
        message = (
            f"{relation.statement} in every row, so they move as one, and the log cannot show what each does alone. "
            "Keep one fewer of them as setpoints, and set the last from the others."
        )
        yield Finding("warning", "tied_setpoints", name, message)
    for name in (name for name in still if name not in tied):
        message = f"{name} hardly moves by itself, so its effect cannot be learned. Run a step test on it."
        severity: Severity = "blocker" if len(still) == len(log.spec.actions) and not tied else "warning"
        yield Finding(severity, "no_independent_moves", name, message)


def limits_always_passed(log: Log) -> Iterator[Finding]:
    for name, limit in log.spec.limits.items():
        values = faults.sample_of(log[name])
        past = np.any([sign * (values - bound) > 0 for sign, bound in limit.sides()], axis=0)
        if past.sum() > 0.9 * len(values):
            message = (
                f"{name} is past its limit of {limit} in {past.mean():.0%} of rows, and by default advice may be past "
                "it as often. Check the limit and its units, or give it a rate."
            )
            yield Finding("warning", "limit_always_passed", name, message)


def outside_range(log: Log) -> Iterator[Finding]:
    for name, action in log.spec.actions.items():
        if outside := np.count_nonzero(cells := (log[name] < action.min) | (log[name] > action.max)):
            always = outside == np.isfinite(log[name]).sum()
            when = when_in(log, cells)
            message = f"{name} is outside its min and max in {outside:,} rows, {when}. Check the range and its units."
            yield Finding("blocker" if always else "warning", "outside_range", name, message)


_SENSOR_FAULTS = {
    "frozen": "{name} is frozen for {count:,} rows, {when}. They are left out. Have the sensor checked.",
    "impossible": (
        "{name} has {count:,} impossible values, {when}. They are left out. If they are real, check the column's units."
    ),
    "interpolated": (
        "{name} is interpolated over {count:,} rows, {when}. That leaks the future, so they take the last real "
        "reading. Export raw or stepped values."
    ),
}


def bad_sensors(screening: Screening) -> Iterator[Finding]:
    for kind, counts in zip(_SENSOR_FAULTS, [screening.frozen, screening.wild, screening.interpolated], strict=True):
        for name in sorted(counts, key=lambda name: -counts[name]):
            message = _SENSOR_FAULTS[kind].format(name=name, count=counts[name], when=screening.places[name, kind])
            yield Finding("warning", kind, name, message)
