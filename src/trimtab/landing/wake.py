"""Built-in wake separations for arrivals. `docs/landing-files.md` names their sources."""

import math
from collections.abc import Mapping

from trimtab.files.text import match_name

RADAR_MILES = 3
"""The least spacing where no wake minimum applies."""
COMMON_PATH_MILES = 6.0
"""The usual length of final approach that all arrivals share."""

# Nautical miles from each leader to each follower, in the order of the keys.
_MILES = {
    "icao": {"J": [0, 6, 7, 8], "H": [0, 4, 5, 6], "M": [0, 0, 0, 5], "L": [0, 0, 0, 0]},
    "recat-eu": {
        "A": [3, 4, 5, 5, 6, 8],
        "B": [0, 3, 4, 4, 5, 7],
        "C": [0, 0, 3, 3, 4, 6],
        "D": [0, 0, 0, 0, 0, 5],
        "E": [0, 0, 0, 0, 0, 4],
        "F": [0, 0, 0, 0, 0, 3],
    },
}
ASSUMED_KNOTS = {"J": 150, "H": 150, "M": 135, "L": 110, "A": 150, "B": 150, "C": 145, "D": 140, "E": 130, "F": 110}
CLASS_WORDS = {"Super": "J", "Heavy": "H", "Medium": "M", "Light": "L"}


def standard_separations(
    standard: str, knots: Mapping[str, float], path_miles: float, occupancy: float
) -> dict[str, dict[str, float]]:
    classes = _MILES[standard]
    speed = ASSUMED_KNOTS | {match_name(name, classes) or name: value for name, value in knots.items()}
    return {
        a: {b: standard_seconds(standard, (a, b), (speed[a], speed[b]), path_miles, occupancy) for b in classes}
        for a in classes
    }


def standard_seconds(
    standard: str, classes: tuple[str, str], knots: tuple[float, float], path_miles: float, occupancy: float
) -> int:
    """Whole seconds from a leader to a follower that keep the distance all along the common path, and the occupancy.

    Behind a faster leader the gap opens, so it is least where that path starts (de Neufville and Odoni, Airport
    Systems, section 10.5).
    """
    distance = max(_MILES[standard][classes[0]][list(_MILES[standard]).index(classes[1])], RADAR_MILES)
    opening = path_miles * max(1 / knots[1] - 1 / knots[0], 0)
    return math.ceil(round(max(3600 * (distance / knots[1] + opening), occupancy), 6))
