"""A Gaussian process through a model's calls (Rasmussen and Williams 2006).

Its covariance is the sum of three parts: a quadratic, a curve in each variable alone, and a surface in all together.
Their sizes and length scales, and whether to take the logarithm of the costs, are chosen by marginal likelihood.
"""

from dataclasses import dataclass

import numpy as np

_FIRST = np.array([0.0, -1.0, -1.0, -1.5, -0.7])
"""Logarithms of the three parts' sizes, and of the last two's length scales."""
_LOWEST, _HIGHEST = np.array([-12, -16, -16, -4, -3]), np.array([3, 3, 3, 0.5, 1.5])
_JITTER = 1e-12
_TRIES = 10
_SHIFTS = (np.inf, 0.3, 0.02)
"""The logarithm is that of the cost above the best, plus this share of the median's. The first takes none."""


def _matern(distances: np.ndarray) -> np.ndarray:
    return (1 + distances + distances**2 / 3) * np.exp(-distances)


def _covariance(differences: np.ndarray, products: np.ndarray, settings: np.ndarray) -> np.ndarray:
    quadratic, alone, together, short, long = np.exp(settings)
    curves = _matern(differences * (5**0.5 / short)).mean(axis=-1)
    surface = _matern(np.sqrt(5 * (differences**2).sum(axis=-1)) / long)
    return 1 + quadratic**2 * (1 + products) ** 2 + alone**2 * curves + together**2 * surface


def _pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.abs(first[:, None] - second), 4 * (first - 0.5) @ (second - 0.5).T


@dataclass(frozen=True)
class Surrogate:
    positions: np.ndarray
    settings: np.ndarray
    inverse_factor: np.ndarray
    weights: np.ndarray
    scale: float
    deviance: float

    @staticmethod
    def fitted(
        positions: np.ndarray, costs: np.ndarray, before: "Surrogate | None", rng: np.random.Generator
    ) -> "Surrogate":
        """By a short random search from the settings `before`."""
        pairs, above = _pairs(positions, positions), costs - costs.min()
        above = above / (np.median(above) or above.max() or 1)
        warped = np.array([above if np.isinf(shift) else np.log(above + shift) for shift in _SHIFTS])
        stretches = np.array([0 if np.isinf(shift) else 2 * np.log(above + shift).sum() for shift in _SHIFTS])
        warped -= warped.mean(axis=1, keepdims=True)
        best = Surrogate._of(positions, pairs, warped, stretches, before.settings if before else _FIRST)
        for _ in range(_TRIES if before else 8 * _TRIES):
            step = rng.normal(size=5) * (rng.random(5) < 0.5) * [1, 2, 2, 0.5, 0.5] * rng.choice([0.5, 2])
            tried = Surrogate._of(positions, pairs, warped, stretches, (best.settings + step).clip(_LOWEST, _HIGHEST))
            best = min(best, tried, key=lambda each: each.deviance)
        return best

    @staticmethod
    def _of(
        positions: np.ndarray,
        pairs: tuple[np.ndarray, np.ndarray],
        warped: np.ndarray,
        stretches: np.ndarray,
        settings: np.ndarray,
    ) -> "Surrogate":
        from scipy.linalg import lapack

        covariance, count = _covariance(*pairs, settings), len(positions)
        factor = np.linalg.cholesky(covariance + _JITTER * covariance.max() * np.eye(count))
        inverse = lapack.dtrtri(factor, lower=True)[0]
        white = warped @ inverse.T
        variances = (white**2).mean(axis=1) + 1e-300
        best = (deviances := count * np.log(variances) + stretches).argmin()
        deviance = deviances[best] + 2 * np.log(factor.diagonal()).sum()
        return Surrogate(positions, settings, inverse, white[best] @ inverse, variances[best] ** 0.5, deviance)

    def lower_bound(self, positions: np.ndarray, deviations: float) -> np.ndarray:
        """The prediction, less so many standard deviations."""
        across = _covariance(*_pairs(positions, self.positions), self.settings)
        if not deviations:
            return across @ self.weights
        own = _covariance(np.zeros((1, 1)), 4 * ((positions - 0.5) ** 2).sum(axis=1), self.settings)
        left = np.maximum(own - ((across @ self.inverse_factor.T) ** 2).sum(axis=1), 0)
        return across @ self.weights - deviations * self.scale * np.sqrt(left)
