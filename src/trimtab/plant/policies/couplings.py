"""What ties setpoints to each other or to typeable numbers: linear relations, and each one's resolution."""

from dataclasses import dataclass

import numpy as np

from trimtab.learn.networks import Array
from trimtab.plant.logs.profile import Profile
from trimtab.plant.spec import Spec

_PROJECTIONS = 40


@dataclass(frozen=True)
class Grid:
    """A setpoint with a resolution takes only the values origin + k * spacing."""

    origin: np.ndarray
    spacing: np.ndarray
    """0 for a setpoint with no resolution."""
    rounding: float

    def above(self, values: np.ndarray) -> np.ndarray:
        """The nearest allowed values that are not below `values`."""
        return self._at(np.ceil(self._counts(values) - self.rounding), values)

    def below(self, values: np.ndarray) -> np.ndarray:
        return self._at(np.floor(self._counts(values) + self.rounding), values)

    def nearest(self, values: np.ndarray, low: np.ndarray | None = None, high: np.ndarray | None = None) -> np.ndarray:
        found = self._at(np.round(self._counts(values)), values)
        if low is None or high is None:
            return found
        return np.where(self.spacing > 0, found.clip(self.above(low), self.below(high)), values)

    def holds(self, values: np.ndarray) -> np.ndarray:
        return (self.spacing == 0) | (np.abs((counts := self._counts(values)) - np.round(counts)) <= self.rounding)

    def _counts(self, values: np.ndarray) -> np.ndarray:
        return (values - self.origin) / np.where(self.spacing > 0, self.spacing, 1)

    def _at(self, counts: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        return np.where(self.spacing > 0, self.origin + counts * self.spacing, otherwise)


@dataclass(frozen=True)
class Relations:
    """weights @ setpoints <= bounds. Each row is scaled so that its excess is in standard deviations."""

    weights: np.ndarray
    bounds: np.ndarray
    stated: np.ndarray
    """Which are the spec's. The others are what the log always kept."""
    insets: np.ndarray
    """How far inside each to aim, so that rounding does not break it. 0 for the two sides of an equation."""
    shifts: np.ndarray
    """(relations, setpoints): the least move that takes away a unit of excess."""
    rounding: float

    @staticmethod
    def of(
        spec: Spec, profile: Profile, movable: np.ndarray, centre: np.ndarray, unit: np.ndarray, rounding: float
    ) -> "Relations":
        """For setpoints that are given as (value - `centre`) / `unit`."""
        stated, spread = spec.inequalities, np.array(profile.spread[: len(unit)])
        every = [*stated, *profile.combinations]
        weights = np.array([each.weights for each in every]).reshape(-1, len(unit))
        sizes = np.linalg.norm(weights * spread, axis=1)
        bounds, weights = (
            (np.array([each.bound for each in every]) - weights @ centre) / sizes,
            weights * unit / sizes[:, None],
        )
        shifts = weights * (spread / unit) ** 2 * movable
        shifts /= np.maximum((shifts * weights).sum(axis=1, keepdims=True), 1e-12)
        is_stated = np.arange(len(every)) < len(stated)
        one_sided = np.array([([-w for w in each.weights], -each.bound) not in every for each in every], bool)
        return Relations(weights, bounds, is_stated, 4 * rounding * (is_stated & one_sided), shifts, rounding)

    def __len__(self) -> int:
        return len(self.bounds)

    def reachable(self, now: np.ndarray) -> np.ndarray:
        """The bounds for one move. A plant that is outside what the log kept is led back, and not made to jump."""
        return np.where(self.stated, self.bounds, np.maximum(self.bounds, now @ self.weights.T))

    def excess(self, values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """(..., relations), and 0 where one is kept."""
        excess = values @ self.weights.T - bounds
        return np.where(excess > self.rounding, excess, 0)

    def projected(self, values: Array, low: Array, high: Array, bounds: np.ndarray | None = None) -> Array:
        """Near the closest point that keeps the relations and the box, by Cimmino's (1938) averaged projections.

        In JAX only a few are made, as a policy soon learns to propose what needs none.
        """
        aims, exact = (self.bounds if bounds is None else bounds) - self.insets, isinstance(values, np.ndarray)
        for _ in range((_PROJECTIONS if exact else 3) if len(self) else 0):
            values = values.clip(low, high)
            excess = (values @ self.weights.T - aims).clip(0)
            if exact and (excess <= self.rounding).all():
                break
            values = values - excess @ self.shifts / (excess > self.rounding).sum(axis=-1, keepdims=True).clip(1)
        return values

    def repaired(
        self, values: np.ndarray, low: np.ndarray, high: np.ndarray, bounds: np.ndarray, grid: Grid
    ) -> np.ndarray:
        """(cases, setpoints), on the grid. Each round moves the one setpoint that leaves the least excess."""
        cases, count = np.arange(len(values)), values.shape[1]
        for _ in range(2 * count):
            if not (excess := self.excess(values, bounds)).any():
                break
            worst = excess.argmax(axis=1)
            weights = self.weights[worst]
            needed = (excess[cases, worst] + self.insets[worst] * ~(grid.spacing > 0)[:, None]).T
            wanted = values - np.divide(needed, weights, out=np.zeros(weights.shape), where=weights != 0)
            wanted = grid.nearest(
                np.where(weights > 0, grid.below(wanted), grid.above(wanted)).clip(low, high), low, high
            )
            options = np.where(np.eye(count, dtype=bool), wanted[:, None], values[:, None])
            best = self.excess(options, bounds[:, None]).sum(axis=2).argmin(axis=1)
            values = np.where(excess.any(axis=1, keepdims=True), options[cases, best], values)
        return values
