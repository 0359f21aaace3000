"""`schedule.csv`: writing it, and reading one back to check it."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from trimtab.files import limits
from trimtab.files.errors import refuse
from trimtab.files.format import TableFormat
from trimtab.files.opening import open_tables
from trimtab.files.output import csv_bytes, unguard
from trimtab.files.text import match_name
from trimtab.landing.cells import Cells
from trimtab.landing.clock import significant
from trimtab.landing.traffic import Schedule, Traffic


class Landing(BaseModel):
    """One flight's runway and time: a row of `schedule.csv`."""

    id: str
    runway: str
    time: str | int | float
    target: str | int | float
    delay: float
    """In seconds, or in an OR-Library file's units. Negative for an early landing."""
    cost: float
    line: int
    """The flight's line in its table, which tells apart flights with one id."""


def landings(traffic: Traffic, schedule: Schedule) -> list[Landing]:
    """The schedule in the user's terms, in order of time."""
    show, costs = traffic.clock.show, traffic.costs(schedule.time)
    return [
        Landing(
            id=traffic.ids[i],
            runway=traffic.runways[schedule.runway[i]],
            time=show(schedule.time[i]),
            target=show(traffic.target[i]),
            delay=significant(schedule.time[i] - traffic.target[i], 9),
            cost=significant(costs[i], 9),
            line=traffic.lines[i],
        )
        for i in np.lexsort((schedule.runway, schedule.time))
    ]


def schedule_csv(rows: list[Landing]) -> bytes:
    return csv_bytes(list(Landing.model_fields), [list(dict(row).values()) for row in rows])


def read_schedule(path: str | Path, traffic: Traffic, form: TableFormat) -> tuple[Schedule, list[str]]:
    """The schedule, and the faults that keep it from being one landing for each flight."""
    tables = open_tables(path, ["id", "runway", "time"], form)
    names = ["id", "runway", "time", *(name for name in ["line"] if tables[0].find(name))]
    cells = Cells.of(tables, names, limits.FLIGHTS, "landings", form)
    ids, runways = ([unguard(text).removesuffix(".0") for text in cells.text(name)] for name in ("id", "runway"))
    lines = cells.numbers("line" if "line" in names else None)

    def times(near: np.ndarray) -> np.ndarray:
        return cells.numbers("time") if traffic.clock.origin is None else cells.times("time", traffic.clock, near)

    rough = times(np.full(len(ids), (traffic.target.min() + traffic.target.max()) / 2))
    refuse(path, [f"{cells.at(row)}: there is no time. Fill it in." for row in np.flatnonzero(np.isnan(rough))])
    # Flights that share an id are matched by line, or else in order of time.
    waiting = defaultdict(list)
    for flight in traffic.arrival_order:
        waiting[traffic.ids[flight].removesuffix(".0")].append(flight)
    row_of, faults = np.full(len(traffic), -1), []
    for row in np.argsort(rough, kind="stable"):
        if not (flights := waiting.get(ids[row])):
            faults.append(
                f"{ids[row]} {'lands more than once' if ids[row] in waiting else 'is not one of the flights'}"
            )
            continue
        flights.remove(flight := next((f for f in flights if traffic.lines[f] == lines[row]), flights[0]))
        row_of[flight] = row
    faults += [f"{name} does not land" for name in traffic.ids[row_of < 0]]
    found = {name: match_name(name, traffic.runways) for name in set(runways)}
    choices = f"The runways are {', '.join(traffic.runways)}; --runways or the airport file sets them"
    faults += [f"{name!r} is not a runway. {choices}" for name in sorted(found) if not found[name]]
    near = rough.copy()
    near[row_of[row_of >= 0]] = traffic.target[row_of >= 0]
    runway = np.array([traffic.runways.index(found[name] or traffic.runways[0]) for name in runways])
    return Schedule(runway[row_of], times(near)[row_of]), faults
