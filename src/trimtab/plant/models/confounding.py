"""Instrumental variables for setpoints whose moves are reactions.

Operators react to the plant, so a setpoint's value says something about the plant's state, and looks like its cause.
What can be used as an experiment is the part of each move that earlier rows did not predict: when the operator
happened to look, and how far they chose to go. Operators may also follow something that is not logged. Sudden moves do
not follow a cause that drifts, so where there are enough of them, they alone are used.
"""

from dataclasses import dataclass
from itertools import product
from statistics import NormalDist

import numpy as np

from trimtab.plant.logs.moves import Moves
from trimtab.plant.models.dataset import Dataset
from trimtab.plant.models.equation import Basis, past_means
from trimtab.plant.models.regression import least_squares, residuals_of, standard_scores

_FALSE_ALARMS = 0.05
"""The chance that a setpoint which reacts to nothing is taken to react."""
_FEWEST_MOVES, _LEAST_SUDDEN_SHARE = 20, 0.2
_PAST = (0, 1, 2, 4, 8, 16, 64)
_REACTS, _PLAIN = 3.5, 5
"""Standard errors beyond which a reaction is taken as real, and an effect as more than a trace of one."""
_MOST_WATCHED = 8
_KEPT = 0.95


@dataclass(frozen=True)
class Habits:
    """How the operators of one log move each setpoint."""

    sudden_only: np.ndarray
    """Which setpoints' gradual moves are not trusted as experiments."""
    watched: list[list[int]]
    """For each setpoint, the columns that its moves follow."""

    @staticmethod
    def of(data: Dataset, inputs: np.ndarray) -> "Habits":
        moves, first = _moves(data, inputs), data.spec.input_count
        share, responding = moves.sudden_share, data.values[:, first:].T
        sudden_only = (moves.counts >= _FEWEST_MOVES) & (share > _LEAST_SUDDEN_SHARE) & (share < 0.99)
        known, scored = _known(inputs, (0, 1, 2, 4, 16)), data.with_history(16)
        own = residuals_of(known[len(share) :], (moves.sudden + moves.gradual).T, scored)
        causes = residuals_of(known[len(share) :], past_means(responding, (0, 1, 8)), scored)
        # Each move is nearly independent of the last, so the plain sandwich variance holds.
        scores = np.abs(own @ causes.T) / np.sqrt(own**2 @ (causes**2).T + 1e-12)
        scores = scores.reshape(len(share), -1, 2).max(axis=-1) * (own.std(axis=1, keepdims=True) > 1e-5)
        sure = NormalDist().inv_cdf(1 - _FALSE_ALARMS / (4 * len(responding) * len(share)))
        watched = [[first + c for c in np.argsort(-row)[:_MOST_WATCHED].tolist() if row[c] > sure] for row in scores]
        return Habits(sudden_only, watched)

    @property
    def instrumented(self) -> np.ndarray:
        return self.sudden_only | np.array([bool(columns) for columns in self.watched])

    def instruments(self, data: Dataset, inputs: np.ndarray, basis: Basis) -> np.ndarray:
        """`inputs`, with each such setpoint replaced by what the unpredicted moves and the other inputs explain of it."""
        if not len(places := np.flatnonzero(self.instrumented)):
            return inputs
        moves, scored = _moves(data, inputs), data.with_history(16)
        used = (moves.sudden + moves.gradual * ~self.sudden_only)[:, places].T
        watched = sorted({column for columns in self.watched for column in columns})
        known = _known(inputs, _PAST[: 3 if len(inputs.T) > 16 else None])[len(self.watched) :]
        unpredicted = residuals_of(np.r_[known, past_means(data.values[:, watched].T, _PAST)], used, scored)
        outside = np.delete(inputs, places, axis=1).T
        lags = range(basis.first_slow)
        filters = [*product(range(len(places)), lags), *product(range(len(places), len(inputs.T)), lags[::2])]
        design = np.ones((len(filters) + 1, len(data)), np.float32)
        basis.apply(np.r_[unpredicted, outside], np.array(filters).T, design[1:])
        # A fit to the levels would also pick up chance likeness in their drift, which is what must be kept out.
        changes, moved = (x[:, 1:] - _KEPT * x[:, :-1] for x in (design, inputs[:, places].T))
        fitted, replaced = least_squares(changes, moved, scored[1:]) @ design, inputs.copy()
        replaced[:, places] = fitted.T - fitted.mean(axis=1) + inputs[:, places].mean(axis=0)
        return replaced


def misleading_effects(
    habits: Habits, data: Dataset, inputs: np.ndarray, disturbances: np.ndarray, gains: np.ndarray
) -> np.ndarray:
    """(setpoints, signals): where an effect has the sign that the operators' reaction alone would give it.

    Raising a dose whenever the emission runs high makes the dose seem to raise it. Such an effect is believed only if it
    is plain, and was learned from sudden moves. `disturbances` is (signals, rows), and `gains` is (draws, setpoints,
    signals).
    """
    moves, past = _moves(data, inputs), past_means(disturbances, (0, 4, 32)).reshape(len(disturbances), 2, -1)
    causes, reactions = np.r_[past[:, 0], past[:, 0] - past[:, 1]].T, np.zeros(gains.shape[1:])
    for place in np.flatnonzero(habits.instrumented):
        own = moves.gradual[:, place] + moves.sudden[:, place] * ~habits.sudden_only[place]
        scores = standard_scores((own - own.mean())[:, None] * causes, 256).reshape(2, -1)
        reactions[place] = np.take_along_axis(scores, np.abs(scores).argmax(axis=0)[None], axis=0)[0]
    sudden = (habits.sudden_only | (moves.sudden_share >= 0.99))[:, None]
    plain = np.abs(gains.mean(axis=0)) > _PLAIN * gains.std(axis=0)
    return (reactions * np.sign(gains.mean(axis=0)) > _REACTS) & ~(sudden & plain)


def _moves(data: Dataset, inputs: np.ndarray) -> Moves:
    return Moves.of(inputs, len(data.spec.actions), data.skipped == 0)


def _known(inputs: np.ndarray, edges: tuple[int, ...]) -> np.ndarray:
    """(columns, rows): the inputs, which start with the setpoints, then their past, then a constant."""
    return np.concatenate([inputs.T, past_means(inputs.T, edges), np.ones((1, len(inputs)))], dtype=np.float32)
