"""How often, and how far, a plant goes past its limits, and how much of that is allowed."""

from dataclasses import dataclass, replace

import numpy as np

from trimtab.learn.networks import Array
from trimtab.plant.logs.profile import Profile
from trimtab.plant.models.dataset import Dataset
from trimtab.plant.models.filters import block_means, pad_start
from trimtab.plant.spec import Spec

LONGEST_AVERAGE = 128
"""Simulations average over at most this many rows. A shorter average swings more, so this errs on the safe side."""


@dataclass(frozen=True)
class ScaledLimit:
    name: str
    output: int
    sides: tuple[tuple[float, float], ...]
    """Each a sign and a bound."""
    rows: int
    """How many rows the limit averages over."""
    operators_rate: float = 0.0
    rate: float = 0.0
    """The share of time that may be past the limit."""
    worst: float = 0.0
    """How far past it a row may be."""
    binds: bool = True
    """False if advice cannot change the risk."""

    def averaged(self, outputs: Array) -> Array:
        """(..., rows, outputs) to (..., rows): what the limit applies to."""
        values = outputs[..., self.output, None]
        if (rows := min(self.rows, values.shape[-2])) > 1:
            values = pad_start(block_means(values, (0, rows))[..., 0, :], values.shape[-2])
        return values[..., 0]

    def excess(self, outputs: Array) -> Array:
        """(..., rows, outputs) to (..., rows): how far past the limit, and negative inside it."""
        xp, values = outputs.__array_namespace__(), self.averaged(outputs)
        return xp.stack([sign * (values - bound) for sign, bound in self.sides]).max(axis=0)


def scaled_limits(spec: Spec, profile: Profile) -> list[ScaledLimit]:
    """The spec's limits, with nothing allowed yet."""
    limits = []
    for name, limit in spec.limits.items():
        place, rows = spec.names.index(name), limit.rows(spec.period)
        # Rounded as the log's values are, so that a reading on the bound is not past it.
        sides = tuple(
            (sign, float(np.float32((bound - profile.centre[place]) / profile.spread[place])))
            for sign, bound in limit.sides()
        )
        limits.append(ScaledLimit(name, spec.outputs.index(name), sides, rows))
    return limits


def allowed_risk(data: Dataset) -> list[ScaledLimit]:
    """By default advice may go past a limit no more often, and no further, than the operators did.

    Then each side of a two-sided limit is also held to that by itself. Those come after the spec's limits.
    """
    limits, found = scaled_limits(data.spec, data.profile), []
    by_default = [limit for limit in limits if len(limit.sides) > 1 and data.spec.limits[limit.name].rate is None]
    for limit in [*limits, *(replace(both, sides=(side,)) for both in by_default for side in both.sides)]:
        excess, own_rate = limit.excess(data.outputs.astype(float)), data.spec.limits[limit.name].rate
        theirs, worst = float((excess > 0).mean()), float(max(excess.max(), 0))
        rate = theirs if own_rate is None else own_rate
        furthest = worst if rate <= theirs else max(worst, 3.0)  # a higher rate must bring some room with it
        rows = min(limit.rows, LONGEST_AVERAGE)
        found.append(replace(limit, rows=rows, operators_rate=theirs, rate=rate, worst=furthest * (rate > 0)))
    return found
