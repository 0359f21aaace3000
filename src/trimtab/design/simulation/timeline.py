"""Where a solver must stop, and where it reports: an adaptive solver steps over a short input unless told of it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from trimtab.design.problem.arrays import over_time
from trimtab.design.problem.equations import Equations

COARSE_STEPS = 100
"""No solver step is longer than the duration over this."""
_SAMPLES_PER_STEP = 200
_STIFF, _MOST_STIFF_STOPS = 1_000, 100
"""A model is stiff if its duration is this many times its shortest time constant."""
_MARGIN = 1e-12
"""As a share of the duration, how far inside its own stretch an input is read, so that a jump has two sides."""


def sample_times(duration: float, table_rows: int = 0) -> np.ndarray:
    return np.linspace(0, duration, max(COARSE_STEPS * _SAMPLES_PER_STEP + 1, 5 * table_rows))


def find_stops(equations: Equations, design: np.ndarray, duration: float) -> tuple[float, ...]:
    """0, the duration, every time at which an input jumps or kinks, and the middle of every narrow pulse."""
    stops, samples = (0.0, duration), sample_times(duration)
    switches, pulses = np.zeros((2, 0))
    if equations.switches.numel_out():
        finer = sample_times(duration, equations.table_rows)
        switches = switching_times(lambda times: over_time(equations.switches, times, design), finer)
    if equations.curves.numel_out():
        pulses = _pulses(over_time(equations.curves, samples, design), samples)
    return with_stops(stops, np.r_[switches, pulses])


def with_stops(stops: tuple[float, ...], more: np.ndarray) -> tuple[float, ...]:
    duration, times = stops[-1], np.unique(np.r_[stops, more])
    apart = 10 * _MARGIN * duration
    return (*times[np.r_[True, np.diff(times) > apart] & (times < duration - apart)].tolist(), duration)


def switching_times(
    switches: Callable[[np.ndarray], np.ndarray], samples: np.ndarray, most: float = np.inf
) -> np.ndarray:
    """When any of `switches`, (times, switches), changes sign. One that does so over `most` times is passed over."""

    def values(times: np.ndarray) -> np.ndarray:
        return np.nan_to_num(switches(times), posinf=1e100, neginf=-1e100)

    # Both ends of a pulse may lie between two samples, so the turning points near zero are sampled too.
    sampled = values(samples)
    before, here, after = sampled[:-2], sampled[1:-1], sampled[2:]
    rows, columns = np.nonzero(
        ((here - before) * (after - here) <= 0) & (np.abs(here) < np.abs(before + after - 2 * here))
    )
    a, b, c = before[rows, columns], here[rows, columns], after[rows, columns]
    extra = samples[rows + 1] + samples[1] * (a - c) / (2 * (a - 2 * b + c))
    roots = samples[:0]
    for _ in range(3):  # an inner switch, such as abs(t - 5), shows where to look for the one around it
        if len(extra):
            order = np.argsort(np.r_[samples, extra])
            samples, sampled = np.r_[samples, extra][order], np.r_[sampled, values(extra)][order]
        rows, columns = np.nonzero(np.diff(np.sign(sampled), axis=0))
        rare = np.bincount(columns)[columns] <= most
        rows, columns = rows[rare], columns[rare]
        if len(rows) <= len(roots):
            break
        low, high, side = samples[rows], samples[rows + 1], np.sign(sampled[rows, columns])
        for _ in range(40):
            middle = (low + high) / 2
            same = np.sign(values(middle)[np.arange(len(rows)), columns]) == side
            low, high = np.where(same, middle, low), np.where(same, high, middle)
        roots = extra = high
    return roots


def bends_of(sampled: np.ndarray) -> np.ndarray:
    """(curves, coarse steps, samples): how far each curve is from straight, as a share of its range."""
    curves = np.nan_to_num(sampled, posinf=0, neginf=0).T
    steps = curves[:, :-1].reshape(len(curves), COARSE_STEPS, _SAMPLES_PER_STEP)
    ends = curves[:, ::_SAMPLES_PER_STEP, None]
    straight = ends[:, :-1] + np.diff(ends, axis=1) * np.linspace(0, 1, _SAMPLES_PER_STEP, endpoint=False)
    return np.abs(steps - straight) / (np.ptp(curves, axis=1)[:, None, None] + 1e-300)


def _pulses(sampled: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """In each coarse step over which an input is far from a straight line, the time at which it is furthest."""
    bend = bends_of(sampled).max(axis=0)
    bent = np.flatnonzero(bend.max(axis=1) > 0.1)
    return samples[bent * _SAMPLES_PER_STEP + bend[bent].argmax(axis=1)]


def _early_edges(width: float, length: float, quickest: float, panels: int, stops: int) -> np.ndarray:
    """After a stop, where the panels are `width` wide. A jump can set off a transient that is over before the first.

    For a stiff model, the panels grow by a constant ratio from well below its `quickest` time constant.
    """
    if width * panels < _STIFF * quickest or stops > _MOST_STIFF_STOPS:
        return width * 0.25 ** np.arange(5 if stops < 20 else 0, 0, -1)
    growth = max(32 / panels, 0.03)
    last = min(width / growth, length)
    rising = last / (1 + growth) ** np.arange(np.log(4 * last / quickest) // np.log1p(growth), 0, -1)
    return np.r_[rising.min(initial=width) * 0.25 ** np.arange(5, 0, -1), rising]


@dataclass(frozen=True)
class Grid:
    """Output times, in panels of five evenly spaced points. No panel spans a stop."""

    edges: np.ndarray
    """(panels + 1,)"""
    stretch: np.ndarray
    """(panels, 2): the stops on either side of each panel, moved inwards by the margin."""

    @staticmethod
    def between(stops: tuple[float, ...], panels: int, quickest: float = np.inf) -> "Grid":
        """`quickest` is the model's shortest time constant."""
        duration, edges = stops[-1], [np.zeros(1)]
        for start, end in pairwise(stops):
            count = max(round(panels * (end - start) / duration), 1 + panels // 32 // len(stops))
            even = np.linspace(start, end, count + 1)[1:]
            edges += [start + _early_edges(even[0] - start, end - start, quickest, panels, len(stops)), even]
        return Grid.of(np.concatenate(edges), stops)

    @staticmethod
    def of(edges: np.ndarray, stops: tuple[float, ...]) -> "Grid":
        """With a panel's edge at each of `edges` that rounding leaves apart from the next, and at each stop."""
        bounds, duration, inner = np.array(stops), stops[-1], np.unique(edges[(edges > 0) & (edges < stops[-1])])
        after = np.searchsorted(bounds, inner)
        room = np.minimum(np.minimum(bounds[after] - inner, inner - bounds[after - 1]), np.diff(inner, prepend=0))
        joined = np.union1d(inner[room > _MARGIN * inner / 10], bounds)
        which = np.searchsorted(bounds, joined[1:]) - 1
        return Grid(joined, np.c_[bounds[which] + _MARGIN * duration, bounds[which + 1] - _MARGIN * duration])

    @cached_property
    def times(self) -> np.ndarray:
        """Each distinct time, in order."""
        return np.r_[(self.edges[:-1, None] + np.diff(self.edges)[:, None] * np.arange(4) / 4).ravel(), self.edges[-1]]

    @cached_property
    def places(self) -> np.ndarray:
        """(panels, 5): where each panel's points are in `times`."""
        return 4 * np.arange(len(self.stretch))[:, None] + np.arange(5)

    @cached_property
    def inside(self) -> np.ndarray:
        """(panels, 5): the times at which to read inputs, each on its own panel's side of any jump."""
        return np.clip(self.times[self.places], self.stretch[:, :1], self.stretch[:, 1:])
