"""Taking out of a prepared log what would teach a model something false."""

from dataclasses import dataclass, field

import numpy as np

from trimtab.plant.logs import faults
from trimtab.plant.logs.categories import UNSEEN
from trimtab.plant.logs.prepare import Log


@dataclass
class Screening:
    """Counts of cells by column."""

    wild: dict[str, int] = field(default_factory=dict)
    frozen: dict[str, int] = field(default_factory=dict)
    interpolated: dict[str, int] = field(default_factory=dict)
    lost_decimals: dict[str, int] = field(default_factory=dict)
    frozen_after: dict[str, int] = field(default_factory=dict)
    """For each noisy sensor, how many unchanged readings mean that it is stuck."""
    places: dict[tuple[str, str | None], str] = field(default_factory=dict)
    """When each column's faults of each kind occur."""


def when_in(log: Log, cells: np.ndarray) -> str:
    """The longest run of `cells`, of which there is at least one."""
    starts, ends = np.flatnonzero(np.diff(cells, prepend=False, append=False)).reshape(-1, 2).T
    first, last = (log.when(int(rows[(ends - starts).argmax()])) for rows in (starts, ends - 1))
    span = f"at {first}" if first == last else f"from {first} to {last}"
    return span if len(starts) == 1 else f"in {len(starts):,} places, such as {span}"


def screen(log: Log) -> Screening:
    """Changes `log` in place, and counts each change in its tally."""
    spec, found = log.spec, Screening()

    def note(
        counts: dict[str, int], name: str, cells: np.ndarray, reason: str | None, kind: str | None = None
    ) -> np.ndarray:
        if count := int(cells.sum()):
            counts[name], found.places[name, kind] = count, when_in(log, cells)
            if reason:
                log.tally.cells(count, name, reason)
        return cells

    for name, values in zip(spec.names, log.values.T, strict=True):
        if spec.categories(name):
            values[note({}, name, values == UNSEEN, "a label that is too rare to learn from")] = np.nan
            continue
        note(found.lost_decimals, name, faults.lost_decimals(values), None)
        # A limit's real excursions can be far larger than its usual range, and are what the advisor must learn from.
        values[
            note(
                found.wild,
                name,
                faults.wild(values, 1000 if name in spec.limits else 10),
                "an impossible value",
                "impossible",
            )
        ] = np.nan
        if name in spec.actions:
            continue
        straight = faults.interpolated(values)
        if (
            straight.any()
            and len(np.unique(np.abs(np.diff(values)[straight[1:]]).astype(np.float16))) < 3 < straight.sum() / 20
        ):
            straight[:] = False  # the same slope again and again is a rate limit
        if after := faults.frozen_after(values):
            found.frozen_after[name] = after
        stuck = faults.frozen(values, after)
        if note(
            found.interpolated,
            name,
            straight,
            "interpolated from a later reading, so replaced by the earlier",
            "interpolated",
        ).any():
            values[:] = values[np.maximum.accumulate(np.where(straight, 0, np.arange(len(values))))]
        values[note(found.frozen, name, stuck, "the sensor is frozen", "frozen")] = np.nan
    return found
