"""What happens to flights during a replay: read from a file, or simulated."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from trimtab.files import limits
from trimtab.files.errors import InputError, refuse, suggest
from trimtab.files.format import TableFormat
from trimtab.files.opening import open_tables
from trimtab.files.settings import parse_duration
from trimtab.files.text import match_name
from trimtab.landing.cells import Cells
from trimtab.landing.traffic import Traffic

KINDS = ["appear", "estimate", "divert", "go_around", "priority", "closure", "spacing"]
OF_AIRPORT = ["closure", "spacing"]
NOTICE = 40 * 60
"""Seconds before its target at which a flight appears, unless an event says when."""
CIRCUIT = 12 * 60
"""Seconds from a go-around to the flight's new target, unless the event gives one."""
_ESTIMATE_ERRORS = {NOTICE: 120, 25 * 60: 50, 15 * 60: 0}
"""At each notice, the standard deviation of a simulated estimate's error, in seconds."""
_DIVERSIONS, _GO_AROUNDS = 0.004, 0.006


@dataclass(frozen=True, order=True)
class Event:
    time: float
    flight: int
    kind: str
    target: float = np.nan
    span: tuple[float, float, float] = (0, 0, 0)
    """For a closure or a spacing: its start, its end, and the runway or the gap. `flight` is then -1."""


def simulated_events(traffic: Traffic, rng: np.random.Generator) -> tuple[list[Event], set[int]]:
    """The events, and the flights that go around at their first slot. The table's targets are the truth."""
    events = [
        Event(
            target - notice, flight, "appear" if notice == NOTICE else "estimate", target + round(rng.normal(0, error))
        )
        for flight, target in enumerate(traffic.target)
        for notice, error in _ESTIMATE_ERRORS.items()
    ]
    fate = rng.random(len(traffic))
    events += [
        Event(traffic.target[flight] - 20 * 60, int(flight), "divert") for flight in np.flatnonzero(fate < _DIVERSIONS)
    ]
    return sorted(events), set(np.flatnonzero(fate > 1 - _GO_AROUNDS).tolist())


def read_events(path: str | Path, traffic: Traffic, form: TableFormat) -> list[Event]:
    """A table with time, id and event and, as needed, target, start, end and gap."""
    tables = open_tables(path, ["time", "id", "event", "target"], form)
    optional = {name: name if tables[0].find(name) else None for name in ("target", "start", "end", "gap")}
    cells = Cells.of(
        tables, ["time", "id", "event", *filter(None, optional.values())], 20 * limits.FLIGHTS, "events", form
    )
    words = cells.text("event")
    kinds = np.array([match_name(word.replace("-", " "), KINDS) or "" for word in words])
    refuse(
        path,
        [
            f"{cells.at(row)}: {words[row]!r} is not an event. {suggest(words[row], KINDS)}"
            for row in np.flatnonzero(kinds == "")
        ],
    )
    own = np.isin(kinds, OF_AIRPORT)
    events = _of_flights(replace(cells, rows=cells.rows.filter(~own)), kinds[~own], traffic, optional["target"])
    if own.any():
        events += _of_airport(replace(cells, rows=cells.rows.filter(own)), kinds[own], traffic, optional)
    return sorted(events, key=lambda event: event.time)


def _of_flights(cells: Cells, kinds: np.ndarray, traffic: Traffic, target: str | None) -> list[Event]:
    """A shared id means the flight nearest in time."""
    ids, appears, events = cells.text("id"), traffic.target - NOTICE, []
    namesakes = {name: np.flatnonzero(traffic.ids == name) for name in set(ids)}
    unknown = [row for row, name in enumerate(ids) if not len(namesakes[name])][:20]
    refuse(
        cells.place,
        [
            f"{cells.at(row)}: {ids[row]!r} is not one of the flights. {suggest(ids[row], traffic.ids)}"
            for row in unknown
        ],
    )
    if len(ids):
        times = cells.times("time", traffic.clock, traffic.target[[namesakes[name][0] for name in ids]])
        targets = cells.times(target, traffic.clock, times)
        lacking = np.flatnonzero(np.isnan(times) | (np.isnan(targets) & (kinds == "estimate")))
        refuse(
            cells.place,
            [
                f"{cells.at(row)}: every event needs a time, and an estimate needs a target. Fill it in."
                for row in lacking
            ],
        )
        flights = [
            int(namesakes[name][np.abs(traffic.target[namesakes[name]] - time).argmin()])
            for name, time in zip(ids, times, strict=True)
        ]
        events = [Event(*fields) for fields in zip(times, flights, map(str, kinds), targets, strict=True)]
        np.minimum.at(appears, flights, times)
    unannounced = set(range(len(traffic))) - {event.flight for event in events if event.kind == "appear"}
    return [Event(appears[flight], flight, "appear") for flight in unannounced] + events


def _of_airport(cells: Cells, kinds: np.ndarray, traffic: Traffic, optional: dict[str, str | None]) -> list[Event]:
    """A closure's id is its runway. With no start, a closure or a spacing holds from the event's time."""
    times = cells.times("time", traffic.clock, np.full(len(kinds), np.median(traffic.target)))
    starts = np.fmax(cells.times(optional["start"], traffic.clock, times), times)
    ends, gaps, events = cells.times(optional["end"], traffic.clock, starts + 43_200), cells.text(optional["gap"]), []
    for row, (kind, name) in enumerate(zip(map(str, kinds), cells.text("id"), strict=True)):
        place, runway = f"{cells.place}, {cells.at(row)}", match_name(name, traffic.runways)
        if np.isnan(times[row]) or not starts[row] < ends[row]:
            raise InputError(f"{place}: a {kind} needs a time, and an end after its start. Fill them in.")
        if kind == "closure" and not runway:
            raise InputError(
                f"{place}: a closure's id is its runway, but is {name!r}. {suggest(name, traffic.runways)}"
            )
        try:
            value = (
                traffic.runways.index(runway or "") if kind == "closure" else parse_duration(gaps[row]).total_seconds()
            )
        except ValueError as error:
            raise InputError(f"{place}: its gap {error}.") from None
        events.append(Event(times[row], -1, kind, span=(starts[row], ends[row], value)))
    return events
