"""Finding the signals that integrate, such as the level of a tank or a silo.

Operators keep a level near its middle, so by its response alone a store looks like a lag that settles. That would make
running it low look like a lasting saving. Its own past tells the two apart.
"""

import numpy as np

from trimtab.plant.models.equation import Regressors, past_means
from trimtab.plant.models.regression import gram_of

STORE_GAIN = 10
"""A signal is a store if holding a setpoint one standard deviation off would move it by this many of its own."""
_SURE = 6
"""In standard errors."""


def store_lag(signal: np.ndarray, known: Regressors) -> int | None:
    """For a store, the filter of the basis that is nearest to its time constant.

    This is the error-correction form (Engle and Granger 1987): each change is regressed on the inputs, on earlier
    changes and on the level. The inputs' weights sum to the rate of filling, and the level's is the rate of leaking.
    """
    edges, count = tuple(edge for edge in (0, 1, 2, 4, 8, 16, 32) if edge <= known.basis.edges[-1]), known.logged
    inputs, changes = known.inputs[:, :count].T, np.diff(signal, prepend=signal[0])[None]
    columns = [inputs, past_means(inputs, edges), past_means(signal[None], (0, 4)), past_means(changes, edges)]
    gram = gram_of(np.concatenate([*columns, known.nuisance[:1], changes], dtype=np.float32), known.scored)
    inverse = np.linalg.inv(gram[:-1, :-1] + np.diag(1e-7 * gram.diagonal()[:-1] + 1e-6))
    weights = inverse @ gram[:-1, -1]
    covariance = inverse * max(gram[-1, -1] - weights @ gram[:-1, -1], 0) / max(known.scored.sum() - len(weights), 1)
    owners, level = np.r_[np.arange(count), np.repeat(np.arange(count), len(edges) - 1)], count * len(edges)
    sums = owners == np.arange(known.setpoints)[:, None]
    filling, errors = np.abs(sums @ weights[:level]), np.sqrt(((sums @ covariance[:level, :level]) * sums).sum(axis=1))
    leak, leak_error = -weights[level], np.sqrt(covariance[level, level])
    if not ((filling > _SURE * errors) & (filling > 2 * STORE_GAIN * (max(leak, 0) + leak_error))).any():
        return None
    constants = known.basis.time_constants
    nearest = np.abs(np.log(constants * leak)).argmin() if leak > _SURE * leak_error else len(constants) - 1
    return known.basis.fast_count + int(nearest)
