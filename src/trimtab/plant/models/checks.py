"""Running a model over logged rows."""

from typing import Any, Protocol

import jax
import numpy as np

from trimtab.plant.dataset import Dataset
from trimtab.plant.models.lags import Edges

_CHUNK = 256


class Model(Protocol):
    @property
    def edges(self) -> Edges: ...

    def predict(self, inputs: Any) -> tuple[Any, Any]:
        """(..., rows, inputs) to the outputs' means and spreads, each (members, ..., rows - window + 1, outputs)."""


@jax.jit
def predict(model: Model, inputs: Any) -> tuple[Any, Any]:
    return model.predict(inputs)


def over_log(model: Model, data: Dataset, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The members' means and spreads at every row, (members, rows, outputs). Only those at `data.ends` are sound."""
    back, size = data.window - 1, 16 * _CHUNK
    padded = np.pad(inputs, ((back, -len(inputs) % size), (0, 0)), mode="edge")
    rows = np.arange(0, size, _CHUNK)[:, None] + np.arange(_CHUNK + back)
    parts = [predict(model, padded[start + rows]) for start in range(0, len(inputs), size)]
    mean, spread = (np.concatenate(side, axis=1) for side in zip(*parts, strict=True))
    shape = len(mean), -1, mean.shape[-1]
    return mean.reshape(shape)[:, : len(inputs)], spread.reshape(shape)[:, : len(inputs)]
