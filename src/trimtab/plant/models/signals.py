"""What a model reads from a log's rows: its inputs, and the signals that it predicts."""

from dataclasses import dataclass

import numpy as np

from trimtab.learn.networks import Array
from trimtab.plant.models.dataset import Dataset


@dataclass(frozen=True)
class Inputs:
    """The setpoints, then the disturbances. A text disturbance has a centred indicator variable for each category."""

    columns: np.ndarray
    categories: np.ndarray
    """The category that each input indicates, or -1 for a number."""
    means: np.ndarray

    @staticmethod
    def of(data: Dataset) -> "Inputs":
        found = [
            (place, category)
            for place, name in enumerate(data.spec.names[: data.spec.input_count])
            for category in range(len(data.spec.categories(name))) or [-1]
        ]
        columns, categories = np.array(found).T
        shares = (data.values[:, columns] == categories).mean(axis=0)
        return Inputs(columns, categories, (shares * (categories >= 0)).astype(np.float32))

    def __len__(self) -> int:
        return len(self.columns)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        values = rows[..., self.columns]
        return np.where(self.categories < 0, values, (values == self.categories) - self.means)


@dataclass(frozen=True)
class Signals:
    """Each is one column of the log, or a weighted sum of many states.

    A column whose effects multiply, such as an emission, is modelled as asinh(gain * column + shift). That is a
    logarithm which is also defined at zero and below (Burbidge, Magee and Robb 1988).
    """

    loadings: np.ndarray
    """(columns, signals)"""
    columns: tuple[int, ...]
    """Each signal's column, or -1 for a weighted sum."""
    transforms: np.ndarray
    """(4, signals): gain and shift, and the result's mean and standard deviation. A gain of 0 is no transform."""

    @staticmethod
    def plain(columns: list[int], width: int) -> "Signals":
        transforms = np.zeros((4, len(columns)), np.float32)
        transforms[3] = 1
        return Signals(np.eye(width, dtype=np.float32)[:, columns], tuple(columns), transforms)

    def __len__(self) -> int:
        return len(self.columns)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        values, (gain, shift, mean, deviation) = rows @ self.loadings, self.transforms
        return np.where(gain > 0, (np.arcsinh(gain * values + shift) - mean) / deviation, values)

    def restored(self, signals: Array) -> Array:
        """The scaled columns that `signals` stand for."""
        xp, (gain, shift, mean, deviation) = signals.__array_namespace__(), self.transforms
        unwound = (xp.sinh(xp.clip(signals * deviation + mean, -12, 12)) - shift) / xp.where(gain > 0, gain, 1)
        return xp.where(gain > 0, unwound, signals)
