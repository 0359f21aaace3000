"""Which of a log's many states are worth predicting: those that show an unlogged cause, a store or wear."""

import numpy as np

from trimtab.plant.models.equation import Regressors, past_means
from trimtab.plant.models.regression import residuals_of

FEW_STATES = 4
"""With no more states than this, each is predicted."""
_MOST_COMPONENTS, _MOST_LEADING, _MOST_SLOW = 2, 2, 2
_MOST_ROWS = 40_000
_WORTH_ADDING = 0.05
"""The share of an output's forecast error that a state must explain."""


def choose_indicators(known: Regressors, outputs: np.ndarray, states: np.ndarray) -> np.ndarray:
    """(states, indicators): the loadings of each. `outputs` and `states` are (columns, rows)."""
    if len(states) <= FEW_STATES:
        return np.eye(len(states))
    newest, basis = slice(-_MOST_ROWS, None), known.basis
    inputs, scored = known.inputs[newest].T, known.scored[newest]
    terms = np.r_[inputs, inputs[: known.setpoints] ** 2]
    fast = [(term, place) for term in range(len(terms)) for place in range(0, basis.fast_count + 1, 3)]
    slow = [(term, place) for term in range(len(inputs)) for place in range(basis.first_slow, len(basis))]
    design = np.ones((len(fast) + len(slow) + 1, len(scored)), np.float32)
    basis.apply(terms - terms.mean(axis=1, keepdims=True), np.array(fast + slow).T, design[1:])
    residuals = residuals_of(design[: len(fast) + 1], np.r_[outputs, states][:, newest], scored)
    of_outputs, of_states = residuals[: len(outputs)], residuals[len(outputs) :]
    single = [*_leading(of_outputs, of_states), *_slow(design, states[:, newest], len(fast) + 1, scored)]
    return np.c_[np.eye(len(states))[:, list(dict.fromkeys(single))], _components(of_states)]


def _components(residuals: np.ndarray) -> np.ndarray:
    """The principal components that several states share. A state that the inputs explain has next to no weight."""
    variances, axes = np.linalg.eigh(np.cov(residuals))
    shared = variances > 2 * (axes**2).T @ residuals.var(axis=1)
    loadings = axes[:, shared][:, ::-1][:, :_MOST_COMPONENTS]
    return loadings * np.sign(loadings.sum(axis=0)) / np.sqrt(variances[shared][::-1][:_MOST_COMPONENTS])


def _leading(outputs: np.ndarray, states: np.ndarray, ahead: int = 4) -> list[int]:
    """The states that best forecast the outputs, beyond their own past, by forward selection."""
    everywhere, chosen = np.ones(states.shape[1] - ahead, bool), list[int]()
    known = np.r_[past_means(outputs, (0, 1, 4, 16)), outputs][:, :-ahead].astype(np.float32)
    left = residuals_of(known, np.r_[outputs[:, ahead:], states[:, :-ahead]], everywhere)
    for _ in range(_MOST_LEADING * bool(len(outputs))):
        unit = left / (np.linalg.norm(left, axis=1, keepdims=True) + 1e-6)
        explained = ((unit[: len(outputs)] @ unit[len(outputs) :].T) ** 2).max(axis=0)
        if explained.max() < _WORTH_ADDING:
            break
        chosen.append(int(explained.argmax()))
        left = residuals_of(left[len(outputs) + chosen[-1]][None], left, everywhere)
    return chosen


def _slow(design: np.ndarray, states: np.ndarray, fast: int, scored: np.ndarray, rows: int = 16) -> list[int]:
    """The states whose changes over a few rows are mostly explained by slow lags. A drift's changes are not."""
    changes, design, scored = (part[..., rows:] - part[..., :-rows] for part in (states, design, scored * 1))
    before, after = (residuals_of(design[:count], changes, scored == 0).var(axis=1) for count in (fast, len(design)))
    explained = 1 - (after + 1e-6) / (before + 1e-6) / max(1 - rows * (len(design) - fast) / len(scored), 0.05)
    return [int(place) for place in np.argsort(-explained)[:_MOST_SLOW] if explained[place] > 0.3]
