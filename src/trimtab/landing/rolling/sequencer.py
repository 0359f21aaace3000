"""Rolling use from Python."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from trimtab.files.errors import InputError, refuse, suggest
from trimtab.files.settings import check_settings
from trimtab.files.tables import frame_table
from trimtab.files.text import match_name
from trimtab.files.times import SECOND, read_times
from trimtab.landing import rules
from trimtab.landing.airport import Closure, Spacing
from trimtab.landing.flights import read_airport, traffic_of, wanted_columns
from trimtab.landing.schedules import Landing, landings
from trimtab.landing.spans import from_now_on
from trimtab.landing.traffic import Traffic


class Sequencer:
    """Tell it what is known of each flight, and ask for a plan whenever you need one."""

    def __init__(self, airport: str | Path) -> None:
        from trimtab.landing.rolling.planner import Planner

        self._airport = read_airport(airport, None)
        if self._airport.columns.id is None:
            raise InputError(f"{airport}: a Sequencer knows flights by their ids. Name the id under [columns].")
        self._planner, self._origin = Planner(self._airport), 0
        self._flights: dict[tuple[str, int], dict[str, Any]] = {}
        """Rows by id and attempt to land."""
        self._attempts: dict[str, int] = {}

    @property
    def time_changes(self) -> int:
        """How often a flight that had a time was given another."""
        return self._planner.changes

    @property
    def moved_frozen(self) -> list[str]:
        """The frozen flights that the last plan had to move, as they could no longer make their slots."""
        return list(self._planner.moved_frozen)

    def close(self, runway: str, start: str | datetime, end: str | datetime) -> None:
        """Nothing uses the runway strictly between the two times."""
        if not match_name(runway, self._airport.runways):
            raise InputError(f"{runway!r} is not a runway. {suggest(runway, self._airport.runways)}")
        closure = check_settings("The closure", {"runway": runway, **self._span(start, end)}, Closure)
        self._airport = self._airport.model_copy(update={"closures": [*self._airport.closures, closure]})

    def set_spacing(self, start: str | datetime, end: str | datetime, gap: str | timedelta) -> None:
        """A landing from `start` to before `end` is at least `gap` after the one before on its runway."""
        spacing = check_settings("The spacing", {"gap": gap, **self._span(start, end)}, Spacing)
        self._airport = self._airport.model_copy(update={"spacing": [*self._airport.spacing, spacing]})

    def prioritise(self, flight: str) -> None:
        """The flight's delay counts 100 times, so that it lands as near its target as frozen flights allow."""
        self._planner.priority.add(self._key(flight))

    def _span(self, start: str | datetime, end: str | datetime) -> dict[str, str]:
        times = read_times(pl.Series("span", [str(start), str(end)]), pl.Series([1, 2]), "The span", self._airport)
        if times.values.has_nulls() or not times.dated or times.values[0] >= times.values[1]:
            raise InputError(
                f"{start!r} to {end!r} is not a span of time. Give two times with dates, the earlier first."
            )
        if self._flights:
            self._traffic(list(self._flights.values())[:1]).clock.read(times, np.zeros(2), "The span")
        return {"start": str(start), "end": str(end)}

    def update(self, flight: Mapping[str, Any]) -> None:
        """A flight appears, or its details change. The keys are the airport file's columns, and times have dates."""
        if (column := self._airport.columns.id or "") not in flight:
            raise InputError(f"The flight has no {column!r}. Add its id under that key.")
        key = (name := str(flight[column]), self._attempts.get(name, 0))
        row = self._flights.get(key, {}) | dict(flight)
        self._traffic([row])  # a bad row is refused here, and leaves the flights as they were
        self._flights[key], self._attempts[name] = row, key[1]

    def divert(self, flight: str) -> None:
        """The flight will not land here."""
        del self._flights[self._key(flight)], self._attempts[flight]

    def go_around(self, flight: str, target: str | datetime) -> None:
        """The flight's slot is spent, and it needs another near `target`."""
        key, columns = self._key(flight), self._airport.columns
        row = (
            self._flights[key]
            | {columns.target: target}
            | dict.fromkeys(filter(None, [columns.earliest, columns.latest, columns.fixed_time]))
        )
        self._traffic([row])
        if key not in self._planner.slots:
            del self._flights[key]
        self._attempts[flight] += 1
        self._flights[self._key(flight)] = row

    def plan(self, now: str | datetime) -> list[Landing]:
        """The landings still to come, in order of time."""
        if not self._flights:
            return []
        keys, traffic = list(self._flights), self._traffic(list(self._flights.values()))
        keys = [keys[line - 1] for line in traffic.lines]
        origin = traffic.clock.origin or 0
        moved, self._origin = (self._origin - origin) / SECOND, origin
        self._planner.slots = {key: (runway, time + moved) for key, (runway, time) in self._planner.slots.items()}
        moment = read_times(pl.Series("now", [str(now)]), pl.Series([1]), "now", self._airport)
        if moment.values.has_nulls() or not (moment.dated and traffic.clock.dated):
            raise InputError(f"{now!r} and the targets must be times with dates, such as 2026-06-01T06:00:00Z.")
        clock = traffic.clock.read(moment, traffic.target[:1], "now")[0]
        traffic, self._planner.moved_frozen = from_now_on(traffic, clock), []
        schedule = self._planner.plan(traffic, keys, clock)
        refuse("The fixed times", rules.faults_in_rolling_use(traffic, schedule))
        current = [self._attempts.get(name) == attempt for name, attempt in keys]
        coming = {
            line
            for line, time, live in zip(traffic.lines, schedule.time, current, strict=True)
            if live and time >= clock
        }
        # A landed flight is remembered for an hour, in case word of its go-around comes late.
        for key, time, live in zip(keys, schedule.time, current, strict=True):
            if time < clock - 3600:
                del self._flights[key]
                if live:
                    del self._attempts[key[0]]
        return [landing for landing in landings(traffic, schedule) if landing.line in coming]

    def _key(self, flight: str) -> tuple[str, int]:
        if flight not in self._attempts:
            raise InputError(f"There is no flight {flight!r}. {suggest(flight, self._attempts)}")
        return flight, self._attempts[flight]

    def _traffic(self, rows: list[dict[str, Any]]) -> Traffic:
        names = dict.fromkeys([*wanted_columns(self._airport), *(name for row in rows for name in row)])
        cells = {name: [None if row.get(name) is None else str(row[name]) for row in rows] for name in names}
        return traffic_of([frame_table(pl.DataFrame(cells, schema=dict.fromkeys(names, pl.String)))], self._airport)
