"""A table of flights, read under an airport file."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from trimtab.files import hhmm, limits
from trimtab.files.errors import InputError, refuse, suggest
from trimtab.files.opening import Paths, open_tables
from trimtab.files.settings import read_settings
from trimtab.files.tables import LINE, Table, frame_table
from trimtab.files.text import match_name
from trimtab.files.times import stated_unit
from trimtab.landing.airport import Airport
from trimtab.landing.cells import Cells
from trimtab.landing.clock import Clock
from trimtab.landing.movements import Kinds, airlines_in, departures_in, routes_in
from trimtab.landing.rows import classes_and_skips
from trimtab.landing.spans import closures_of, spacings_of
from trimtab.landing.traffic import Skipped, Traffic

Flights = Paths | Any
"""A file, or a polars or pandas frame."""
_OBSERVED_NAMES = ["landing_observed", "observed", "ALDT", "ATA"]


def read_airport(path: str | Path, runways: int | None) -> Airport:
    airport = read_settings(path, Airport)
    if runways is None or runways == len(airport.runways):
        return airport
    segregated = airport.arrival_runways or (airport.departures and airport.departures.runways)
    if airport.closures or airport.dependent_runways or airport.runway_classes or airport.columns.runways or segregated:
        raise InputError(
            f"{path}: it has rules for {len(airport.runways)} named runways, so --runways {runways} cannot apply. "
            "Edit its runways."
        )
    spare = [
        name
        for number in range(len(airport.runways) + 1, 3 * limits.RUNWAYS)
        if (name := str(number)) not in airport.runways
    ]
    return airport.model_copy(update={"runways": [*airport.runways, *spare][:runways]})


def wanted_columns(airport: Airport) -> list[str]:
    named = dict(airport.columns).values()
    return [name for value in named for name in ([value] if isinstance(value, str) else value or [])]


def read_flights(flights: Flights, airport: Airport) -> Traffic:
    if hasattr(flights, "columns") or isinstance(flights, dict):
        return traffic_of([frame_table(flights)], airport)
    return traffic_of(open_tables(flights, wanted_columns(airport), airport), airport)


def name_of(flights: Flights) -> str:
    return Path(flights).name if isinstance(flights, str | Path) else "the flights given"


def traffic_of(tables: list[Table], airport: Airport) -> Traffic:
    columns, wanted = airport.columns, wanted_columns(airport)
    guess = (
        None
        if columns.observed
        else next((name for name in _OBSERVED_NAMES if all(t.find(name) for t in tables)), None)
    )
    cells = Cells.of(tables, [*wanted, *filter(None, [guess])], limits.FLIGHTS, "flights", airport)
    place, airport = cells.place, _with_time_unit(cells, airport)
    targets = (cells := replace(cells, form=airport)).moments(columns.target)
    if targets.values.null_count() == len(cells.rows):
        raise InputError(
            f"{place}: {columns.target!r} holds no times; it starts with {cells.text(columns.target)[0]!r}. "
            "Name another column."
        )
    clock, target = Clock.of_targets(targets, airport, place)
    target += airport.target_offset.total_seconds()
    lines, names = cells.rows[LINE].to_numpy(), cells.text(columns.id)
    ids = np.array([name or f"line {line}" for name, line in zip(names, lines, strict=True)], object)
    kind, reasons = classes_and_skips(cells, airport, ~np.isnan(target))
    skipped = [Skipped(int(lines[i]), ids[i], reason) for i, reason in reasons.items()]
    kept = _in_order_of_content(cells, wanted, target, names)
    if not len(kept := kept[~np.isin(kept, list(reasons))]):
        raise InputError(f"{place}: no flight can be scheduled. On line {skipped[0].line}, {skipped[0].reason}.")
    airport = airport.model_copy(update={"date_order": airport.date_order or targets.date_order})
    cells, target, kind = replace(cells, rows=cells.rows[kept], form=airport), target[kept], kind[kept]
    if len(tables) > 1:
        _check_copies(cells, names[kept], target)
    observed = (
        cells.times(columns.observed, clock, target) if not guess else _unnamed_times(cells, guess, clock, target)
    )
    departs = departures_in(cells, airport)
    kinds = Kinds.of(cells, airport, kind, departs)
    earliest, latest = _windows(cells, airport, clock, target, departs)
    early_cost, late_costs = _costs(cells, airport, kind)
    traffic = Traffic(
        ids=ids[kept],
        earliest=earliest,
        target=target,
        latest=latest,
        early_cost=early_cost,
        late_costs=late_costs,
        kind=kinds.of_flight,
        allowed=_allowed(cells, airport, kind, departs),
        lines=lines[kept],
        tie_rank=np.arange(len(kept)),
        observed=observed,
        separation=kinds.separation,
        runways=airport.runways,
        runway_gaps=_runway_gaps(airport),
        delay_steps=np.array([0, *(step.total_seconds() for step in airport.delay_steps)], float),
        max_shift=airport.max_shift,
        kinds=kinds.labels,
        departs=departs,
        route=routes_in(cells, airport, departs),
        airline=airlines_in(cells, airport),
        same_route=airport.departures.same_route.total_seconds() if airport.departures and departs.any() else 0,
        clock=clock,
        skipped=skipped,
    )
    return replace(traffic, closures=closures_of(airport, traffic), spacings=spacings_of(airport, traffic))


def _index(name: str, names: list[str]) -> int | None:
    return None if (found := match_name(name, names)) is None else names.index(found)


def _with_time_unit(cells: Cells, airport: Airport) -> Airport:
    """Targets such as 0800 settle how every column of times is read. Numbers that may be clock times are refused."""
    targets = cells.rows[name := airport.columns.target]
    if airport.time_unit or stated_unit(name, airport) or targets.dtype.is_temporal():
        return airport
    if hhmm.is_certain(targets):
        return airport.model_copy(update={"time_unit": "hhmm"})
    example = f"{cells.place}: {name!r} has numbers such as {next(filter(None, cells.text(name)), '')}"
    if hhmm.is_possible(targets):
        raise InputError(f'{example}, which may be clock times or seconds. Set time_unit = "hhmm" or time_unit = "s".')
    numbers = targets.cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
    if numbers.is_between(0, 1, "none").sum() * 2 > len(numbers):
        raise InputError(f'{example}, which may be fractions of a day. Set time_unit = "d" or time_unit = "s".')
    return airport


def _in_order_of_content(cells: Cells, columns: list[str], target: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """By target, then by id and the other cells, so that the order of the rows changes no result."""
    return np.lexsort((*(cells.text(name).astype(str) for name in columns), ids.astype(str), target))


def _check_copies(cells: Cells, ids: np.ndarray, target: np.ndarray) -> None:
    if len(copies := np.flatnonzero((ids[1:] == ids[:-1]) & (target[1:] == target[:-1]) & (ids[1:] != ""))):
        raise InputError(
            f"{cells.place}: {ids[copies[0]]} is listed twice with one target. If a sheet or a file is a copy of "
            "another, leave it out, or set sheet."
        )


def _unnamed_times(cells: Cells, column: str, clock: Clock, near: np.ndarray) -> np.ndarray:
    """A column that the airport file did not ask for is no reason to refuse the table."""
    try:
        return cells.times(column, clock, near)
    except InputError:
        return np.full(len(near), np.nan)


def _first_known(*choices: np.ndarray) -> np.ndarray:
    return choices[0] if len(choices) == 1 else np.where(np.isnan(choices[0]), _first_known(*choices[1:]), choices[0])


def _windows(
    cells: Cells, airport: Airport, clock: Clock, target: np.ndarray, departs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    columns = airport.columns
    fixed, first, last = (
        cells.times(name, clock, target) for name in (columns.fixed_time, columns.earliest, columns.latest)
    )
    slot, own = cells.times(columns.slot, clock, target), airport.departures or airport
    advance = np.where(departs, own.max_advance.total_seconds(), airport.max_advance.total_seconds())
    delay = np.where(
        departs,
        (airport.max_delay if own.max_delay is None else own.max_delay).total_seconds(),
        airport.max_delay.total_seconds(),
    )
    earliest = _first_known(
        fixed, np.fmax(_first_known(first, target - advance), slot - airport.slot_before.total_seconds())
    )
    latest = _first_known(fixed, np.fmin(last, slot + airport.slot_after.total_seconds()), target + delay)
    reversed_rows = np.flatnonzero(earliest > latest)
    refuse(cells.place, [f"{cells.at(i)}: the earliest time is after the latest. Correct one." for i in reversed_rows])
    return earliest, latest


def _costs(cells: Cells, airport: Airport, kind: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per second: the cost of being early, and what each delay step adds to the cost of being late."""
    classes = list(airport.seconds)
    by_class = np.full((len(classes), 2 + len(airport.delay_steps)), np.nan)
    for name, cost in airport.cost_per_minute.items():
        row = by_class[_index(name, classes)]
        row[0], row[1:] = cost.early, cost.late
    early = _first_known(cells.numbers(airport.columns.early_cost), by_class[kind, 0])
    if not (airport.max_advance or airport.columns.earliest or (airport.departures and airport.departures.max_advance)):
        early = np.nan_to_num(early)
    own = [cells.numbers(name) for name in airport.columns.late_cost] or [cells.numbers(None)]
    late = _first_known(np.transpose(own), by_class[kind, 1:])
    added = np.diff(late, prepend=0)
    unpriced = {classes[kind[i]]: i for i in np.flatnonzero(np.isnan(early + late.sum(axis=1)))[::-1]}
    falling = np.flatnonzero((added < 0).any(axis=1) | (early < 0))
    refuse(
        cells.place,
        [
            f"{cells.at(i)}: this flight lacks an early or a late cost. Add class {name} to [cost_per_minute]."
            for name, i in unpriced.items()
        ]
        + [
            f"{cells.at(i)}: a cost is negative, or falls as the delay grows. Rates must rise or stay level."
            for i in falling
        ],
    )
    return early / 60, added / 60


