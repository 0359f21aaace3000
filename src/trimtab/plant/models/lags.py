"""A signal's recent past, as means over blocks of rows that grow longer with age."""

from itertools import pairwise
from typing import Any

Edges = tuple[int, ...]
"""The ages, in rows, at which blocks start and end. The last is the window."""


def block_edges(window: int, single_rows: int = 2) -> Edges:
    """The newest `single_rows` rows have a block each, and each block after them doubles the age."""
    doubling = (single_rows * 2**power for power in range(16))
    return tuple(sorted({*range(min(single_rows, window)), *(age for age in doubling if age < window), window}))


def lagged(values: Any, edges: Edges) -> Any:
    """(..., rows, columns) to (..., rows - window + 1, blocks, columns), in NumPy or JAX."""
    xp, rows, window = values.__array_namespace__(), values.shape[-2], edges[-1]
    sums = xp.cumulative_sum(values, axis=-2, include_initial=True)

    def aged(age: int) -> Any:
        return sums[..., window - age : rows + 1 - age, :]

    return xp.stack([(aged(near) - aged(far)) / (far - near) for near, far in pairwise(edges)], axis=-2)
