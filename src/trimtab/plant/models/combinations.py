"""Combinations of setpoints that a log surely avoids, such as one zone being hotter than the next."""

from itertools import combinations

import numpy as np

from trimtab.plant.inequalities import Inequality

_FALSE_ALARMS = 0.01
"""The chance of finding any in a log whose setpoints are chosen independently."""
_ANGLES = np.radians([22.5, 45, 67.5])
_SAMPLE, _LAG, _MOST = 2_000, 8, 40
_TIED = 0.02
"""A weighted sum of several standardised setpoints is all but fixed if its variance is below this."""


def avoided_combinations(setpoints: np.ndarray) -> list[Inequality]:
    """What all of `setpoints`, (rows, setpoints), keep, and what so many independent choices would not have kept."""
    spread = setpoints.std(axis=0)
    if len(moving := np.flatnonzero(np.ptp(setpoints, axis=0))) < 2:
        return []
    changes = ((setpoints[_LAG:] - setpoints[:-_LAG]) ** 2).mean(axis=0)
    choices = len(setpoints) * changes / (2 * _LAG * np.where(spread > 0, spread, 1) ** 2)
    sample = setpoints[:: len(setpoints) // _SAMPLE + 1]
    shuffled = np.random.default_rng(0).permuted(sample, axis=0)
    groups = [(list(pair), _directions(spread[list(pair)])) for pair in combinations(moving.tolist(), 2)]
    variances, axes = np.linalg.eigh(
        np.corrcoef(sample[:, moving].T + 0.0) if np.ptp(sample[:, moving], axis=0).all() else np.eye(len(moving))
    )
    for axis in axes.T[variances < _TIED]:
        if len(own := np.flatnonzero(np.abs(axis) > 0.05)) > 2:
            groups.append((moving[own].tolist(), np.outer([1, -1], axis[own] / spread[moving[own]])))
    needed = np.log(sum(len(directions) for _, directions in groups) / _FALSE_ALARMS)
    found: list[tuple[float, Inequality]] = []
    for group, directions in groups:
        beyond = shuffled[:, group] @ directions.T > (sample[:, group] @ directions.T).max(axis=0)
        # The first directions are plain differences, which are kept even where another cuts off as much.
        plain = np.arange(len(directions)) < 2
        while (expected := beyond.mean(axis=0) * choices[group].min()).max() > needed:
            best = int(np.argmax(expected * np.where(plain & (expected > needed), 1e6, 1)))
            weights = np.zeros(setpoints.shape[1])
            weights[group] = directions[best]
            found.append((expected[best], Inequality(weights.tolist(), float((setpoints @ weights).max()))))
            beyond &= ~beyond[:, [best]]
    return [inequality for _, inequality in sorted(found, reverse=True)[:_MOST]]


def _directions(spread: np.ndarray) -> np.ndarray:
    """(directions, 2): the pair's differences and sums in their own units, and then all round in standardised ones."""
    quarter = np.c_[np.cos(_ANGLES), np.sin(_ANGLES)] / spread
    signs = np.array([[1, -1], [-1, 1], [1, 1], [-1, -1]])
    return np.concatenate([signs, *(quarter * sign for sign in signs)])