def _allowed(cells: Cells, airport: Airport, kind: np.ndarray, departs: np.ndarray) -> np.ndarray:
    classes = list(airport.seconds)
    allowed = np.ones((len(kind), len(airport.runways)), bool)
    for runway, names in airport.runway_classes.items():
        allowed[:, _index(runway, airport.runways)] = np.isin(kind, [_index(name, classes) or 0 for name in names])
    for flights, own in [
        (~departs, airport.arrival_runways),
        (departs, airport.departures and airport.departures.runways),
    ]:
        if own:
            allowed[flights] &= np.isin(
                np.arange(len(airport.runways)), [_index(name, airport.runways) or 0 for name in own]
            )
    listed = cells.text(airport.columns.runways)
    for text in set(listed) - {""}:
        names = [text] if match_name(text, airport.runways) else re.findall(r"[^\s,;|/]+", text)
        places = [_index(name, airport.runways) for name in names]
        if None in places:
            name = names[places.index(None)]
            raise InputError(
                f"{cells.place}, {cells.at(np.argmax(listed == text))}: {name!r} is not a runway. "
                f"{suggest(name, airport.runways)}"
            )
        allowed[listed == text] &= np.isin(np.arange(len(airport.runways)), np.array(places))
    barred = np.flatnonzero(~allowed.any(axis=1))
    refuse(cells.place, [f"{cells.at(i)}: no runway is open to this flight. Allow it one." for i in barred])
    return allowed


def _runway_gaps(airport: Airport) -> np.ndarray:
    gaps = np.zeros((len(airport.runways),) * 2)
    for dependency in airport.dependent_runways:
        pairs = np.ix_(*[[_index(name, airport.runways) or 0 for name in dependency.runways]] * 2)
        gaps[pairs] = np.maximum(gaps[pairs], dependency.gap.total_seconds())
    np.fill_diagonal(gaps, 0)
    return gaps
