"""Whether a prepared log can support advice."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from trimtab.files.errors import refuse, some_of
from trimtab.files.times import microseconds
from trimtab.plant.logs import findings as checks
from trimtab.plant.logs.faults import sample_of
from trimtab.plant.logs.findings import WINDOW, Finding
from trimtab.plant.logs.moves import Moves
from trimtab.plant.logs.prepare import Log, Rows, open_log, prepare
from trimtab.plant.logs.profile import Profile
from trimtab.plant.logs.screen import screen
from trimtab.plant.logs.sources import Source
from trimtab.plant.logs.survey import raw_columns
from trimtab.plant.logs.tally import Dropped
from trimtab.plant.spec import Spec
from trimtab.report.result import Result, indented


class ColumnFacts(BaseModel):
    name: str
    role: str
    coverage_percent: float
    low: float | None
    median: float | None
    high: float | None
    categories: list[str] = []
    """The labels of a grade or a mode, which has no range."""


class SetpointFacts(BaseModel):
    name: str
    sudden_moves: int
    independent_percent: float
    """The share of its variance that the disturbances and the other setpoints do not explain."""

    @property
    def still(self) -> bool:
        return self.independent_percent < (0.01 if self.sudden_moves >= 10 else 2)


class Inspected(Result):
    """How much of a log is usable, and what is wrong with it."""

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
        if blockers := [finding.message for finding in self.findings if finding.severity == "blocker"]:
            return f"{verdict}. {blockers[0]}"
        coverage = f"complete rows for {self.coverage_percent:.0f}% of the time"
        return f"{verdict}: {self.usable_windows:,} usable windows, and {coverage}."

    def summary(self) -> str:
        return "\n".join(
            [
                self.headline(),
                *indented(_merged(self.findings[not self.supports_advice :]), 12),
                *dropped_lines(self.dropped),
            ]
        )


def _merged(findings: list[Finding]) -> list[str]:
    """One line for each kind of finding, so that many of one kind do not hide the rest. Each relation has its own."""
    groups: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        kind = finding.message if finding.kind in ("exact_function", "tied_setpoints") else finding.kind
        groups.setdefault((finding.severity, kind), []).append(finding)
    return [
        f"{first.severity}: {first.message}"
        + (f" Likewise {some_of([other.column or '' for other in others])}." if others else "")
        for first, *others in groups.values()
    ]


def dropped_lines(dropped: list[Dropped]) -> list[str]:
    return ["Dropped or replaced:", *indented(dropped, 6)] if dropped else []


@dataclass(frozen=True)
class Usable:
    """A log that training can go ahead on."""

    log: Log
    inspected: Inspected
    profile: Profile

    @staticmethod
    def of(rows: Rows, spec: Spec, with_sources: bool = True) -> "Usable":
        """Refuses a log with a blocker. Setpoints that never move by themselves get a verdict instead."""
        sources = open_log(rows, spec)
        log = prepare(sources, spec, with_sources=with_sources)
        inspected, profile = examine(log, sources, relations=False)
        blockers = [f for f in inspected.findings if f.severity == "blocker" and f.kind != "no_independent_moves"]
        refuse(sources[0].table.place, [finding.message for finding in blockers])
        assert profile, "a log too short for a profile has too few windows"
        return Usable(log, inspected, profile)


def examine(log: Log, sources: list[Source], *, relations: bool = True) -> tuple[Inspected, Profile | None]:
    """Screens `log` in place. The search for `relations` is slow, and only warns. A few rows make no profile."""
    spec, screening = log.spec, screen(log)
    profile = Profile.of(log, screening.frozen_after) if np.count_nonzero(log.streak > 1) > WINDOW else None
    setpoints, windows = _setpoints(log, profile) if profile else [], int(np.count_nonzero(log.streak >= WINDOW))
    raw = raw_columns(sources[0], spec.decimal)
    findings = [
        *checks.lost_decimal_points(log, screening, raw),
        *checks.no_response(log),
        *checks.too_few_windows(log, windows),
        *checks.repeated_times(log),
        *(checks.computed_columns(log, raw) if relations else []),
        *checks.few_readings(log),
        *checks.still_setpoints(log, [facts.name for facts in setpoints if facts.still]),
        *checks.limits_always_passed(log),
        *checks.outside_range(log),
        *checks.bad_sensors(screening),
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
    return result, profile


def _column(log: Log, name: str) -> ColumnFacts:
    spec, sample = log.spec, sample_of(log[name])
    roles = {
        "setpoint": spec.actions,
        "disturbance": spec.disturbances,
        "objective": [spec.objective],
        "limit": spec.limits,
    }
    numeric = len(sample) and not spec.categories(name)
    low, median, high = (np.nanmin(log[name]), np.median(sample), np.nanmax(log[name])) if numeric else (None,) * 3
    role = ", ".join(role for role, names in roles.items() if name in names) or "state"
    return ColumnFacts(
        name=name,
        role=role,
        coverage_percent=100 * np.isfinite(log[name]).mean(),
        low=low,
        median=median,
        high=high,
        categories=spec.categories(name),
    )


def _setpoints(log: Log, profile: Profile) -> list[SetpointFacts]:
    kept, count = log.newest_complete_rows(), len(log.spec.actions)
    inputs = profile.scaled(log.values[kept, : log.spec.input_count]).astype(float)
    moves = Moves.of(inputs, count, log.streak[kept] > 1).counts
    covariance, facts = np.atleast_2d(np.cov(inputs.T)), []
    for place, name in enumerate(log.spec.actions):
        others = np.arange(len(covariance)) != place
        shared = covariance[place, others]
        explained = shared @ np.linalg.lstsq(covariance[np.ix_(others, others)], shared, rcond=1e-12)[0]
        share = max(1 - explained / covariance[place, place], 0) if np.ptp(inputs[:, place]) else 0
        facts.append(SetpointFacts(name=name, sudden_moves=moves[place], independent_percent=100 * share))
    return facts
