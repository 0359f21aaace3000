"""Measures of a linearised model, given as [[A, B], [C, D]]: the top of its frequency response, and its modes."""

import numpy as np

from trimtab.design.problem.measures import SLICES, Measured

LINEAR = ["peak_gain", "natural_frequency", "damping_ratio"]
_ZERO = 1e-9
"""As a share of the largest pole, what counts as 0."""


def response(system: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """C (jw - A)^-1 B + D, at frequencies in radians per unit of time."""
    shifted = 1j * frequencies[:, None, None] * np.eye(len(system) - 1) - system[:-1, :-1]
    return (system[-1:, :-1] @ np.linalg.solve(shifted, system[:-1, -1:]))[:, 0, 0] + system[-1, -1]


def frequencies_of(poles: np.ndarray, beyond: float, count: int) -> np.ndarray:
    """From `beyond` times below the poles to as far above. A light resonance gets points of its own."""
    poles = poles[np.abs(poles) > _ZERO * np.abs(poles).max()] if poles.any() else -np.ones(1)
    near = (poles.imag[:, None] + (poles.real[:, None] - 1e-12) * np.array([-1.9, -0.7, 0.1, 0.8, 2]))[poles.imag > 0]
    return np.unique(
        np.r_[np.geomspace(np.abs(poles).min() / beyond, np.abs(poles).max() * beyond, count), near[near > 0]]
    )


def linear_measure(kind: str, system: np.ndarray, mode: float) -> Measured:
    """`mode` counts the modes that oscillate from the lowest, which is 1. For a damping ratio, 0 means the least."""
    if not np.isfinite(system).all():
        return Measured(np.nan, fault="the model cannot be linearised at its operating point")
    poles = np.linalg.eigvals(system[:-1, :-1])
    small = _ZERO * np.abs(poles).max()
    moving = poles[np.abs(poles) > small]
    if kind == "damping_ratio" and not mode:
        return Measured(float((-moving.real / np.abs(moving)).min(initial=1)))
    if kind != "damping_ratio" and (poles.real > 1e3 * small).any():
        return Measured(np.nan, fault="the linearised model is unstable")
    if kind == "peak_gain":
        return _peak_gain(system, poles, bool((moving.real > -small).any()))
    modes = sorted(moving[moving.imag > small], key=abs)
    if mode not in range(1, len(modes) + 1):
        return Measured(np.nan, fault=f"there is no mode {mode:g}, as {len(modes)} oscillate")
    pole = modes[int(mode) - 1]
    return Measured(abs(pole) if kind == "natural_frequency" else -pole.real / abs(pole))


def _peak_gain(system: np.ndarray, poles: np.ndarray, undamped: bool) -> Measured:
    """Its pieces are the highest peaks in order of frequency, since two are often equal at the optimum."""
    grid = frequencies_of(poles, 1e4, 160)
    gains = np.abs(response(system, grid))
    if (undamped and gains.max() > 1e7 * np.quantile(gains, 0.8)) or gains[0] > 1.05 * gains[1] >= gains[1:].max():
        return Measured(np.nan, fault="the gain has no bound, as a mode is undamped or the output integrates")
    padded = np.r_[0, gains, 0]
    tops = np.flatnonzero((gains >= padded[:-2]) & (gains > padded[2:]))
    tops = np.sort(tops[np.argsort(-gains[tops])[:SLICES]])
    low, high, peaks = grid[np.maximum(tops - 1, 0)], grid[np.minimum(tops + 1, len(grid) - 1)], gains[tops]
    for _ in range(9 if len(tops) else 0):
        tried = np.linspace(low, high, 11, axis=1)
        found = np.abs(response(system, tried.ravel())).reshape(tried.shape)
        middle, step = tried[np.arange(len(tops)), found.argmax(axis=1)], (high - low) / 10
        low, high, peaks = np.maximum(middle - step, low), np.minimum(middle + step, high), found.max(axis=1)
    return Measured(float(peaks.max(initial=0)), 1, np.pad(peaks, (0, SLICES - len(peaks))), np.arange(SLICES))
