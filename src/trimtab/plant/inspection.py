"""`inspect`: whether a log can support advice."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel

from trimtab.files.settings import read_settings, spell_duration
from trimtab.files.times import microseconds
from trimtab.plant.dataset import Dataset
from trimtab.plant.logs.faults import sample_of
from trimtab.plant.logs.prepare import Log, Rows, open_log, prepare
from trimtab.plant.logs.readings import SHARED_STAMP
from trimtab.plant.logs.relations import exact_relations
from trimtab.plant.logs.screen import Screening, screen
from trimtab.plant.logs.sources import Source
from trimtab.plant.logs.survey import Survey
from trimtab.plant.logs.tally import Dropped
from trimtab.plant.models.moves import Moves
from trimtab.plant.profile import Profile
from trimtab.plant.spec import Spec
from trimtab.report.result import Output, Result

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


class ColumnFacts(BaseModel):
    name: str
    role: str
    coverage_percent: float
    low: float | None
    median: float | None
    high: float | None


class SetpointFacts(BaseModel):
    name: str
    sudden_moves: int
    independent_percent: float
    """The share of its variance that the disturbances and the other setpoints do not explain."""


class Inspected(Result):
    supports_advice: bool
    rows_read: int
    rows: int
    """At the spec's period, outside gaps."""
    complete_rows: int
    usable_windows: int
    window_rows: int = WINDOW
    start: str
    end: str
    gaps: int
    coverage_percent: float
    """The share of the time from start to end that has complete rows."""
    findings: list[Finding]
    dropped: list[Dropped]
    columns: list[ColumnFacts]
    setpoints: list[SetpointFacts]

    def headline(self) -> str:
        verdict = "This log can support advice" if self.supports_advice else "This log cannot support advice as it is"
        return f"{verdict}: {self.usable_windows:,} usable windows, and complete rows for {self.coverage_percent:.0f}% of the time."

    def summary(self) -> str:
        findings = [f"  {finding.severity}: {finding.message}" for finding in self.findings]
        return "\n".join([self.headline(), *_some(findings), *dropped_lines(self.dropped)])


def _some(lines: list[str], most: int = 12) -> list[str]:
    return lines[:most] + [f"  and {len(lines) - most} more, in the report"] * (len(lines) > most)


def dropped_lines(dropped: list[Dropped]) -> list[str]:
    return ["Dropped or replaced:", *_some([f"  {entry}" for entry in dropped], 6)] if dropped else []


def inspect(log: Rows, spec: str | Path, out: str | Path | None = None) -> Inspected:
    """Say whether the log can support advice, and count every row and cell that would be dropped."""
    from trimtab.plant.reports.inspection import inspection_page

    settings, output = read_settings(spec, Spec), Output(out)
    sources = open_log(log, settings)
    prepared = prepare(sources, settings)
    result, _ = examine(prepared, sources)
    output.write(result, lambda: inspection_page(prepared, result))
    return result


