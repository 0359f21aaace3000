"""The linear filters from which a model's responses are built. Those that take an `Array` also run in JAX."""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from trimtab.learn.networks import Array

Edges = tuple[int, ...]
"""The ages, in rows, at which blocks start and end. The last is the window."""

_CHUNK = 64


def block_edges(window: int, single_rows: int = 2) -> Edges:
    """The newest `single_rows` rows have a block each, and each block after them doubles the age."""
    doubling = (single_rows * 2**power for power in range(16))
    return tuple(sorted({*range(min(single_rows, window)), *(age for age in doubling if age < window), window}))


def running_sums(values: Array) -> Array:
    """(..., rows, columns) to (..., rows + 1, columns), starting from 0. Long sums need double precision."""
    precision = float if isinstance(values, np.ndarray) and values.shape[-2] > 256 else None
    return values.__array_namespace__().cumulative_sum(values, axis=-2, dtype=precision, include_initial=True)


def block_means(values: Array, edges: Edges) -> Array:
    """(..., rows, columns) to (..., rows - window + 1, blocks, columns): each column's mean over each block of ages."""
    xp, rows, window = values.__array_namespace__(), values.shape[-2], edges[-1]
    sums = running_sums(values)

    def aged(age: int) -> Array:
        return sums[..., window - age : rows + 1 - age, :]

    means = [(aged(near) - aged(far)) / (far - near) for near, far in pairwise(edges)]
    return xp.stack(means, axis=-2).astype(values.dtype)


def averaging_matrix(edges: Edges, rows: int) -> np.ndarray:
    """(blocks, rows): `block_means` at the last of `rows` rows, as a matrix."""
    ages, near, far = np.arange(rows)[::-1], np.array(edges[:-1])[:, None], np.array(edges[1:])[:, None]
    return (((ages >= near) & (ages < far)) / (far - near)).astype(np.float32)


def pad_start(values: Array, rows: int) -> Array:
    """(..., rows, columns), with the first row repeated until there are at least `rows` rows."""
    xp, missing = values.__array_namespace__(), rows - values.shape[-2]
    return xp.concat([xp.repeat(values[..., :1, :], missing, axis=-2), values], axis=-2) if missing > 0 else values


def first_order_lag(values: np.ndarray, time_constant: float, start: np.ndarray | float = 0.0) -> np.ndarray:
    """y[t] = a y[t-1] + (1 - a) values[t], with a = exp(-1 / time_constant), down (..., rows, columns).

    `start` is y before the first row. This is `scipy.signal.lfilter`, whose import alone takes longer than advice.
    """
    (response, decay), lagged = _lag_matrices(float(time_constant), values.dtype), np.empty_like(values)
    for first in range(0, values.shape[-2], _CHUNK):
        part = values[..., first : first + _CHUNK, :]
        rows = part.shape[-2]
        lagged[..., first : first + rows, :] = response[:rows, :rows] @ part + decay[:rows] * start
        start = lagged[..., first + rows - 1 : first + rows, :]
    return lagged


@lru_cache(maxsize=64)
def _lag_matrices(time_constant: float, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    keep, ages = np.exp(-1 / time_constant), np.arange(_CHUNK)[:, None]
    return np.tril((1 - keep) * keep ** np.abs(ages - ages.T)).astype(dtype), (keep ** (ages + 1)).astype(dtype)


def harmonics(time_of_day: np.ndarray, count: int) -> np.ndarray:
    """(..., 2 * count): sines and cosines of the time of day, which runs from 0 to 1."""
    angles = 2 * np.pi * np.asarray(time_of_day)[..., None] * np.arange(1, count + 1)
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=-1).astype(np.float32)
