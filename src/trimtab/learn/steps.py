"""What the learners' update steps share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import jax
import numpy as np
import optax
from jax import Array

from trimtab.files.errors import NoAnswerError
from trimtab.learn.networks import MLP, STATIC, Network

Tree = TypeVar("Tree")
jax.tree_util.register_dataclass(MLP)


def duplicate(tree: Tree) -> Tree:
    """A copy with memory of its own, as a target network needs."""
    return jax.tree.map(lambda leaf: jax.device_put(np.array(leaf)), tree)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Trained:
    """A network with its Adam state."""

    network: Network
    moments: Any
    rate: float = field(metadata=STATIC)

    @staticmethod
    def start(network: Network, rate: float) -> "Trained":
        return Trained(network, jax.jit(optax.adam(rate).init)(network), rate)

    def descend(self, loss: Callable[[Network], tuple[Array, Any]]) -> tuple["Trained", Any]:
        """One Adam step on `loss(network) -> (value, extra)`. Returns the new state and the extra."""
        gradient, extra = jax.grad(loss, has_aux=True)(self.network)
        change, moments = optax.adam(self.rate).update(gradient, self.moments)
        return Trained(optax.apply_updates(self.network, change), moments, self.rate), extra


def over_batches(step: Callable[[Any, Any], tuple[Any, Any]]) -> Callable[[Any, Any], tuple[Any, Any]]:
    """Compile `step(learner, batch) -> (learner, metrics)` into a loop over a stack, with the metrics averaged."""

    def update(learner: Any, batches: Any) -> tuple[Any, Any]:
        learner, metrics = jax.lax.scan(step, learner, batches)
        return learner, jax.tree.map(lambda values: values.mean(), metrics)

    return jax.jit(update, donate_argnums=0)


def finite_metrics(metrics: Mapping[str, Array]) -> dict[str, float]:
    """The metrics as numbers. Stops the training if one has diverged."""
    numbers = {name: float(value) for name, value in metrics.items()}
    for name, value in numbers.items():
        if not np.isfinite(value):
            raise NoAnswerError(
                f"Training diverged: the {name.replace('_', ' ')} became {value}. Nothing was saved. "
                "Look for extreme values in the input, or try another seed."
            )
    return numbers
