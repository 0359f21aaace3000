"""Live readings: reading what arrives, and keeping as much of the past as advice and the drift watch look at."""

from dataclasses import dataclass, replace
from datetime import tzinfo

import numpy as np

from trimtab.files.errors import InputError, refuse, some_of
from trimtab.files.text import match_name
from trimtab.files.times import microseconds
from trimtab.plant.advice.advisor import Advisor
from trimtab.plant.advice.drift import WATCHED_ROWS
from trimtab.plant.logs.prepare import Log, Rows, even_rows, open_log
from trimtab.plant.logs.readings import NO_READINGS, Readings, Series, in_order, read_readings
from trimtab.plant.logs.tally import Tally
from trimtab.plant.spec import ROW_NUMBER

_MOST_STAMPS = 200_000
_MOST_AVERAGED_ROWS = 1440
"""A day of minutes. Every row that is kept adds to the time from a row to its advice."""


def read_rows(rows: Rows, advisor: Advisor) -> Readings:
    """Rows may hold only some of the columns. A row that cannot be placed in time refuses them all."""
    spec, tally, needed = advisor.spec, Tally(), advisor.formulas.columns
    sources = open_log(rows, spec)
    if spec.time == ROW_NUMBER and not sources[0].table.has(ROW_NUMBER):  # each request would start again at row 0
        spec = spec.model_copy(update={"time": "time"})
    columns = [name for name in needed if any(match_name(name, source.names) for source in sources)]
    if not columns:
        raise InputError(
            f"The rows hold none of the model's columns, which are {some_of(needed, 12)}. Check the names."
        )
    readings = read_readings(sources, columns, spec, tally, spec.text_columns)
    lost = [entry for entry in tally.entries() if entry.unit == "rows" and "marker" not in entry.reason]
    refuse("The rows", [f"{entry}. Write times like 2025-03-31T14:05:00+01:00." for entry in lost])
    return readings


def between(readings: Readings, start: int, stop: int) -> Readings:
    """The readings at the stamps numbered from `start` up to `stop`."""
    stamps = readings.stamps[start:stop]
    series = {}
    for name, (times, values) in readings.series.items():
        kept = slice(*np.searchsorted(times, [stamps[0], stamps[-1] + 1]))
        series[name] = Series(times[kept], values[kept])
    return replace(readings, series=series, stamps=stamps)


def span_of(advisor: Advisor) -> int:
    """In microseconds, how far back anything that the console shows can depend on."""
    watched = WATCHED_ROWS + advisor.model.dynamics.window
    averages = [limit.average // advisor.spec.period for limit in advisor.spec.limits.values() if limit.average]
    averaged = min(max(averages, default=0), _MOST_AVERAGED_ROWS)
    rows = max(advisor.past, watched, averaged, *advisor.profile.frozen_after.values()) + 2
    delay = max((microseconds(column.delay) for column in advisor.spec.columns.values()), default=0)
    return rows * microseconds(advisor.spec.period) + delay


@dataclass(frozen=True)
class History:
    """The readings of the last `span`, and each column's last before it, which may still stand."""

    span: int
    readings: Readings | None = None

    @property
    def newest(self) -> int | None:
        return int(self.readings.stamps[-1]) if self.readings else None

    @property
    def zone(self) -> tzinfo | None:
        return self.readings.zone if self.readings else None

    def plus(self, new: Readings) -> "History":
        parts, tally = [self.readings, new] if self.readings else [new], Tally()
        stamps = np.unique(np.concatenate([part.stamps for part in parts]))[-_MOST_STAMPS:]
        stamps = stamps[stamps >= stamps[-1] - self.span]
        series = {}
        for name in dict.fromkeys(name for part in parts for name in part.series):
            times, values = in_order(name, [part.series[name] for part in parts if name in part.series], tally)
            first = max(int(times.searchsorted(stamps[0], "right")) - 1, 0)
            series[name] = Series(times[first:], values[first:])
        known = {code: label for part in parts for code, label in part.labels.items()}
        labels = {code: label for code, label in known.items() if any(code in values for _, values in series.values())}
        return History(self.span, replace(new, series=series, stamps=stamps, labels=labels))

    def log(self, advisor: Advisor) -> Log | None:
        if not self.readings:
            return None
        series = {name: self.readings.series.get(name, NO_READINGS) for name in advisor.formulas.columns}
        readings = replace(self.readings, series=series)
        return even_rows(readings, advisor.spec, advisor.formulas, Tally(), end_at_newest=True)
