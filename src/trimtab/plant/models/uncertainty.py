"""A model with draws from its posterior, which stand in for the plant in simulations."""

from dataclasses import dataclass

import numpy as np

from trimtab.plant.models.dynamics import Dynamics
from trimtab.plant.models.equation import Basis, Equation
from trimtab.plant.models.identification import weight_table, with_weights

DRAWS = 128
_FAST_ERROR_ROWS = 3.0
STORE_GAIN = 10
"""A signal is a store if holding a setpoint one standard deviation off would move it by this many of its own."""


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
        return np.abs(gains.mean(axis=0)) - 2 * gains.std(axis=0) > STORE_GAIN

    def settling(self, setpoints: int) -> np.ndarray:
        """(time constants, 1): the lags that settle after a lasting change.

        A store cannot go on filling or draining, so its time constants never do, in any signal.
        """
        stores = self.stores(setpoints).any(axis=0)
        gains = np.abs(self.lags.mean(axis=0)[:, self.dynamics.pairs[0] < setpoints][..., stores]).max(
            axis=(1, 2), initial=0
        )
        return (np.maximum.accumulate(gains) < STORE_GAIN / 4)[:, None]
