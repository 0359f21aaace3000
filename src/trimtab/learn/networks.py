"""The networks that learners take as arguments. They run in NumPy too, so this module does not import JAX."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

Array = Any
"""NumPy's or JAX's."""
Network = Any
"""A pytree of arrays that can be called on batches."""

STATIC = {"static": True}
"""Metadata for a dataclass field that is compiled in, not traced."""


@dataclass(frozen=True)
class MLP:
    """A ReLU network over the last axis.

    Its input may come in parts that broadcast against each other, so a state that is paired with many actions
    passes through the first layer once.
    """

    weights: list[Array]
    biases: list[Array]

    @staticmethod
    def start(sizes: Sequence[int], rng: np.random.Generator, last_scale: float = 1.0) -> "MLP":
        # NumPy draws the weights because JAX would compile one sampler per shape.
        weights = [rng.uniform(-1, 1, shape) / np.sqrt(shape[0]) for shape in pairwise(sizes)]
        weights[-1] *= last_scale
        biases = [rng.uniform(-1, 1, size) / np.sqrt(fan_in) for fan_in, size in pairwise(sizes)]
        biases[-1] *= 0
        return MLP(*([array.astype(np.float32) for array in arrays] for arrays in (weights, biases)))

    def __call__(self, *parts: Array) -> Array:
        hidden, start = self.biases[0], 0
        for part in parts:
            hidden = hidden + part @ self.weights[0][start : start + part.shape[-1]]
            start += part.shape[-1]
        for weight, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            hidden = (hidden * (hidden > 0)) @ weight + bias
        return hidden
