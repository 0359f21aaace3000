"""Where a setpoint may go next. Every policy's proposal is clipped here, outside any network."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trimtab.learn.networks import Array
from trimtab.plant.logs.profile import Profile
from trimtab.plant.policies.couplings import Grid, Relations
from trimtab.plant.spec import Spec

Band = tuple[float, float]

_DEADBAND = 0.03
"""A move of less than this many of a setpoint's standard deviations is not worth an operator's attention."""
_HYSTERESIS = 0.6
"""In steps of a resolution, how far away a proposal must be, so that advice does not chatter between two values."""
_SINGLE_ROUNDING, _DOUBLE_ROUNDING = 1e-5, 1e-11


@dataclass(frozen=True)
class Constraints:
    """Arrays have one entry a setpoint. The values may be scaled or not."""

    low: np.ndarray
    high: np.ndarray
    step: np.ndarray
    deadband: np.ndarray
    visited: np.ndarray
    """(2, setpoints)"""
    bands: list[np.ndarray]
    """Each (2, setpoints), and empty for the setpoints that it does not concern."""
    by_load: dict[int, np.ndarray]
    """For each setpoint that has such bounds, (3, rows) of load, min and max."""
    load: int
    grid: Grid
    relations: Relations
    most_step: np.ndarray
    """Like `step`, but also for the setpoints that are held, which may yet have to be brought onto the grid."""

    @staticmethod
    def of(spec: Spec, profile: Profile, held: list[str], scaled: bool) -> "Constraints":
        """The setpoints in `held` never move."""
        actions, count = list(spec.actions.values()), len(spec.actions)
        load = spec.names.index(spec.load_column) if spec.load_column else 0
        centre, spread = np.array([profile.centre, profile.spread] if scaled else [[0.0], [1.0]]) * np.ones(
            len(spec.names)
        )

        def placed(values: Any, column: Any = slice(count)) -> np.ndarray:
            return (np.array(values, float) - centre[column]) / spread[column]

        spacing = np.array([action.resolution or 0 for action in actions])
        rounding = _SINGLE_ROUNDING if scaled else _DOUBLE_ROUNDING
        grid = Grid(placed(np.zeros(count)), spacing / spread[:count], 100 * rounding)
        bands = [
            placed(np.outer(band, np.arange(count) == place))
            for place, action in enumerate(actions)
            for band in _bands(*(_widened(own, action.resolution) for own in (action.forbidden, profile.holes[place])))
        ]
        tables = {place: np.transpose(action.by_load) for place, action in enumerate(actions) if action.by_load}
        most_step, movable = (
            np.array([a.max_step for a in actions]) / spread[:count],
            ~np.isin(list(spec.actions), held),
        )
        step = most_step * movable
        deadband = np.minimum(_DEADBAND * np.array(profile.spread[:count]) / spread[:count], step / 4)
        return Constraints(
            low=placed([action.min for action in actions]),
            high=placed([action.max for action in actions]),
            step=step,
            deadband=np.maximum(deadband, _HYSTERESIS * grid.spacing),
            visited=placed([profile.low[:count], profile.high[:count]]),
            bands=bands,
            by_load={
                place: np.r_[placed(table[:1], load), placed(table[1:], place)] for place, table in tables.items()
            },
            load=load,
            grid=grid,
            relations=Relations.of(spec, profile, movable, centre[:count], spread[:count], rounding),
            most_step=most_step,
        )

    def paced(self, rows: int) -> "Constraints":
        """For a target that the setpoints have `rows` rows to reach."""
        return replace(self, step=rows * self.step, most_step=rows * self.most_step)

    def bounds(self, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The range that the spec allows at the load in `row`."""
        low, high = (np.broadcast_to(side, (*row.shape[:-1], len(side))).copy() for side in (self.low, self.high))
        for place, table in self.by_load.items():
            low[..., place], high[..., place] = (np.interp(row[..., self.load], table[0], side) for side in table[1:])
        return low.clip(self.low, self.high), high.clip(self.low, self.high)

    def allowed(self, proposed: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """The nearest values to `proposed` that the log visited and the spec's `bounds` allow. The spec prevails."""
        if len(self.relations):
            proposed = self.relations.projected(proposed, *(side.clip(low, high) for side in self.visited))
        return self.supported(proposed, low, high)

    def supported(self, proposed: Array, low: Array, high: Array) -> Array:
        """Likewise for each setpoint by itself."""
        xp = proposed.__array_namespace__()
        target = proposed.clip(*self.visited).clip(low, high)
        for start, end in self.bands:
            upper = (start < low) | ((end <= high) & (end - target < target - start))
            target = xp.where((target > start) & (target < end), xp.where(upper, end, start).clip(low, high), target)
        return target

    def limited(self, now: Array, target: Array) -> Array:
        """One step from `now` towards `target`, stopping short of a band that it cannot clear."""
        xp = target.__array_namespace__()
        moved = target.clip(now - self.step, now + self.step)
        if xp is np:  # now + step can round to just over a step away, which a control system's own check would refuse
            moved = np.where(np.abs(moved - now) > self.step, np.nextafter(moved, now), moved)
        for start, end in self.bands:
            # A setpoint with levels one step apart must not be kept from the next level by rounding.
            rounding = 4 * xp.finfo(now.dtype).eps * (xp.abs(now) + self.step)
            rising = (now <= start + rounding) & (moved > start) & (moved < end - rounding)
            falling = (now >= end - rounding) & (moved < end) & (moved > start + rounding)
            moved = xp.where(rising, xp.maximum(start, now), xp.where(falling, xp.minimum(end, now), moved))
        return moved

    def move(self, row: np.ndarray, proposed: np.ndarray, stepwise: bool = False) -> np.ndarray:
        """The next setpoints after `row`. Unless the policy is `stepwise`, a move too small to matter is dropped."""
        now, bounds = row[..., : len(self.step)], self.bounds(row)
        target = self.allowed(proposed, *bounds)
        stays = (np.abs(target - now) < self.deadband * (not stepwise)) & (self.supported(now, *bounds) == now)
        moved = np.where(stays, now, self.limited(now, target))
        return self._coupled(now, moved, *bounds) if len(self.relations) or self.grid.spacing.any() else moved

    def _coupled(self, now: np.ndarray, moved: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """`moved`, on the grid and keeping the relations. Where no such move is found, the setpoints stay."""
        shape, grid, relations = now.shape, self.grid, self.relations
        now, moved, low, high = np.atleast_2d(now.astype(float), moved.astype(float), low, high)

        def reach(step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """Within a step, and within the bounds unless the setpoint is still on its way back to them."""
            step = np.where(grid.spacing > 0, step, step * (1 - 1e-9))
            return np.minimum(low.clip(now - step), moved), np.maximum(high.clip(None, now + step), moved)

        bounds, box, whole = relations.reachable(now), reach(self.step), reach(self.most_step)
        stay = grid.nearest(now, *whole)
        found = grid.nearest(relations.projected(moved, *box, bounds).clip(*box), *whole)
        low, high = (np.where(self.step > 0, side, stay) for side in box)
        found = relations.repaired(found, low, high, bounds, grid)
        failed = relations.excess(found, bounds).sum(axis=1) > 0
        for start, end in self.bands:
            margin = grid.rounding * grid.spacing
            failed |= ((found > start + margin) & (found < end - margin) & ~((now > start) & (now < end))).any(axis=1)
        return np.where(failed[:, None], stay, found).reshape(shape)

    def nearest(self, rows: np.ndarray) -> np.ndarray:
        """The allowed setpoints nearest to those in `rows`, however far away."""
        count, bounds = len(self.step), self.bounds(rows)
        target = self.allowed(rows[..., :count], *bounds)
        return self.paced(10**9)._coupled(target, target, *bounds)

    def keeps(self, setpoints: np.ndarray) -> np.bool_:
        """Whether they keep the spec's relations and resolutions."""
        relations = self.relations
        return self.grid.holds(setpoints).all() & ~relations.excess(setpoints, relations.bounds)[relations.stated].any()


def _widened(bands: list[Band], resolution: float | None) -> list[Band]:
    """To multiples of the `resolution`, so that rounding cannot take a setpoint into one."""
    if not resolution:
        return bands
    return [
        (math.floor(start / resolution + 1e-9) * resolution, math.ceil(end / resolution - 1e-9) * resolution)
        for start, end in bands
    ]


def _bands(forbidden: list[Band], holes: list[Band]) -> list[Band]:
    """Bounds by load can leave a setpoint nowhere but in a hole. The forbidden bands come last, to hold even then."""
    every = _merged([*forbidden, *holes])
    return every + [band for band in _merged(forbidden) if band not in every]


def _merged(bands: list[Band]) -> list[Band]:
    merged: list[Band] = []
    for start, end in sorted(bands):
        if merged and start < merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged
