"""What a model leaves unexplained drifts, so its errors are not independent. This makes them so."""

import numpy as np

from trimtab.plant.dataset import Dataset
from trimtab.plant.models.lags import block_edges, lagged

_MEMORY = 32


def past_of(data: Dataset, values: np.ndarray) -> np.ndarray:
    """(ends, blocks, columns): the values before each of `data.ends`. A run's first value stands in for its past."""
    age, past = data.streak[data.ends] - data.window, np.zeros((_MEMORY, values.shape[1]))
    edges = block_edges(_MEMORY)
    blocks = lagged(np.r_[past, values[:-1]], edges).astype(np.float32)
    for row in np.flatnonzero(age < _MEMORY):
        blocks[row] = lagged(values[row - np.minimum(np.arange(_MEMORY, 0, -1), age[row])], edges)[0]
    return blocks


class Whitener:
    """An autoregression fitted to one output's errors. Filtering both sides of a regression by it gives GLS."""

    def __init__(self, data: Dataset, errors: np.ndarray) -> None:
        past = past_of(data, errors[:, None])[..., 0]
        self._age = data.streak[data.ends] - data.window
        weights = np.linalg.lstsq(past[self._age > 0], errors[self._age > 0], rcond=None)[0]
        sizes = np.diff(block_edges(_MEMORY))
        self._taps = np.r_[1, -np.repeat(weights / sizes, sizes)].astype(np.float32)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Rows are `data.ends`. The first row of a run has no past, and comes out as 0."""
        from scipy.ndimage import convolve1d  # scipy.signal takes a second to import

        filtered = convolve1d(values, self._taps, axis=0, origin=-_MEMORY // 2)
        young = np.flatnonzero(self._age < _MEMORY)
        filtered[young] = sum(
            tap * values[young - np.minimum(lag, self._age[young])] for lag, tap in enumerate(self._taps)
        )
        filtered[self._age == 0] = 0
        return filtered


def robust_covariance(design: np.ndarray, errors: np.ndarray, precision: np.ndarray, block: int) -> np.ndarray:
    """The sandwich estimate of a regression's covariance, which lets errors depend on each other within a block."""
    scores = np.add.reduceat(design * errors[:, None], np.arange(0, len(errors), block))
    inverse = np.linalg.pinv(precision, hermitian=True)
    return inverse @ scores.T @ scores @ inverse
