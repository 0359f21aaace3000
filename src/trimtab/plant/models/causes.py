"""Whether setpoints cause what goes with them. Operators react to the outcome, so correlation can have any sign."""

from dataclasses import dataclass

import numpy as np

from trimtab.plant.dataset import Dataset
from trimtab.plant.models.lags import block_edges
from trimtab.plant.models.moves import Moves
from trimtab.plant.models.noise import Whitener, past_of, robust_covariance

_SURE = 4.0
"""Standard errors beyond which a reaction is taken as real. It is high because many pairs are tested."""


def reactions(data: Dataset, moves: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """(setpoints, outputs): 1 where a setpoint tends to be raised after an output ran unusually high, -1 lowered, or 0.

    `errors` are a model's, at `data.ends`. The moves are cleared of what their own past explains.
    """
    ends, found = data.ends, np.zeros((moves.shape[1], errors.shape[1]))
    past = past_of(data, errors)
    signs = np.concatenate(
        [
            past[:, :3].mean(axis=1, keepdims=True),
            past[:, :3].mean(axis=1, keepdims=True) - past[:, 3:].mean(axis=1, keepdims=True),
        ],
        axis=1,
    )
    for place in range(moves.shape[1]):
        own = np.c_[
            past_of(data, np.c_[moves[ends, place], data.setpoints[ends, place]]).reshape(len(ends), -1),
            np.ones(len(ends)),
        ]
        tested = np.c_[moves[ends, place], signs.reshape(len(ends), -1)]
        tested -= own @ np.linalg.lstsq(own, tested, rcond=None)[0]
        scores = np.add.reduceat(tested[:, :1] * tested[:, 1:], np.arange(0, len(ends), 8))
        sureness = (scores.sum(axis=0) / np.sqrt((scores**2).sum(axis=0) + 1e-12)).reshape(2, -1)
        strongest = np.take_along_axis(sureness, np.abs(sureness).argmax(axis=0)[None], axis=0)[0]
        found[place] = np.sign(strongest) * (np.abs(strongest) > _SURE)
    return found


def habits(data: Dataset, doubted: np.ndarray) -> np.ndarray:
    """(ends, columns): the recent past of each `doubted` setpoint, less what its recent sudden moves explain.

    With these in a regression, the habit has coefficients of its own, so a setpoint's effect is learned from its
    sudden moves alone (a control function). Old moves fade, as their sum would otherwise gather every error.
    """
    from scipy.signal import lfilter

    moved = lfilter([1], [1, 1 / max(2 * data.window, 64) - 1], Moves.of(data).sudden, axis=0)
    habit, moved = (data.setpoints - moved)[:, doubted], moved[:, doubted]
    return data.blocks(np.c_[habit, habit**2, habit * moved], block_edges(data.window)).reshape(len(data.ends), -1)


@dataclass(frozen=True)
class Realised:
    """The share of the effect that a model predicted for the setpoints' moves that really followed. Ideally 1."""

    share: float
    error: float
    unexplained: float
    """The variance left once drift and habits are allowed for, by which models are compared."""


def realised(data: Dataset, output: int, predicted: np.ndarray, unmoved: np.ndarray, doubted: np.ndarray) -> Realised:
    """`predicted` is a model's output at `data.ends`, and `unmoved` the same with the setpoints held at their means."""
    actual = data.outputs[data.ends, output]
    design = np.c_[predicted - unmoved, unmoved, habits(data, doubted), np.ones(len(actual))]
    errors = actual - predicted
    for _ in range(3):
        whiten = Whitener(data, errors - errors.mean())
        x, y = whiten(design), whiten(actual)
        weights = np.linalg.lstsq(x, y, rcond=None)[0]
        errors = actual - design @ weights
    covariance = robust_covariance(x, y - x @ weights, x.T @ x, max(8, data.window // 2))
    left = y - x[:, 0] - x[:, 1]
    left -= x[:, 2:] @ np.linalg.lstsq(x[:, 2:], left, rcond=None)[0]
    error = np.sqrt(covariance[0, 0]) if np.abs(x[:, 0]).max() > 1e-6 else np.inf
    return Realised(float(weights[0]), float(error), float(np.mean(left**2)))