def examine(log: Log, sources: list[Source] | None = None) -> tuple[Inspected, Dataset | None]:
    """Screens `log` in place. With `sources`, also looks for exact relations. There is no dataset if no row is complete."""
    spec, screening = log.spec, screen(log)
    data = (
        Dataset.of(log, Profile.of(log, screening.frozen_after)) if np.count_nonzero(log.streak > 1) > WINDOW else None
    )
    setpoints, windows = _setpoints(data) if data else [], int(np.count_nonzero(log.streak >= WINDOW))
    findings = [
        *_damage(log, screening),
        *_too_few(log, windows),
        *_movement(log, setpoints),
        *_relations(log, sources),
    ]
    period, complete = microseconds(spec.period), int(np.count_nonzero(log.streak))
    result = Inspected(
        supports_advice=all(finding.severity != "blocker" for finding in findings),
        rows_read=log.rows_read,
        rows=len(log),
        complete_rows=complete,
        usable_windows=windows,
        start=log.when(0),
        end=log.when(-1),
        gaps=np.count_nonzero(np.diff(log.times) > period),
        coverage_percent=100 * complete / (np.ptp(log.times) // period + 1),
        findings=sorted(findings, key=lambda finding: finding.severity),
        dropped=log.tally.entries(),
        columns=[_column(log, name) for name in spec.names],
        setpoints=setpoints,
    )
    return result, data


def _column(log: Log, name: str) -> ColumnFacts:
    spec, sample = log.spec, sample_of(log[name])
    roles = {
        "setpoint": spec.actions,
        "disturbance": spec.disturbances,
        "objective": [spec.objective],
        "limit": spec.limits,
    }
    low, median, high = (np.nanmin(log[name]), np.median(sample), np.nanmax(log[name])) if len(sample) else (None,) * 3
    role = ", ".join(role for role, names in roles.items() if name in names) or "state"
    return ColumnFacts(
        name=name, role=role, coverage_percent=100 * np.isfinite(log[name]).mean(), low=low, median=median, high=high
    )


def _setpoints(data: Dataset) -> list[SetpointFacts]:
    facts = []
    for place, (name, moves) in enumerate(zip(data.spec.actions, Moves.of(data).counts, strict=True)):
        own, others = data.inputs[:, place], np.c_[np.delete(data.inputs, place, axis=1), np.ones(len(data))]
        left = own - others @ np.linalg.lstsq(others, own, rcond=None)[0]
        facts.append(
            SetpointFacts(
                name=name, sudden_moves=moves, independent_percent=100 * left.var() / own.var() if np.ptp(own) else 0
            )
        )
    return facts


def _damage(log: Log, screening: Screening) -> list[Finding]:
    found = [
        Finding(
            "blocker",
            "lost_decimals",
            name,
            f"{name} has lost decimal points: {count:,} values have the digits of the rest, but are 100 or more times larger. Export it again, without passing it through a spreadsheet.",
        )
        for name, count in screening.lost_decimals.items()
    ]
    shared = max((entry.count for entry in log.tally.entries() if entry.reason == SHARED_STAMP), default=0)
    if shared > log.rows_read / 20:
        found.append(
            Finding(
                "warning",
                "repeated_times",
                log.spec.time,
                f"{shared:,} of {log.rows_read:,} rows repeat a time stamp with other values, and only the first of each is used. Export the times in full, with seconds.",
            )
        )
    for kind, counts, what in [
        ("frozen", screening.frozen, "is frozen for {:,} rows, which are left out"),
        ("impossible", screening.wild, "has {:,} impossible values, which are left out"),
        (
            "interpolated",
            screening.interpolated,
            "is interpolated over {:,} rows. That leaks the future, so they take the last real reading",
        ),
    ]:
        found += [Finding("warning", kind, name, f"{name} {what.format(count)}.") for name, count in counts.items()]
    return found


def _too_few(log: Log, windows: int) -> list[Finding]:
    needed = FEWEST_WINDOWS if 2 * windows > np.count_nonzero(log.streak) else FEWEST_IN_FRAGMENTS
    if windows >= needed:
        return []
    runs = log.streak[(log.streak > 0) & (np.r_[log.streak[1:], 0] <= 1)]
    worst = min(log.spec.names, key=lambda name: np.isfinite(log[name]).mean())
    if not log.running.any():
        cause = f"The plant is never running by {log.spec.running!r}. Correct that condition."
    elif (known := np.isfinite(log[worst][log.running]).mean()) < 0.7:
        cause = f"{worst} has a value in only {known:.0%} of rows. Leave it out or, if it is sampled rarely, give it a hold under [columns]."
    elif len(runs) > 3:
        cause = f"The {len(runs):,} unbroken runs have a median of {np.median(runs):g} rows. Export a log without gaps, or set a longer period."
    else:
        cause = f"The log has only {len(log):,} rows at this period. Export a longer one."
    rows = f"{WINDOW} complete rows, {spell_duration(log.spec.period)} apart"
    return [
        Finding(
            "blocker",
            "too_few_windows",
            None,
            f"Too few unbroken windows remain: {windows:,} of {rows}, where {needed:,} are needed. {cause}",
        )
    ]


def _movement(log: Log, setpoints: list[SetpointFacts]) -> list[Finding]:
    still = [facts for facts in setpoints if facts.independent_percent < (0.01 if facts.sudden_moves >= 10 else 2)]
    severity: Literal["blocker", "warning"] = "blocker" if len(still) == len(setpoints) else "warning"
    found = [
        Finding(
            severity,
            "no_independent_moves",
            f.name,
            f"{f.name} hardly moves by itself, so its effect cannot be learned. Run a step test on it.",
        )
        for f in still
    ]
    for name, action in log.spec.actions.items():
        if outside := np.count_nonzero((log[name] < action.min) | (log[name] > action.max)):
            never = outside == np.isfinite(log[name]).sum()
            found.append(
                Finding(
                    "blocker" if never else "warning",
                    "outside_range",
                    name,
                    f"{name} is outside its min and max in {outside:,} rows. Check the range and its units.",
                )
            )
    return found


def _relations(log: Log, sources: list[Source] | None) -> list[Finding]:
    """A wide table is searched through all its columns, since the twin of a column in use is often one that is not."""
    if not sources:
        return []
    table, names = sources[0].table, [name for name in log.spec.names if name not in log.formulas.trees]
    if sources[0].layout:
        columns = {name: log[name] for name in names}
    else:
        columns, names = Survey.of(table).numbers(log.spec.decimal or "."), [table.find(name) or name for name in names]
    return [
        Finding("warning", "exact_function", name, f"{name} is exactly {how}, so it is computed, not measured.")
        for name, how in exact_relations(columns, names).items()
    ]
