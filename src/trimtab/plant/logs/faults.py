"""Faults in one column's values: wild readings, a frozen sensor, interpolation, lost decimal points."""

import numpy as np

_SAMPLE = 200_000
_LONGEST_WATCHED = 2_000
"""In rows. Live advice keeps this many, to see a sensor freeze."""
_SENTINELS = [-9999, -99999, -999999, -32768, -999.25]


def sample_of(values: np.ndarray) -> np.ndarray:
    """Known values from all over the column, few enough to sort quickly."""
    some = values[:: len(values) // _SAMPLE + 1]
    return some[~np.isnan(some)]


def runs_of(flags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The starts and ends (exclusive) of each run of True."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2]


def _covering(starts: np.ndarray, ends: np.ndarray, length: int) -> np.ndarray:
    marks = np.zeros(length + 1, np.int8)
    marks[starts] += 1
    marks[ends] -= 1
    return np.cumsum(marks[:-1], dtype=np.int8) > 0


def wild(values: np.ndarray, spans: float) -> np.ndarray:
    """Readings that are a historian's code for failure, or more than `spans` usual ranges outside the usual range."""
    coded = np.isin(values, _SENTINELS) | (np.abs(values) > 1e30)
    if not len(sample := sample_of(np.where(coded, np.nan, values) if coded.any() else values)):
        return coded
    low, high = np.quantile(sample, [0.01, 0.99])
    reach = spans * max(high - low, 0.05 * abs(high)) if high > low else np.inf
    return (coded & ((values < low) | (values > high))) | (values < low - reach) | (values > high + reach)


def unchanged(values: np.ndarray) -> np.ndarray:
    """Whether each value equals the one before it, but for the rounding of an average."""
    return np.abs(np.diff(values, axis=0, prepend=np.nan)) <= 1e-11 * np.abs(values)


def rows_between_changes(values: np.ndarray) -> np.ndarray:
    return np.diff(np.flatnonzero(~unchanged(values) & ~np.isnan(np.diff(values, prepend=np.nan))))


def frozen_after(values: np.ndarray) -> int | None:
    """How many unchanged readings mean that the sensor is stuck. None if the column gives no ground to tell."""
    steps = np.diff(values := values[-_SAMPLE:])
    if np.count_nonzero(steps[1:] * steps[:-1] < 0) < 0.15 * np.count_nonzero(~np.isnan(steps)) or len(steps) < 30:
        return _held_too_long(values)
    starts, ends = runs_of(~np.r_[unchanged(values)[1:], False])
    lengths = np.r_[np.ones(int((ends - starts).sum())), starts[1:] - ends[:-1]]
    return max(12, int(6 * np.quantile(lengths, 0.99)))


def _held_too_long(values: np.ndarray) -> int | None:
    """For a coarse measurement, or one that is refreshed seldom: six times its third longest hold, or so."""
    holds = np.sort(rows_between_changes(values))
    if len(holds) < 20 or np.median(holds) < 2 or len(np.unique(sample_of(values))) < 4:
        return None
    return after if (after := 6 * int(holds[-max(3, len(holds) // 50)])) <= _LONGEST_WATCHED else None


def frozen(values: np.ndarray, after: int | None) -> np.ndarray:
    """Long runs of one value. A value at zero, or at the end of its range, may be a valve that is shut or full open."""
    if after is None:
        return np.zeros(len(values), bool)
    starts, ends = runs_of(unchanged(values))
    stuck = (ends - starts >= after) & ~np.isin(values[starts], [0, np.nanmin(values), np.nanmax(values)])
    return _covering(starts[stuck], ends[stuck], len(values))


def interpolated(values: np.ndarray) -> np.ndarray:
    """The inner points of straight stretches with a corner at each end, which lean on a later reading."""
    gaps = np.diff(np.unique(sample_of(values)))
    if len(values) < 8 or not len(gaps):
        return np.zeros(len(values), bool)
    tolerance = max(2.01 * gaps.min(), 1e-11 * np.abs(sample_of(values)).max())
    slopes = np.diff(values)
    bends = np.abs(np.diff(slopes))
    starts, ends = runs_of((bends <= tolerance) & (np.abs(slopes[1:]) > 5 * tolerance))
    corner = np.r_[True, ~(bends <= 10 * tolerance), True]
    straight = (ends - starts >= 3) & (corner[starts] | corner[ends + 1])
    if (ends - starts)[straight].sum() < len(values) / 200:
        straight &= ends - starts >= 6  # a few short stretches come about by chance
    return _covering(starts[straight] + 1, ends[straight] + 1, len(values))


def lost_decimals(values: np.ndarray) -> np.ndarray:
    """Readings with the same leading digits as the rest, but a hundred or more times the smallest usual size."""
    sizes = np.log10(np.abs(sample := sample_of(values))[sample != 0])
    if len(sizes) > 20:
        centre = np.angle(np.exp(2j * np.pi * sizes).mean()) / (2 * np.pi)
        decades = np.round(sizes - centre)
        smallest = np.quantile(decades, 0.01, method="lower")
        large = decades >= smallest + 2
        # A shutdown's small readings come together, and a failure code or a switch has a single value.
        if all(_same_digits(sizes[part] - centre) for part in (large, ~large)) and _interleaved(large):
            return np.abs(values) >= 10 ** (smallest + centre + 1.5)
    return np.zeros(len(values), bool)


def _same_digits(sizes: np.ndarray) -> bool:
    return len(sizes) > 2 and np.cos(2 * np.pi * sizes).mean() > 0.75 and len(np.unique(sizes)) > 2


def _interleaved(flags: np.ndarray) -> bool:
    return any(np.median(ends - starts) <= 5 for starts, ends in map(runs_of, (flags, ~flags)))
