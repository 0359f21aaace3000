"""Short events that a state sets off, such as a bump at some distance, which an adaptive solver can step over.

Along a known response they are functions of time, and so can be found as those of an input are. The solver is then
stopped at them, which may change the response, so the two alternate until they agree.
"""

import numpy as np

from trimtab.design.problem.arrays import over_time
from trimtab.design.problem.equations import Equations
from trimtab.design.simulation.samples import interpolant
from trimtab.design.simulation.timeline import COARSE_STEPS, Grid, bends_of, sample_times, switching_times

_MOST_SWITCHINGS = 1_000
"""More than this come from a rough table or from chatter, which keep the solver's steps short by themselves."""


def short_events(equations: Equations, grid: Grid, states: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(events, 3): the start, middle and end of each narrow pulse, and of each short span between two switchings."""
    duration, path, spans = grid.times[-1], interpolant(grid.times, states), [np.zeros((0, 2))]
    if equations.state_curves.numel_out():
        samples = sample_times(duration)
        spans.append(_narrow_pulses(over_time(equations.state_curves, samples, path(samples), values), samples))
    if equations.state_switches.numel_out():
        roots = switching_times(
            lambda times: over_time(equations.state_switches, times, path(times), values),
            sample_times(duration, equations.table_rows),
            _MOST_SWITCHINGS,
        )
        widths = np.diff(roots := np.sort(roots))
        short = np.flatnonzero((widths > 1e-9 * duration) & (widths < duration / COARSE_STEPS))
        spans.append(np.c_[roots[short], roots[short + 1]])
    return np.concatenate(spans) @ [[1, 0.5, 0], [0, 0.5, 1]]


def _narrow_pulses(sampled: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """(pulses, 2). A curve that bends all through a coarse step, as in a vibration, keeps the steps short itself."""
    bends = bends_of(sampled)
    tallest = bends.max(axis=2, keepdims=True)
    curves, steps = np.nonzero((tallest[..., 0] > 0.1) & ((bends > tallest / 4).mean(axis=2) < 0.3))
    tops = samples[steps * bends.shape[2] + bends[curves, steps].argmax(axis=1)]
    widths = samples[1] * (1 + (bends > tallest / 2)[curves, steps].sum(axis=1))
    return np.clip(np.c_[tops - widths, tops + widths], 0, samples[-1])


def stops_inside(events: np.ndarray, stops: tuple[float, ...]) -> bool:
    """Whether the solver stops in the middle half of every event."""
    low, high = (np.searchsorted(stops, (events[:, 1] + events[:, end]) / 2) for end in (0, 2))
    return bool((high > low).all())
