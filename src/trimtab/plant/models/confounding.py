"""Instrumental variables for setpoints whose moves are reactions.

Operators react to the plant, so a setpoint's value says something about the plant's state, and looks like its cause.
What can be used as an experiment is the part of each move that earlier rows did not predict: when the operator
happened to look, and how far they chose to go. Operators may also follow something that is not logged. Sudden moves do
not follow a cause that drifts, so where there are enough of them, they alone are used.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from statistics import NormalDist

import numpy as np

from trimtab.plant.logs.moves import Moves
from trimtab.plant.models.dataset import Dataset
from trimtab.plant.models.equation import Basis, past_means
from trimtab.plant.models.filters import block_edges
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
        used, past = _used(moves, sudden_only), past_means(responding, (0, 1, 8))
        scores, scored = np.zeros((len(share), len(responding))), data.with_history(16)
        for places, known in _conditions(inputs, used, sudden_only, (0, 1, 2, 4, 16)):
            own, causes = (residuals_of(known, each, scored) for each in (used[places], past))
            # Each move is nearly independent of the last, so the plain sandwich variance holds.
            found = np.abs(own @ causes.T) / np.sqrt(own**2 @ (causes**2).T + 1e-12)
            scores[places] = found.reshape(len(own), -1, 2).max(axis=-1) * (own.std(axis=1, keepdims=True) > 1e-5)
        sure = NormalDist().inv_cdf(1 - _FALSE_ALARMS / (4 * len(responding) * len(share)))
        watched = [[first + c for c in np.argsort(-row)[:_MOST_WATCHED].tolist() if row[c] > sure] for row in scores]
        return Habits(sudden_only, watched)

    @property
    def instrumented(self) -> np.ndarray:
        return self.sudden_only | np.array([bool(columns) for columns in self.watched])

    def instruments(self, data: Dataset, inputs: np.ndarray, basis: Basis) -> np.ndarray:
        """`inputs`, with each such setpoint replaced by what its unpredicted moves and the other inputs explain."""
        if not len(places := np.flatnonzero(self.instrumented)):
            return inputs
        unpredicted, scored = _used(_moves(data, inputs), self.sudden_only), data.with_history(16)
        for group, known in _conditions(
            inputs, unpredicted.copy(), self.sudden_only, _PAST[: 3 if len(inputs.T) > 16 else None]
        ):
            watched = sorted({column for place in group for column in self.watched[place]})
            causes = np.r_[known, past_means(data.values[:, watched].T, _PAST)]
            unpredicted[group] = residuals_of(causes, unpredicted[group], scored)
        outside = np.delete(inputs, places, axis=1).T
        lags = range(basis.first_slow)
        filters = [*product(range(len(places)), lags), *product(range(len(places), len(inputs.T)), lags[::2])]
        design = np.ones((len(filters) + 1, len(data)), np.float32)
        basis.apply(np.r_[unpredicted[places], outside], np.array(filters).T, design[1:])
        # A fit to the levels would also pick up chance likeness in their drift, which is what must be kept out.
        changes, moved = (x[:, 1:] - _KEPT * x[:, :-1] for x in (design, inputs[:, places].T))
        fitted, replaced = least_squares(changes, moved, scored[1:]) @ design, inputs.copy()
        replaced[:, places] = fitted.T - fitted.mean(axis=1) + inputs[:, places].mean(axis=0)
        return replaced


def misleading_effects(
    habits: Habits, data: Dataset, inputs: np.ndarray, disturbances: np.ndarray, gains: np.ndarray
) -> np.ndarray:
    """(setpoints, signals): where an effect has the sign that the operators' reaction alone would give it.

    Raising a dose whenever the emission runs high makes the dose seem to raise it. Such an effect is believed only if
    it is plain, and was learned from sudden moves. `disturbances` is (signals, rows), and `gains` is
    (draws, setpoints, signals).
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


def _used(moves: Moves, sudden_only: np.ndarray) -> np.ndarray:
    """(setpoints, rows): the moves that may serve as experiments."""
    return (moves.sudden + moves.gradual * ~sudden_only).T


def _conditions(
    inputs: np.ndarray, moves: np.ndarray, sudden_only: np.ndarray, edges: tuple[int, ...]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Groups of setpoints, each with the inputs that its moves are predicted from, (columns, rows).

    A setpoint that drifts with an unlogged cause is left out for sudden moves, or it would bring that cause into them.
    Its earlier sudden moves take its place.
    """
    count = len(sudden_only)
    for places, first in ((np.flatnonzero(~sudden_only), 0), (np.flatnonzero(sudden_only), count)):
        if len(places):
            known = [inputs.T[count:], past_means(inputs.T[first:], edges), np.ones((1, len(inputs)))]
            known += [past_means(moves[places], block_edges(256))] if first else []
            yield places, np.concatenate(known, dtype=np.float32)
