"""Reducing a signal over time to one number.

A signal comes as (panels, points): each row is evenly spaced, with no jump inside it. Every measure works on five
points a panel and on three, so that comparing the two shows whether the grid was fine enough.
"""

from collections.abc import Callable

import numpy as np

SLICES = 12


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


def measure(kind: str, arguments: np.ndarray, edges: np.ndarray) -> float:
    """`arguments` is (arguments, panels, points): the signal, and then what the measure was given with it."""
    signal, given = arguments[0], arguments[1:, -1, -1]
    if kind == "overshoot":
        rise = given[0] - signal[0, 0]
        return 100 * max(panel_maxima((signal - given[0]) / rise).max(), 0) if rise else np.nan
    if kind == "settling_time":
        return _settling_time(np.abs(signal - given[0]), given[1], edges)
    inside = in_window(edges, given)
    return float(MEASURES[kind](signal[inside], np.diff(edges)[inside])) if inside.any() else np.nan


def in_window(edges: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Which panels lie between a start and an end, either of which may be left out."""
    middles = (edges[:-1] + edges[1:]) / 2
    start, end = np.r_[window, [-np.inf, np.inf][len(window) :]]
    return (middles > start) & (middles < end)


def _settling_time(error: np.ndarray, band: float, edges: np.ndarray) -> float:
    """When the error last leaves the band, which is by default 2% of its size at the start or, if that is 0, its peak.

    A response that never settles gets more than the duration, the more so the further off it ends.
    """
    band, times = (
        band or 0.02 * (error[0, 0] or error.max()),
        np.linspace(edges[:-1], edges[1:], error.shape[-1], axis=-1).ravel(),
    )
    error = error.ravel()
    if not len(outside := np.flatnonzero(error > band)):
        return 0.0
    if (last := outside[-1]) == len(error) - 1:
        return edges[-1] * (1 + np.log(error[-1] / band))
    return times[last] + (times[last + 1] - times[last]) * (error[last] - band) / (error[last] - error[last + 1])


def pieces(kind: str, arguments: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """A peak, highest or lowest value, taken in each of several slices of time.

    Two peaks are often equal at the optimum, where their maximum has a corner. Each slice's own is smooth.
    """
    signal, inside = arguments[0], in_window(edges, arguments[1:, -1, -1])
    sides = {"peak": [signal, -signal], "highest": [signal], "lowest": [-signal]}[kind]
    maxima, starts = panel_maxima(np.stack(sides)).max(axis=0)[inside], edges[:-1][inside]
    firsts = np.searchsorted(starts, np.linspace(starts[0], starts[-1], SLICES, endpoint=False))
    return np.maximum.reduceat(maxima, firsts) * (-1 if kind == "lowest" else 1)
