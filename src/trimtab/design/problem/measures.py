"""Reducing a signal over time to one number.

A signal comes as (panels, points): each row is evenly spaced, with no jump inside it. Every measure works on five
points a panel and on three, so that comparing the two shows whether the grid was fine enough.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

SLICES = 12
_BEND_RATIO = 1_000
"""A bend this many times that of the signal next to it is a corner. A barely resolved ripple is not."""


class Measured(NamedTuple):
    value: float
    side: int = 0
    """1 if the value is the largest of `maxima`, -1 if its negative is, and 0 if it is no extreme."""
    maxima: np.ndarray = np.zeros(0)
    starts: np.ndarray = np.zeros(0)
    """When each panel of `maxima` begins."""
    fault: str = ""
    """Why there is no value."""

    def pieces(self, sign: float) -> np.ndarray:
        """Values whose largest is `sign * value`: for an extreme, one for each of several slices of time.

        Two peaks are often equal at the optimum, where their maximum has a corner. Each slice's own is smooth.
        """
        if sign != self.side:
            return np.array([sign * self.value])
        slices = np.linspace(self.starts[0], self.starts[-1], SLICES, endpoint=False)
        return np.maximum.reduceat(self.maxima, np.searchsorted(self.starts, slices))


def panel_maxima(signal: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Each panel's largest value, found between points from the parabola through every three."""
    before, here, after = signal[..., :-2], signal[..., 1:-1], signal[..., 2:]
    slope, bend = (after - before) / 2, 2 * here - before - after
    # A middle parabola speaks for half a step on each side, and an end one up to the panel's edge.
    low, high = np.full((2, here.shape[-1]), [[-0.5], [0.5]])
    low[0], high[-1] = -1, 1
    offset = np.clip(slope / np.where(bend > 0, bend, np.inf), low, high)
    rise = offset * (slope - bend * offset / 2) * _trust(bend / widths[:, None] ** 2, offset > 0)
    return np.maximum((here + rise).max(axis=-1), signal.max(axis=-1))


def _trust(curvature: np.ndarray, onwards: np.ndarray) -> np.ndarray:
    """From 0 to 1, how far the next parabola, on the side of each one's top, bears it out.

    Through the corner where a fast transient or a saturation levels off, a parabola rises above the signal.
    """
    own = curvature.reshape(*curvature.shape[:-2], -1)
    padded = np.concatenate([own[..., :1], own, own[..., -1:]], axis=-1)
    beside = np.where(onwards.reshape(own.shape), padded[..., 2:], padded[..., :-2])
    return np.minimum(_BEND_RATIO * np.abs(beside) / np.where(own > 0, own, np.inf), 1).reshape(curvature.shape)


def integral(signal: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Boole's rule on five points, and Simpson's on three."""
    weights = np.array([7, 32, 12, 32, 7]) / 90 if signal.shape[-1] == 5 else np.array([1, 4, 1]) / 6
    return signal @ weights @ widths


_EXTREMES = {"peak": [1, -1], "highest": [1], "lowest": [-1]}
"""The signs with which a signal is searched for its largest value. The first is that of the result."""
_TOTALS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "integral": integral,
    "mean": lambda signal, widths: integral(signal, widths) / widths.sum(),
    "rms": lambda signal, widths: np.sqrt(integral(signal**2, widths) / widths.sum()),
    "final": lambda signal, widths: signal[..., -1, -1],
}
WINDOWED = [*_EXTREMES, *_TOTALS]


def measure(kind: str, arguments: np.ndarray, edges: np.ndarray) -> Measured:
    """`arguments` is (arguments, panels, points): the signal, and then what the measure was given with it."""
    signal, given, widths = arguments[0], arguments[1:, -1, -1], np.diff(edges)
    if kind == "overshoot":
        if not (rise := given[0] - signal[0, 0]):
            return Measured(np.nan, fault="the signal starts at its target, so there is no step to overshoot")
        return Measured(100 * max(panel_maxima((signal - given[0]) / rise, widths).max(), 0))
    if kind == "settling_time":
        return Measured(_settling_time(np.abs(signal - given[0]), given[1], edges))
    if not (inside := _in_window(edges, given)).any():
        return Measured(np.nan, fault="the window holds no time between 0 and the duration")
    if kind in _TOTALS:
        return Measured(float(_TOTALS[kind](signal[inside], widths[inside])))
    signs = _EXTREMES[kind]
    maxima = panel_maxima(np.multiply.outer(signs, signal[inside]), widths[inside]).max(axis=0)
    return Measured(signs[0] * maxima.max(), signs[0], maxima, edges[:-1][inside])


def size_of(kind: str, signal: np.ndarray, duration: float) -> float:
    """How large a measure of this signal could be, which its errors are shares of."""
    if kind in WINDOWED:
        return float(np.abs(signal).max()) * (duration if kind == "integral" else 1)
    return {"overshoot": 100, "settling_time": duration}.get(kind, 1)


def _in_window(edges: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Which panels lie between a start and an end, either of which may be left out."""
    middles = (edges[:-1] + edges[1:]) / 2
    start, end = np.r_[window, [-np.inf, np.inf][len(window) :]]
    return (middles > start) & (middles < end)


def _settling_time(error: np.ndarray, band: float, edges: np.ndarray) -> float:
    """When the error last leaves the band, which is by default 2% of its size at the start or, if that is 0, its peak.

    A response that never settles gets more than the duration, the more so the further off it ends.
    """
    band = band or 0.02 * (error[0, 0] or error.max())
    times = np.linspace(edges[:-1], edges[1:], error.shape[-1], axis=-1).ravel()
    error = error.ravel()
    if not len(outside := np.flatnonzero(error > band)):
        return 0.0
    if (last := outside[-1]) == len(error) - 1:
        return edges[-1] * (1 + np.log(error[-1] / band))
    return times[last] + (times[last + 1] - times[last]) * (error[last] - band) / (error[last] - error[last + 1])
