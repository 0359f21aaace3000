"""Playing a day's events through a planner."""

import heapq
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from trimtab.landing.rolling.events import CIRCUIT, OF_AIRPORT, Event
from trimtab.landing.rolling.planner import Planner
from trimtab.landing.spans import merged_closures, merged_spacings
from trimtab.landing.traffic import Schedule, Traffic
from trimtab.search.budget import Budget

_REMEMBERED = 600
"""A landing is kept in mind this many seconds, in case the spacing is widened."""
_TICK = 60
"""Events are gathered for this many seconds before the next plan."""


@dataclass(frozen=True)
class Played:
    traffic: Traffic
    """The flights that landed, with their last estimates."""
    schedule: Schedule
    changes: int
    diversions: int
    go_arounds: int
    moved_frozen: list[str]


class Day:
    def __init__(self, traffic: Traffic, planner: Planner, going_around: set[int]) -> None:
        """`going_around` are the flights that go around at their first slot, whenever that is."""
        self.traffic, self.planner, self.going_around = traffic, planner, set(going_around)
        self.estimates, self.attempts = traffic.target.copy(), np.zeros(len(traffic), int)
        self.known: set[tuple[int, int]] = set()
        """Each attempt to land that still matters, as (flight, attempt). One that went around keeps its slot."""
        self.slots: dict[int, tuple[int, float]] = {}
        self.diverted: set[int] = set()

    def play(self, events: list[Event], budget: Budget) -> Played:
        coming, total = deque(events), len(events)
        while coming or self._go_arounds():
            now = (
                np.ceil(
                    min([*(event.time for event in self._go_arounds()), *([coming[0].time] if coming else [])]) / _TICK
                )
                * _TICK
            )
            due = []
            while coming and coming[0].time <= now:
                due.append(coming.popleft())
            for event in heapq.merge(due, sorted(e for e in self._go_arounds() if e.time <= now), key=lambda e: e.time):
                if event.kind in OF_AIRPORT:
                    self._change_rules(event, now)
                else:
                    self._apply(event)
            self._plan(now)
            budget.report(f"Replayed {total - len(coming):,} of {total:,} events")
        flights = np.array(sorted(self.slots), int)
        runway, time = np.reshape([self.slots[flight] for flight in flights], (-1, 2)).T
        return Played(
            self._as_estimated(flights),
            Schedule(runway.astype(np.int64), time),
            self.planner.changes,
            len(self.diverted),
            int(self.attempts.sum()),
            list(dict.fromkeys(self.planner.moved_frozen)),
        )

    def _go_arounds(self) -> list[Event]:
        return [
            Event(self.slots[flight][1], flight, "go_around") for flight in self.going_around if flight in self.slots
        ]

    def _change_rules(self, event: Event, now: float) -> None:
        """From this plan on, as what has landed cannot change."""
        t, (start, end, value) = self.traffic, event.span
        if event.kind == "closure":
            self.traffic = replace(t, closures=merged_closures([*t.closures.tolist(), [value, max(start, now), end]]))
        else:
            self.traffic = replace(
                t, spacings=merged_spacings([*t.spacings[:, 1:].tolist(), [max(start, now + 1), end, value]])
            )

    def _apply(self, event: Event) -> None:
        flight = event.flight
        landed = self.slots.get(flight, (0, np.inf))[1] <= event.time
        if flight in self.diverted or (landed and event.kind != "go_around"):
            return
        if event.kind in ("divert", "go_around"):
            self.slots.pop(flight, None)
            self.going_around.discard(flight)
            if not landed:
                self.known.discard((flight, self.attempts[flight]))
        if event.kind == "divert":
            self.diverted.add(flight)
            return
        if event.kind == "go_around":
            self.attempts[flight] += 1
            self.estimates[flight] = np.ceil(event.time + CIRCUIT)
        if event.kind == "priority":
            self.planner.priority.add((flight, self.attempts[flight]))
        if not np.isnan(event.target):
            self.estimates[flight] = event.target
        self.known.add((flight, self.attempts[flight]))

    def _plan(self, now: float) -> None:
        self.known = {
            key
            for key in self.known
            if self.planner.slots.get(key, (0, np.inf))[1] > now - max(self.traffic.reach, _REMEMBERED)
        }
        if keys := sorted(self.known):
            self.planner.plan(self._as_estimated(np.array([flight for flight, _ in keys])), keys, now)
            self.slots |= {
                flight: self.planner.slots[flight, attempt]
                for flight, attempt in keys
                if attempt == self.attempts[flight]
            }

    def _as_estimated(self, flights: np.ndarray) -> Traffic:
        """A flight's window moves with its estimate. A fixed time stays, unless the flight has gone around."""
        t = self.traffic.only(flights)
        moved, fixed = self.estimates[flights] - t.target, t.earliest == t.latest
        released = fixed & (self.attempts[flights] > 0)
        earliest = np.where(released, t.target + moved, t.earliest + moved * ~fixed)
        return replace(
            t,
            earliest=earliest,
            target=t.target + moved,
            latest=np.where(released, earliest + 86_400, t.latest + moved * ~fixed),
        )
