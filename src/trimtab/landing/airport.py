"""The airport file, which says how to read a table of flights and under what rules they land."""

import re
from datetime import time, timedelta
from itertools import pairwise
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, model_validator

from trimtab.files import limits
from trimtab.files.errors import InputError, suggest
from trimtab.files.format import TableFormat
from trimtab.files.settings import AnyCase, Duration, Offset, Settings
from trimtab.files.text import match_name
from trimtab.landing.wake import COMMON_PATH_MILES, standard_separations

OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Text = Annotated[str, BeforeValidator(lambda value: value if isinstance(value, dict | list) else str(value))]
SKIP = "skip"


def _clock_time(written: object) -> object:
    try:
        return time.fromisoformat(re.sub(r"^(?=\d:)", "0", str(written).strip()))
    except ValueError:
        raise ValueError(f'{written!r} is not a time of day. Write one like "04:00"') from None


class Columns(Settings):
    target: str
    wake: str | None = None
    type: str | None = None
    operation: str | None = None
    route: str | None = None
    airline: str | None = None
    slot: str | None = None
    id: str | None = None
    earliest: str | None = None
    latest: str | None = None
    early_cost: str | None = None
    late_cost: Annotated[list[str], OneOrMore] = []
    runways: str | None = None
    fixed_time: str | None = None
    observed: str | None = None

    @model_validator(mode="after")
    def _has_classes(self) -> "Columns":
        if not (self.wake or self.type):
            raise ValueError("wake is missing. Name the column of wake classes or, as type, that of aircraft types")
        return self


class Cost(Settings):
    early: NonNegativeFloat
    late: Annotated[list[NonNegativeFloat], OneOrMore]
    """One rate, or one for each stretch between the airport's `delay_steps`."""


class Span(Settings):
    start: Text
    end: Text


class Closure(Span):
    runway: Text


class Spacing(Span):
    gap: Duration


class AircraftType(Settings):
    wake: str | None = None
    knots: PositiveFloat | None = None


class Departures(Settings):
    after_arrival: Duration
    before_arrival: Duration
    separation_seconds: dict[str, dict[str, NonNegativeFloat]]
    same_route: Duration = timedelta(0)
    runways: Annotated[list[Text], OneOrMore] = []
    max_advance: Duration = timedelta(0)
    max_delay: Duration | None = None

    def seconds(self, leader: str, leader_departs: bool, follower: str, follower_departs: bool) -> float:
        if leader_departs != follower_departs:
            return (self.before_arrival if leader_departs else self.after_arrival).total_seconds()
        row = self.separation_seconds.get(match_name(leader, self.separation_seconds) or "", {})
        if (name := match_name(follower, row)) is None:
            raise InputError(
                f"The airport file: departures.separation_seconds.{leader} has no entry for {follower}. Add it."
            )
        return row[name]


class Dependency(Settings):
    runways: list[Text] = Field(min_length=2)
    gap: Duration


