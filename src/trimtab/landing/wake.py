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
_ASSUMED_KNOTS = {"J": 150, "H": 150, "M": 135, "L": 110, "A": 150, "B": 150, "C": 145, "D": 140, "E": 130, "F": 110}
CLASS_WORDS = {"Super": "J", "Heavy": "H", "Medium": "M", "Light": "L"}


def standard_separations(
    standard: str, knots: Mapping[str, float], path_miles: float, occupancy: float
) -> dict[str, dict[str, float]]:
    """Whole seconds at the threshold that keep the distance all along the common path, and at least the occupancy.

    Behind a faster leader the gap opens, so it is least where that path starts (de Neufville and Odoni, Airport
    Systems, section 10.5).
    """
    miles = _MILES[standard]
    speed = _ASSUMED_KNOTS | {match_name(name, miles) or name: value for name, value in knots.items()}

    def seconds(leader: str, follower: str, distance: float) -> int:
        opening = path_miles * max(1 / speed[follower] - 1 / speed[leader], 0)
        return math.ceil(round(max(3600 * (max(distance, RADAR_MILES) / speed[follower] + opening), occupancy), 6))

    return {
        leader: {follower: seconds(leader, follower, distance) for follower, distance in zip(miles, row, strict=True)}
        for leader, row in miles.items()
    }
