"""How often, and how far, a plant goes past its limits, and how much of that is allowed."""

from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np

from trimtab.learn.networks import STATIC
from trimtab.plant.dataset import Dataset
from trimtab.plant.models.lags import lagged
from trimtab.plant.profile import Profile
from trimtab.plant.spec import Spec

LONGEST_AVERAGE = 128
"""Rollouts average over at most this many rows. A shorter average swings more, so this errs on the safe side."""
_FEAR = 1.0
"""In the members' standard deviations. They share one log, so they agree more than they should where it is thin."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Allowance:
    """One limit, on scaled outputs. What differs from log to log is not static, so compiled code is used again."""

    name: str = field(metadata=STATIC)
    output: int = field(metadata=STATIC)
    sides: tuple[tuple[float, float], ...]
    rows: int = field(metadata=STATIC)
    """How many rows the limit averages over."""
    operators_rate: float = 0.0
    rate: float = 0.0
    worst: float = 0.0
    binds: bool = field(default=True, metadata=STATIC)

    def waived(self) -> "Allowance":
        """For a column that advice cannot move. It still binds if the user asked for less than the operators' rate."""
        return replace(self, binds=self.rate < self.operators_rate)

    def excess(self, outputs: Any) -> Any:
        """(..., rows, outputs) to (..., rows): how far past the limit, and negative inside it."""
        xp, values = outputs.__array_namespace__(), outputs[..., self.output, None]
        if (rows := min(self.rows, values.shape[-2])) > 1:
            means = lagged(values, (0, rows))[..., 0, :]
            values = xp.concat([xp.repeat(means[..., :1, :], rows - 1, axis=-2), means], axis=-2)
        return xp.max(xp.concat([sign * (values - bound) for sign, bound in self.sides], axis=-1), axis=-1)

    def feared_excess(self, outputs: Any) -> Any:
        """The excess for each member, (members, ..., rows), raised by as much as the members disagree on it."""
        excess = self.excess(outputs)
        return excess + self.binds * _FEAR * (excess.var(axis=0) + 1e-8) ** 0.5


def scaled_limits(spec: Spec, profile: Profile) -> list[Allowance]:
    """The spec's limits, with nothing allowed yet."""
    limits = []
    for name, limit in spec.limits.items():
        place, rows = spec.names.index(name), limit.rows(spec.period)
        # Rounded as the log's values are, so that a reading on the bound is not past it.
        sides = tuple(
            (sign, float(np.float32((bound - profile.centre[place]) / profile.spread[place])))
            for sign, bound in limit.sides()
        )
        limits.append(Allowance(name, spec.outputs.index(name), sides, rows))
    return limits


def allowances(data: Dataset) -> tuple[Allowance, ...]:
    """By default advice may go past a limit no more often, and no further, than the operators did."""
    found = []
    for limit in scaled_limits(data.spec, data.profile):
        excess, own_rate = limit.excess(data.outputs.astype(float)), data.spec.limits[limit.name].rate
        theirs, worst = float((excess > 0).mean()), float(max(excess.max(), 0))
        rate = theirs if own_rate is None else own_rate
        furthest = worst if rate <= theirs else max(worst, 3.0)  # a higher rate must bring some room with it
        rows = min(limit.rows, LONGEST_AVERAGE)
        found.append(replace(limit, rows=rows, operators_rate=theirs, rate=rate, worst=furthest * (rate > 0)))
    return tuple(found)
