"""Samples that cover the unit box evenly."""

import numpy as np


def latin_hypercube(rng: np.random.Generator, count: int, dimensions: int) -> np.ndarray:
    """(count, dimensions), with one point in each of `count` equal slices of every dimension."""
    slices = rng.permuted(np.tile(np.arange(count), (dimensions, 1)), axis=1).T
    return (slices + rng.random((count, dimensions))) / count
