"""A model with draws from its posterior, which stand in for the plant in simulations."""

from dataclasses import dataclass

import numpy as np

from trimtab.plant.models.dynamics import Dynamics
from trimtab.plant.models.equation import Basis, Equation
from trimtab.plant.models.identification import weight_table, with_weights
from trimtab.plant.models.stores import STORE_GAIN

DRAWS = 128
SLOW_ERROR = 0.08
_FAST_ERROR_ROWS = 3.0


@dataclass(frozen=True)
class Uncertain:
    """A draw differs from the model only in its lags, the first of which carries the error in the fast response."""

    dynamics: Dynamics
    lags: np.ndarray
    """(draws, time constants, terms, signals). The draws come in opposite pairs, so their mean is the model's."""

    @staticmethod
    def of(dynamics: Dynamics, equations: list[Equation], basis: Basis, rng: np.random.Generator) -> "Uncertain":
        dynamics = with_weights(dynamics, weight_table(equations, [e.weights for e in equations], basis), basis)
        halves = [
            rng.multivariate_normal(0 * e.posterior.mean, e.posterior.covariance, DRAWS // 2, "ignore", method="eigh")
            for e in equations
        ]
        errors = weight_table(equations, [np.stack([h, -h], axis=1).reshape(DRAWS, -1) for h in halves], basis)
        fast, slow = errors[:, : basis.fast_count].sum(axis=1, keepdims=True), errors[:, basis.fast_count :]
        # A few fixed lags only approximate a slow response, however sure their weights are.
        half = SLOW_ERROR * rng.standard_normal((DRAWS // 2, 1, 1, *dynamics.slow.shape[1:]), np.float32)
        beyond_window = dynamics.slow * (dynamics.time_constants > dynamics.window)[:, None, None]
        slow += np.concatenate([half, -half], axis=1).reshape(DRAWS, 1, *dynamics.slow.shape[1:]) * beyond_window
        return Uncertain(dynamics, np.concatenate([fast, dynamics.slow + slow], axis=1))

    @property
    def time_constants(self) -> np.ndarray:
        return np.r_[_FAST_ERROR_ROWS, self.dynamics.time_constants]

    def linear_gains(self, setpoints: int) -> np.ndarray:
        """(draws, setpoints, signals): the settled effect of each setpoint near its mean."""
        return self.dynamics.linear_terms(setpoints) @ (self.dynamics.fast.sum(axis=0) + self.lags.sum(axis=1))

    def stores(self, setpoints: int) -> np.ndarray:
        """(setpoints, signals): where a setpoint fills or drains a store."""
        gains = self.dynamics.linear_terms(setpoints) @ self.lags[:, 1:].sum(axis=1)
        return np.abs(gains.mean(axis=0)) > np.maximum(STORE_GAIN, 3 * gains.std(axis=0))

    def settling(self, setpoints: int) -> np.ndarray:
        """(time constants, signals): the lags that settle after a lasting change.

        A store cannot go on filling or draining. So a slow lag does not settle if it is mostly driven by the setpoints
        that feed one, in the store itself or in a signal that follows its level.
        """
        weights, first = np.abs(self.lags.mean(axis=0)), self.dynamics.pairs[0]
        feeding = np.isin(first, np.flatnonzero(self.stores(setpoints).any(axis=1)))
        stored = weights[:, feeding].sum(axis=1) > weights[:, (first < setpoints) & ~feeding].sum(axis=1)
        return ~(stored & (self.time_constants > self.dynamics.window)[:, None])
