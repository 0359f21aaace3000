"""What happens to flights during a replay: read from a file, or simulated."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trimtab.files import limits
from trimtab.files.errors import refuse, suggest
from trimtab.files.format import TableFormat
from trimtab.files.opening import open_tables
from trimtab.files.text import match_name
from trimtab.landing.cells import Cells
from trimtab.landing.traffic import Traffic

KINDS = ["appear", "estimate", "divert", "go_around"]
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
    """A table with time, id, event and, optionally, target. A shared id means the flight nearest in time."""
    tables = open_tables(path, ["time", "id", "event", "target"], form)
    target = "target" if tables[0].find("target") else None
    cells = Cells.of(tables, ["time", "id", "event", *filter(None, [target])], 20 * limits.FLIGHTS, "events", form)
    ids, words = cells.text("id"), cells.text("event")
    namesakes = {name: np.flatnonzero(traffic.ids == name) for name in set(ids)}
    kinds = [match_name(word.replace("-", " "), KINDS) for word in words]
    faults = [
        f"{cells.at(row)}: {name!r} is not one of the flights. {suggest(name, traffic.ids)}"
        for row, name in enumerate(ids)
        if not len(namesakes[name])
    ][:20]
    faults += [
        f"{cells.at(row)}: {word!r} is not an event. {suggest(word, KINDS)}"
        for row, word in enumerate(words)
        if not kinds[row]
    ]
    refuse(path, faults)
    times = cells.times("time", traffic.clock, traffic.target[[namesakes[name][0] for name in ids]])
    targets = cells.times(target, traffic.clock, times)
    lacking = np.isnan(times) | (np.isnan(targets) & (np.array(kinds) == "estimate"))
    refuse(
        path,
        [
            f"{cells.at(row)}: every event needs a time, and an estimate needs a target. Fill it in."
            for row in np.flatnonzero(lacking)
        ],
    )
    flights = [
        int(min(namesakes[name], key=lambda flight: abs(traffic.target[flight] - time)))
        for name, time in zip(ids, times, strict=True)
    ]
    events = [Event(*fields) for fields in zip(times, flights, map(str, kinds), targets, strict=True)]
    appears = traffic.target - NOTICE
    np.minimum.at(appears, flights, times)
    unannounced = set(range(len(traffic))) - {event.flight for event in events if event.kind == "appear"}
    return sorted(
        [Event(appears[flight], flight, "appear") for flight in unannounced] + events, key=lambda event: event.time
    )
