"""How well measurements determine the fitted parameters, from the slopes of the weighted residuals."""

from dataclasses import dataclass

import numpy as np

_NULL = 1e-4
"""With each parameter's slopes scaled to unit length, a direction this weak is lost in the solver's error."""
_CORRELATED = 0.995


@dataclass(frozen=True)
class Uncertainty:
    errors: np.ndarray
    """Each parameter's standard error, or NaN if any value fits as well."""
    groups: list[list[int]]
    """The parameters that can stand in for each other. One that is alone has no measurable effect."""

    @staticmethod
    def of(slopes: np.ndarray, variance: float) -> "Uncertainty":
        """`slopes` is (readings, parameters), by shares of each parameter's range, and so are the errors."""
        from scipy.sparse.csgraph import connected_components

        sizes = np.linalg.norm(slopes, axis=0)
        inert = sizes <= 1e-7 * sizes.max()
        _, strengths, directions = np.linalg.svd(slopes / np.where(inert, np.inf, sizes), full_matrices=False)
        seen = strengths > _NULL
        covariance = directions[seen].T / strengths[seen] ** 2 @ directions[seen]
        unseen = np.abs(directions[~seen].T @ directions[~seen]) > 1e-3
        spreads = np.sqrt(covariance.diagonal()) + 1e-300
        errors = np.where(unseen.diagonal(), np.nan, np.sqrt(variance) * spreads / np.where(inert, 1, sizes))
        vague = ~(errors < 0.02)
        tied = unseen | (np.abs(covariance) > _CORRELATED * np.outer(spreads, spreads)) & np.outer(vague, vague)
        count, labels = connected_components(tied, directed=False)
        groups = [np.flatnonzero(labels == label).tolist() for label in range(count)]
        return Uncertainty(errors, [group for group in groups if len(group) > 1 or not errors[group[0]] < 0.5])
