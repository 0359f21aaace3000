"""What tells flights apart for separation: wake class, approach speed, arrival or departure, and route."""

import re
from dataclasses import dataclass

import numpy as np

from trimtab.files.errors import InputError, refuse
from trimtab.files.text import fold, match_name
from trimtab.landing.aircraft import TYPES
from trimtab.landing.airport import Airport
from trimtab.landing.cells import Cells
from trimtab.landing.wake import ASSUMED_KNOTS, standard_seconds

_DEPARTS = dict.fromkeys(["arrival", "arr", "a", "landing", "inbound"], False) | dict.fromkeys(
    ["departure", "dep", "d", "takeoff", "take-off", "outbound"], True
)


@dataclass(frozen=True)
class Kinds:
    """Flights of one kind need the same separations."""

    of_flight: np.ndarray
    labels: list[str]
    separation: np.ndarray

    @staticmethod
    def of(cells: Cells, airport: Airport, wake: np.ndarray, departs: np.ndarray) -> "Kinds":
        seconds, classes = airport.seconds, list(airport.seconds)
        flights = list(
            zip(
                wake.tolist(),
                departs.tolist(),
                np.where(departs, 0, _knots(cells, airport, wake)).tolist(),
                strict=True,
            )
        )
        plain = not any(departure or knots for _, departure, knots in flights)
        kinds = [(place, False, 0.0) for place in range(len(classes))] if plain else sorted(set(flights))

        def gap(leader: tuple[int, bool, float], follower: tuple[int, bool, float]) -> float:
            first, second = classes[leader[0]], classes[follower[0]]
            if airport.departures and (leader[1] or follower[1]):
                return airport.departures.seconds(first, leader[1], second, follower[1])
            if airport.separation and leader[2]:
                path, occupancy = airport.common_path_miles, airport.runway_occupancy.total_seconds()
                return standard_seconds(airport.separation, (first, second), (leader[2], follower[2]), path, occupancy)
            return seconds[first][second]

        places = {kind: place for place, kind in enumerate(kinds)}
        return Kinds(
            np.array([places[flight] for flight in flights], np.int64),
            [f"{classes[place]} departure" if departure else classes[place] for place, departure, _ in kinds],
            np.array([[gap(leader, follower) for follower in kinds] for leader in kinds], float),
        )


def _knots(cells: Cells, airport: Airport, wake: np.ndarray) -> np.ndarray:
    """Each flight's speed, or 0 where separations do not depend on its type."""
    if not (airport.separation and airport.columns.type):
        return np.zeros(len(wake))
    classes, found = list(airport.seconds), []
    stated = {match_name(name, classes): knots for name, knots in airport.approach_knots.items()}
    own = {name.upper(): entry.knots for name, entry in airport.types.items()}
    for designator, place in zip(map(str.upper, cells.text(airport.columns.type)), wake, strict=True):
        usual = TYPES[designator].knots if designator in TYPES else ASSUMED_KNOTS[classes[place]]
        found.append(own.get(designator) or stated.get(classes[place], usual))
    return np.array(found, float)


def departures_in(cells: Cells, airport: Airport) -> np.ndarray:
    if not airport.columns.operation:
        return np.zeros(len(cells.rows), bool)
    words = cells.text(airport.columns.operation)
    unknown = {word: row for row, word in reversed(list(enumerate(words))) if word.lower() not in _DEPARTS}
    refuse(
        cells.place,
        [f"{cells.at(row)}: {word!r} is not arrival or departure. Write one." for word, row in unknown.items()],
    )
    departs = np.array([_DEPARTS[word.lower()] for word in words])
    if departs.any() and not airport.departures:
        raise InputError(f"{cells.place}: there are departures, but the airport file has no [departures]. Add it.")
    return departs


def routes_in(cells: Cells, airport: Airport, departs: np.ndarray) -> np.ndarray:
    """A number for each route, or -1. Arrivals and departures never share one, whatever its name."""
    names = cells.text(airport.columns.route)
    numbers = np.unique([fold(name) or name for name in names], return_inverse=True)[1]
    counts = ~departs | bool(airport.departures and airport.departures.same_route)
    return np.where((names != "") & counts, 2 * numbers + departs, -1)


def airlines_in(cells: Cells, airport: Airport) -> np.ndarray:
    """From their column, or else the code with which a callsign or a flight number starts."""
    if airport.columns.airline:
        return cells.text(airport.columns.airline)
    codes = (re.match(r"([A-Z]{3}|[A-Z][A-Z\d]|\d[A-Z])\s?\d", name.upper()) for name in cells.text(airport.columns.id))
    return np.array([code[1] if code else "" for code in codes], object)
