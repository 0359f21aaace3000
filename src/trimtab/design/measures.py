"""Reducing a signal over time to one number.

A signal comes as (panels, points): each row is evenly spaced, with no jump inside it. Every measure works on five
points a panel and on three, so that comparing the two shows whether the grid was fine enough.
"""

from collections.abc import Callable

import numpy as np


def panel_maxima(signal: np.ndarray) -> np.ndarray:
    """Each panel's largest value, found between points from the parabola through every three."""
    before, here, after = signal[..., :-2], signal[..., 1:-1], signal[..., 2:]
    slope, bend = (after - before) / 2, 2 * here - before - after
    # A middle parabola speaks for half a step on each side, and an end one up to the panel's edge.
    low, high = np.full((2, here.shape[-1]), [[-0.5], [0.5]])
    low[0], high[-1] = -1, 1
    offset = np.clip(slope / np.where(bend > 0, bend, np.inf), low, high)
    return np.maximum((here + offset * (slope - bend * offset / 2)).max(axis=-1), signal.max(axis=-1))


def integral(signal: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Boole's rule on five points, and Simpson's on three."""
    weights = np.array([7, 32, 12, 32, 7]) / 90 if signal.shape[-1] == 5 else np.array([1, 4, 1]) / 6
    return signal @ weights @ widths


MEASURES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "peak": lambda signal, widths: panel_maxima(np.stack([signal, -signal])).max(axis=(0, -1)),
    "highest": lambda signal, widths: panel_maxima(signal).max(axis=-1),
    "lowest": lambda signal, widths: -panel_maxima(-signal).max(axis=-1),
    "integral": integral,
    "mean": lambda signal, widths: integral(signal, widths) / widths.sum(),
    "rms": lambda signal, widths: np.sqrt(integral(signal**2, widths) / widths.sum()),
    "final": lambda signal, widths: signal[..., -1, -1],
}