class Airport(TableFormat):
    runways: Annotated[list[Text], OneOrMore] = Field(["1"], min_length=1, max_length=limits.RUNWAYS)
    columns: Columns
    target_offset: Offset = timedelta(0)
    max_advance: Duration = timedelta(0)
    max_delay: Duration = timedelta(hours=3)
    day_starts: Annotated[time | None, BeforeValidator(_clock_time)] = None
    skip_incomplete: bool = False
    freeze: Duration = timedelta(minutes=10)
    move_cost: NonNegativeFloat | None = None
    max_shift: int | None = Field(None, ge=0)
    separation: Annotated[Literal["icao", "recat-eu"] | None, AnyCase] = None
    approach_knots: dict[str, PositiveFloat] = {}
    common_path_miles: NonNegativeFloat = COMMON_PATH_MILES
    runway_occupancy: Duration = timedelta(seconds=60)
    separation_seconds: dict[str, dict[str, NonNegativeFloat]] = {}
    wake_codes: dict[str, str] = {}
    cost_per_minute: dict[str, Cost] = {}
    delay_steps: list[Duration] = []
    runway_classes: dict[str, list[str]] = {}
    closures: list[Closure] = []
    dependent_runways: list[Dependency] = []
    types: dict[str, Annotated[AircraftType, BeforeValidator(lambda v: {"wake": v} if isinstance(v, str) else v)]] = {}
    spacing: list[Spacing] = Field([], max_length=500)
    departures: Departures | None = None
    arrival_runways: Annotated[list[Text], OneOrMore] = []
    slot_before: Duration = timedelta(minutes=5)
    slot_after: Duration = timedelta(minutes=10)

    @property
    def seconds(self) -> dict[str, dict[str, float]]:
        """The separation from each leader's class to each follower's."""
        if self.separation:
            occupancy = self.runway_occupancy.total_seconds()
            return standard_separations(self.separation, self.approach_knots, self.common_path_miles, occupancy)
        rows = self.separation_seconds
        return {
            leader: {match_name(name, rows) or name: gap for name, gap in row.items()} for leader, row in rows.items()
        }

    @property
    def longest_separation(self) -> float:
        between_runways = [pair.gap.total_seconds() for pair in self.dependent_runways]
        between_runways += [spacing.gap.total_seconds() for spacing in self.spacing]
        return max([*(gap for row in self.seconds.values() for gap in row.values()), *between_runways])

    @model_validator(mode="after")
    def _consistent(self) -> "Airport":
        if bool(self.separation) == bool(self.separation_seconds):
            raise ValueError('give one of [separation_seconds] and separation = "icao" or "recat-eu"')
        classes = list(seconds := self.seconds)
        faults = [
            f"separation_seconds.{a} has no entry for {b}. Add it."
            for a in classes
            for b in classes
            if b not in seconds[a]
        ]
        used_classes = {
            "separation_seconds": [name for row in seconds.values() for name in row],
            "cost_per_minute": list(self.cost_per_minute),
            "approach_knots": list(self.approach_knots),
            "wake_codes": [name for name in self.wake_codes.values() if name.lower() != SKIP],
            "types": [entry.wake for entry in self.types.values() if entry.wake and entry.wake.lower() != SKIP],
            "runway_classes": [name for names in self.runway_classes.values() for name in names],
        }
        used_runways = {
            "runway_classes": list(self.runway_classes),
            "arrival_runways": self.arrival_runways,
            "departures.runways": self.departures.runways if self.departures else [],
            "closures": [closure.runway for closure in self.closures],
            "dependent_runways": [name for pair in self.dependent_runways for name in pair.runways],
        }
        for what, known, used in [("wake class", classes, used_classes), ("runway", self.runways, used_runways)]:
            faults += [
                f"{key}: {name!r} is not a {what}. {suggest(name, known)}"
                for key, names in used.items()
                for name in dict.fromkeys(names)
                if match_name(name, known) is None
            ]
        if len(set(self.runways)) < len(self.runways):
            faults.append("runways has a name twice. Keep one.")
        if faults := faults + self._cost_faults():
            raise ValueError(" ".join(faults))
        return self

    def _cost_faults(self) -> list[str]:
        rates = {f"cost_per_minute.{name}.late": len(cost.late) for name, cost in self.cost_per_minute.items()}
        rates["columns.late_cost"] = len(self.columns.late_cost) or 1
        steps = len(self.delay_steps)
        faults = [
            f"{key} has {count} rates, but {steps} delay_steps need {steps + 1}. Add or remove some."
            for key, count in rates.items()
            if count not in (1, steps + 1)
        ]
        if any(a >= b for a, b in pairwise([timedelta(0), *self.delay_steps])):
            faults.append("delay_steps must rise from above 0. Sort them.")
        if not (self.cost_per_minute or self.columns.late_cost):
            faults.append("there are no costs. Add [cost_per_minute], or name a late_cost column.")
        return faults
