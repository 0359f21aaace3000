"""Signals between their samples."""

from collections.abc import Callable

import numpy as np


def interpolant(times: np.ndarray, outputs: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Parabolas that bend as the samples on both sides do, and straight lines where those disagree.

    A spline would overshoot at a jump or a corner, such as a bounce. The bend is the harmonic mean of the two sides'
    (van Leer 1974), which is as accurate as a cubic where the signal is smooth.
    """
    slopes = np.diff(outputs, axis=0) / np.diff(times)[:, None]
    inner = np.diff(slopes, axis=0) / (times[2:] - times[:-2])[:, None]
    bends = np.concatenate([inner[1:2], inner, inner[-2:-1]]) if len(inner) > 1 else np.zeros(outputs.shape)
    before, after = bends[:-1], bends[1:]
    bend = np.divide(2 * before * after, before + after, out=np.zeros(slopes.shape), where=before * after > 0)

    def at(wanted: np.ndarray) -> np.ndarray:
        place = np.clip(np.searchsorted(times, wanted, "right") - 1, 0, len(times) - 2)
        since, until = (wanted - times[place])[:, None], (wanted - times[place + 1])[:, None]
        return outputs[place] + since * (slopes[place] + until * bend[place])

    return at
