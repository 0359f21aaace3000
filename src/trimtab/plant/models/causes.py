"""Whether setpoints cause what goes with them. Operators react to the outcome, so correlation can have any sign."""

from dataclasses import dataclass

import numpy as np

from trimtab.plant.dataset import Dataset
from trimtab.plant.models.lags import block_edges
from trimtab.plant.models.moves import Moves
from trimtab.plant.models.noise import Whitener, past_of, robust_covariance

UNTESTED = 10
"""A realised share with this standard error says nothing: the model predicted next to no effect."""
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


def habits(data: Dataset, doubted: np.ndarray, whiten: Whitener) -> np.ndarray:
    """(ends, columns), whitened: the part of each `doubted` setpoint's past that its sudden moves do not explain.

    With these in a regression, a setpoint's effect is learned from its sudden moves alone. It is two-stage least
    squares, with the moves as instruments. Old moves fade, as their sum would otherwise gather every error.
    """
    if not doubted.any():
        return np.zeros((len(data.ends), 0), np.float32)
    from scipy.signal import lfilter

    trusted = data.inputs.copy()
    places = np.flatnonzero(doubted)
    trusted[:, places] = lfilter([1], [1, 1 / max(2 * data.window, 64) - 1], Moves.of(data).sudden[:, places], axis=0)
    own, instruments = (
        whiten(
            data.blocks(np.c_[columns, columns**2, np.ones(len(data))], block_edges(data.window)).reshape(
                len(data.ends), -1
            )
        )
        for columns in (data.setpoints[:, places], trusted)
    )
    return own - instruments @ np.linalg.lstsq(instruments, own, rcond=1e-5)[0]


@dataclass(frozen=True)
class Realised:
    """The share of the effect that a model predicted for the setpoints' moves that really followed. Ideally 1."""

    share: float
    error: float
    unexplained: float
    """The variance left once drift is allowed for, by which models are compared."""


def realised(data: Dataset, output: int, predicted: np.ndarray, unmoved: np.ndarray, doubted: np.ndarray) -> Realised:
    """`predicted` is a model's output at `data.ends`, and `unmoved` the same with the setpoints held at their means."""
    actual = data.outputs[data.ends, output]
    design = np.c_[predicted - unmoved, unmoved, np.ones(len(actual))]
    errors = actual - predicted
    for _ in range(2):
        whiten = Whitener(data, errors - errors.mean())
        x, y = np.c_[whiten(design), habits(data, doubted, whiten)], whiten(actual)
        weights = np.linalg.lstsq(x, y, rcond=1e-5)[0][:3]
        errors = actual - design @ weights
    covariance = robust_covariance(x, whiten(errors), x.T @ x, max(8, data.window // 2))
    left = y - x[:, 0] - x[:, 1]
    error = np.sqrt(covariance[0, 0]) if np.abs(x[:, 0]).max() > 1e-6 else np.inf
    return Realised(float(weights[0]), float(error), float(left.var()))
