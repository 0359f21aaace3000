"""Where a setpoint may go next. Every policy's wish passes through here, outside any network."""

from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from trimtab.learn.networks import STATIC
from trimtab.plant.profile import Profile
from trimtab.plant.spec import Spec

Band = tuple[float, float]

_DEADBAND = 0.03
"""A move of less than this many of a setpoint's standard deviations is not worth an operator's attention."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Fence:
    """Arrays have one entry a setpoint. It works in NumPy or JAX, on values that are scaled or not."""

    low: Any
    high: Any
    step: Any
    deadband: Any
    visited: Any
    """(2, setpoints)"""
    bands: list[Any]
    """Each (2, setpoints), and empty for the setpoints that it does not concern."""
    by_load: list[Any]
    """For each setpoint, (3, rows) of load, min and max."""
    load: int = field(metadata=STATIC)

    @staticmethod
    def of(spec: Spec, profile: Profile, held: list[str], scaled: bool) -> "Fence":
        """The setpoints in `held` never move."""
        actions, count = list(spec.actions.values()), len(spec.actions)
        load = spec.names.index(spec.load_column) if spec.load_column else 0
        centre, spread = np.array([profile.centre, profile.spread] if scaled else [[0.0], [1.0]]) * np.ones(
            len(spec.names)
        )

        def placed(values: Any, column: Any = slice(count)) -> np.ndarray:
            return (np.array(values, float) - centre[column]) / spread[column]

        bands = [
            placed(np.outer(band, np.arange(count) == place))
            for place, action in enumerate(actions)
            for band in _bands(action.forbidden, profile.holes[place])
        ]
        tables = [np.transpose(action.by_load or [(0, action.min, action.max)]) for action in actions]
        step = (
            np.array([action.max_step * (name not in held) for name, action in spec.actions.items()]) / spread[:count]
        )
        return Fence(
            low=placed([action.min for action in actions]),
            high=placed([action.max for action in actions]),
            step=step,
            deadband=np.minimum(_DEADBAND * np.array(profile.spread[:count]) / spread[:count], step / 4),
            visited=placed([profile.low[:count], profile.high[:count]]),
            bands=bands,
            by_load=[np.r_[placed(table[:1], load), placed(table[1:], place)] for place, table in enumerate(tables)],
            load=load,
        )

    def bounds(self, row: Any) -> tuple[Any, Any]:
        """The range that the spec allows at the load in `row`."""
        xp = row.__array_namespace__()
        low, high = (
            xp.stack([xp.interp(row[..., self.load], table[0], table[side]) for table in self.by_load], axis=-1)
            for side in (1, 2)
        )
        return xp.clip(low, self.low, self.high), xp.clip(high, self.low, self.high)

    def aim(self, row: Any, wish: Any) -> Any:
        """The nearest values to `wish` that the log visited and the spec allows. The spec prevails."""
        xp, (low, high) = wish.__array_namespace__(), self.bounds(row)
        aim = xp.clip(xp.clip(wish, *self.visited), low, high)
        for start, end in self.bands:
            upper = (start < low) | ((end <= high) & (end - aim < aim - start))
            aim = xp.where((aim > start) & (aim < end), xp.clip(xp.where(upper, end, start), low, high), aim)
        return aim

    def move(self, row: Any, wish: Any, stepwise: bool = False) -> Any:
        """The next setpoints after `row`: one step towards the aim, stopping short of a band that it cannot clear."""
        xp, now, aim = wish.__array_namespace__(), row[..., : len(self.by_load)], self.aim(row, wish)
        moved = xp.clip(aim, now - self.step, now + self.step)
        if xp is np:  # now + step can round to just over a step away, which a control system's own check would refuse
            moved = np.where(np.abs(moved - now) > self.step, np.nextafter(moved, now), moved)
        # A setpoint with levels one step apart must not be kept from the next level by rounding.
        rounding = 4 * xp.finfo(moved.dtype).eps * (xp.abs(now) + self.step)
        for start, end in self.bands:
            rising = (now <= start + rounding) & (moved > start) & (moved < end - rounding)
            falling = (now >= end - rounding) & (moved < end) & (moved > start + rounding)
            moved = xp.where(rising, xp.maximum(start, now), xp.where(falling, xp.minimum(end, now), moved))
        return xp.where((xp.abs(aim - now) < self.deadband * (not stepwise)) & (self.aim(row, now) == now), now, moved)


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
