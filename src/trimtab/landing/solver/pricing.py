"""The time-indexed relaxation of a block: building its grid, and tuning the flights' prices."""

import numpy as np

from trimtab.landing.solver.arrays import Arrays, Guide
from trimtab.landing.solver.timed import CLOSED, Grid, relaxed_paths, search_sets

_MOST_CELLS = 40_000_000


def suits(a: Arrays) -> bool:
    """Whether times are whole numbers, and few enough for a grid."""
    if a.separation.min() < 1 or len(a.separation) > 32:
        return False
    times = np.r_[
        a.earliest, a.target, a.latest, a.delay_steps, a.separation.ravel(), a.spacings.ravel(), a.closures.ravel()
    ]
    cells = max((a.latest - a.earliest).sum(), 3 * len(a.separation) * (a.latest.max() - a.earliest.min()))
    return bool((times == np.round(times)).all() and cells < _MOST_CELLS)


def sees_every_rule(a: Arrays) -> bool:
    """The grid knows of windows, and of the separation between neighbours on runways that are all alike.

    On one runway it also knows of closures and, among arrivals, of routes and spacing.
    """
    departures = a.departs.any() and (len(a.spacings) or (a.same_route and (a.route[a.departs] >= 0).any()))
    if a.allowed.shape[1] == 1:
        alike = not departures and bool((np.diff(a.due) >= 0).all())
    else:
        alike = a.alike_runways and not len(a.spacings) and bool((a.route < 0).all())
    return bool(alike and a.chain and a.runway_gaps.max() < 0 and a.max_shift >= len(a.kind))


def _with_spans(grid: Grid, a: Arrays, closures: np.ndarray, origin: float) -> Grid:
    """One runway's `closures` and, unless departures may come between landings, the spacing."""
    times, block = origin + np.arange(len(grid.spacing)), max(int(a.separation.min()), 1)
    spacing, following = grid.spacing.copy(), grid.following.copy()
    for before, end, gap in a.spacings[: 0 if a.departs.any() else None]:
        spacing = np.maximum(spacing, int(gap) * ((times > before) & (times < end)))
        following = np.maximum(following, np.minimum(gap, end - times).astype(np.int64) * (times + block > before))
    for _, start, end in closures:
        spacing[(times > start) & (times < end)] = CLOSED
    for high in range(grid.latest.max() + 1, 0, -block) if following.any() else ():
        following[max(high - block, 0) : high] = following[max(high - block, 0) : high].min()
    return grid._replace(spacing=spacing, following=following, varies=bool(spacing.any()))


class Pricing:
    """Subgradient ascent on the prices, which can be taken up again where it left off."""

    def __init__(self, a: Arrays, prices: np.ndarray, pace: float = 1.0) -> None:
        self.origin, self._runways = a.earliest.min(), a.allowed.shape[1]
        earliest, due, latest = ((times - self.origin).astype(np.int64) for times in (a.earliest, a.due, a.latest))
        lengths = latest - earliest + 1
        flight = np.repeat(np.arange(len(lengths)), lengths)
        starts = np.cumsum(lengths) - lengths - earliest
        time = np.arange(len(flight)) - starts[flight] + self.origin
        delay = time - a.target[flight]
        table = a.early_cost[flight] * np.maximum(-delay, 0)
        for step, rates in zip(a.delay_steps, a.late_costs.T, strict=True):
            table += rates[flight] * np.maximum(delay - step, 0)
        shape = len(a.separation), 2, latest.max() + int(a.reach) + 3
        nothing = np.zeros(shape[2], np.int64)
        grid = Grid(
            earliest,
            due,
            latest,
            table,
            starts,
            a.kind,
            a.separation.astype(np.int64),
            a.after,
            nothing,
            nothing,
            False,
        )
        closed = [a.closures[a.closures[:, 0] == runway] for runway in range(self._runways)]
        keys = [(a.allowed[:, runway].tobytes(), own[:, 1:].tobytes()) for runway, own in enumerate(closed)]
        self._groups = [
            (keys.count(key), _with_spans(grid, a, closed[runway], self.origin), a.allowed[:, runway])
            for runway, key in enumerate(keys)
            if runway == keys.index(key)
        ]
        """For each group of runways that are alike: how many, their grid, and the flights that may use them."""
        self.grid = self._groups[0][1] if len(self._groups) == 1 else _with_spans(grid, a, a.closures[:0], self.origin)
        self._ahead, self._first = np.empty(shape), np.empty(shape, np.int32)
        self.prices = self._trial = prices
        self.bound, self._pace, self._direction, self._stalled = -np.inf, pace, np.zeros(len(prices)), 0

    def improve(self, known: float, rounds: int, stop: np.ndarray) -> None:
        """`known` is the cost of a schedule, which sets the step size (Polyak's rule)."""
        for _ in range(rounds):
            if stop[0] or self._pace < 1e-3 or self.bound >= known:
                return
            bound, visits = self._trial.sum(), np.zeros(len(self._trial))
            for count, grid, allowed in self._groups:
                path, own = relaxed_paths(grid, np.where(allowed, self._trial, -1.0), self._ahead, self._first)
                bound, visits = bound + count * path, visits + count * own
            if bound > self.bound:
                self.bound, self.prices, self._stalled = bound, self._trial, 0
                self._pace = min(self._pace * 1.05, 2)
            elif (stalled := self._stalled + 1) > 6:
                self._pace, self._stalled = self._pace * 0.7, 0
            else:
                self._stalled = stalled
            self._direction = 0.75 * self._direction + 0.25 * (1 - visits)  # averaging damps the zigzag
            size = max(float(self._direction @ self._direction), 0.1)
            self._trial = np.maximum(self._trial + 0.2 * self._pace * (known - self.bound) / size * self._direction, 0)

    def guide(self) -> Guide:
        relaxed_paths(self.grid, self.prices, self._ahead, self._first)
        best, gaps = self._ahead[:, 0], self.grid.separation
        times = np.arange(self.grid.latest.max() + 1)
        rows = [
            np.min(
                [best[other, times + np.maximum(gap, self.grid.following[times])] for other, gap in enumerate(row)],
                axis=0,
            )
            for row in gaps
        ]
        rows.append(best[:, times].min(axis=0))
        return Guide(self.prices, np.array(rows), float(self.origin))

    def search(self, cutoff: float, width: int, stop: np.ndarray) -> tuple[np.ndarray, float]:
        """On one runway: times that cost less than `cutoff`, or none, and a lower bound."""
        found, bound = search_sets(self.grid, self.prices, self.guide().to_come, cutoff, width, stop)
        return found + self.origin, max(bound, self.bound)
