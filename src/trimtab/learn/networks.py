"""The networks that learners take as arguments."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar

import jax
import numpy as np
from jax import Array

Tree = TypeVar("Tree")
Network = Any
"""A pytree of arrays that can be called on batches."""

STATIC = {"static": True}
"""Metadata for a dataclass field that is compiled in, not traced."""


@jax.tree_util.register_dataclass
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
        return jax.device_put(jax.tree.map(np.float32, MLP(weights, biases)))

    def __call__(self, *parts: Array) -> Array:
        hidden, start = self.biases[0], 0
        for part in parts:
            hidden = hidden + part @ self.weights[0][start : start + part.shape[-1]]
            start += part.shape[-1]
        for weight, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            hidden = jax.nn.relu(hidden) @ weight + bias
        return hidden


def duplicate(tree: Tree) -> Tree:
    """A copy with memory of its own, as a target network needs."""
    return jax.tree.map(lambda leaf: jax.device_put(np.array(leaf)), tree)
