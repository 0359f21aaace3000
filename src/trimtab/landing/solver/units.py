"""The solver's own units. Its tolerances are absolute, so they must not depend on the units of the user's file."""

from dataclasses import dataclass, replace

import numpy as np

from trimtab.landing.traffic import Schedule, Traffic

_WIDEST_RATES = 1e6
"""The dearest rate is at most this, so that rounding stays well below the tolerance."""


@dataclass(frozen=True)
class Units:
    origin: float
    time: float
    """How many of the user's units of time make one of the solver's."""
    cost: float

    @staticmethod
    def of(traffic: Traffic) -> "Units":
        """Times are whole numbers with no common divisor where they can be, and the cheapest rate is 1."""
        t, origin = traffic, traffic.earliest.min()
        moments = np.r_[t.earliest, t.target, t.latest, t.closures[:, 1:].ravel(), t.spacings[:, :3].ravel()] - origin
        spans = np.unique(
            np.r_[moments, t.delay_steps, t.separation.ravel(), t.runway_gaps.ravel(), t.spacings[:, 3], t.same_route]
        )
        decade = 10 ** np.floor(np.log10(traffic.time_scale))
        steps = spans / (fine := decade / 1000)
        whole = np.abs(steps - np.round(steps)).max() < 1e-6 and np.abs(steps).max() < 1e15
        time = fine * (np.gcd.reduce(np.round(steps).astype(np.int64)) or 1) if whole else decade / 100
        return Units(origin, float(f"{time:.12g}"), cheapest_rate(traffic) * time)

    def scaled(self, traffic: Traffic) -> Traffic:
        t = with_unit_costs(traffic)
        return replace(
            t,
            earliest=self._span(t.earliest - self.origin),
            target=self._span(t.target - self.origin),
            latest=self._span(t.latest - self.origin),
            closures=np.c_[t.closures[:, 0], self._span(t.closures[:, 1:] - self.origin)],
            spacings=self._span(t.spacings - self.origin * np.array([1, 1, 1, 0])),
            same_route=float(self._span(np.array(t.same_route))),
            delay_steps=self._span(t.delay_steps),
            separation=self._span(t.separation),
            runway_gaps=self._span(t.runway_gaps),
        )

    def scaled_schedule(self, schedule: Schedule) -> Schedule:
        return Schedule(schedule.runway, self._span(schedule.time - self.origin))

    def restored(self, schedule: Schedule) -> Schedule:
        return Schedule(schedule.runway, self.origin + self.time * schedule.time)

    def _span(self, spans: np.ndarray) -> np.ndarray:
        """A number that is whole but for rounding becomes so."""
        scaled = spans / self.time
        return np.where(np.abs(scaled - np.round(scaled)) < 1e-6, np.round(scaled), scaled)


def cheapest_rate(traffic: Traffic) -> float:
    rates = np.r_[traffic.early_cost, traffic.late_costs.ravel()]
    return max(rates[rates > 0].min(), rates.max() / _WIDEST_RATES) if rates.any() else 1.0


def with_unit_costs(traffic: Traffic) -> Traffic:
    """Rounded, so that the same costs in another currency give the very same numbers."""
    rate = cheapest_rate(traffic)
    early, late = (np.round(rates / rate, 10) for rates in (traffic.early_cost, traffic.late_costs))
    return replace(traffic, early_cost=early, late_costs=late)
