"""Fitting parameters to measurements, by SciPy's trust-region least squares from several starts."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from trimtab.design.problem.source import Source
from trimtab.design.search.evaluation import Evaluator, Outcome, SpentError
from trimtab.search.sampling import latin_hypercube

_HORIZONS = (1 / 30, 1 / 10, 1 / 3, 1)
"""Shares of the record that are fitted in turn. Over a few cycles, a wrong frequency is not yet a local minimum."""
_FEWEST_STARTS, _MOST_STARTS = 3, 16
_SAME = 0.1
"""In twice the log likelihood, the difference within which two fits are one."""


@dataclass(frozen=True)
class Readings:
    """Every measured number, with its place among a simulation's samples."""

    values: np.ndarray
    times: np.ndarray
    signals: np.ndarray
    runs: np.ndarray
    places: np.ndarray

    @staticmethod
    def of(source: Source, sample_times: np.ndarray) -> "Readings":
        names, parts = source.problem.measured_signals, []
        for run, (setting, (times, *columns)) in enumerate(
            zip(source.problem.measured, source.measurements, strict=True)
        ):
            for name, column in zip(setting.columns, columns, strict=True):
                read, signal = np.isfinite(column), names.index(name)
                places = (run * len(sample_times) + np.searchsorted(sample_times, times[read])) * len(names) + signal
                parts.append([column[read], times[read], np.full(read.sum(), signal), np.full(read.sum(), run), places])
        return Readings(*map(np.concatenate, zip(*parts, strict=True)))

    def residuals(self, samples: np.ndarray) -> np.ndarray:
        return samples[self.places] - self.values

    def noise(self, residuals: np.ndarray) -> np.ndarray:
        """For each reading, the root mean square of its signal's residuals, and at least the solver's own error."""
        squares = np.maximum(*(np.bincount(self.signals, each**2) for each in (residuals, 1e-7 * self.values)))
        return np.sqrt(squares / np.bincount(self.signals) + 1e-200)[self.signals]

    def deviance(self, outcome: Outcome) -> float:
        """Minus twice the log likelihood, but for a constant, where each signal has a noise level of its own."""
        return np.inf if outcome.failure else float(2 * np.log(self.noise(self.residuals(outcome.costs))).sum())

    def correlation(self, residuals: np.ndarray) -> float:
        """Between neighbouring residuals, or 0 if chance would explain it at the 1% level."""
        scaled, same = residuals / self.noise(residuals), (np.diff(self.signals) == 0) & (np.diff(self.runs) == 0)
        found = float((scaled[1:] * scaled[:-1])[same].sum() / len(scaled))
        exact = (
            np.abs(residuals)
            <= 1e-4 * np.sqrt(np.bincount(self.signals, self.values**2) / np.bincount(self.signals))[self.signals]
        ).all()
        return found if found > 2.33 / np.sqrt(len(scaled)) and not exact else 0.0


def best_fit(evaluator: Evaluator, readings: Readings, rng: np.random.Generator) -> Outcome:
    """Starts are added until two have ended at the best fit, and it leaves only noise."""
    problem, ends = evaluator.problem, list[Outcome]()
    start = problem.position_of(problem.start)
    with suppress(SpentError):
        ends += evaluator.each(lambda horizons: _descend(evaluator, readings, start, horizons), [_HORIZONS])
        samples = evaluator.evaluate(latin_hypercube(rng, 12 + 6 * len(start), len(start)))
        for done, sample in enumerate(sorted(samples, key=readings.deviance)[:_MOST_STARTS], 2):
            position, horizons = problem.position_of(sample.design), _HORIZONS[-1:] if done % 2 == 0 else _HORIZONS
            ends += evaluator.each(lambda given: _descend(evaluator, readings, *given), [(position, horizons)])
            best = min(ends, key=readings.deviance)
            reached = sum(readings.deviance(end) < readings.deviance(best) + _SAME for end in ends)
            if done >= _FEWEST_STARTS and reached >= 2 and _leaves_noise(readings, best):
                break
    return min(evaluator.outcomes, key=lambda outcome: (readings.deviance(outcome), outcome.design.tolist()))


def _leaves_noise(readings: Readings, outcome: Outcome) -> bool:
    residuals = readings.residuals(outcome.costs)
    small = readings.noise(residuals) < 0.3 * readings.noise(readings.values)
    return bool(small.all() or len(residuals) > 100) and not readings.correlation(residuals)


def _descend(evaluator: Evaluator, readings: Readings, start: np.ndarray, horizons: tuple[float, ...]) -> Outcome:
    from scipy.optimize import least_squares

    problem, free = evaluator.problem, np.equal(evaluator.problem.options, 0)

    def position(point: tuple[float, ...]) -> np.ndarray:
        whole = start.copy()
        whole[free] = point
        return whole

    @lru_cache(4)
    def outcome(point: tuple[float, ...]) -> Outcome:
        return evaluator.at(problem.design_at(position(point)))

    def residuals(point: np.ndarray, weights: np.ndarray) -> np.ndarray:
        found = outcome(tuple(point))
        return (
            np.full(len(weights), 1e30)
            if found.failure
            else (weights * readings.residuals(found.costs)).clip(-1e30, 1e30)
        )

    def slopes(point: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return (evaluator.slopes(position(tuple(point)), outcome(tuple(point)), free)[:, readings.places] * weights).T

    point, noise = start[free].clip(1e-6, 1 - 1e-6), readings.noise(readings.values)
    several = readings.signals.any()
    for horizon in (*horizons, *[1] * (3 * several)):
        early = readings.times <= np.quantile(readings.times, horizon)
        if outcome(tuple(point)).failure or (horizon < 1 and early.sum() < 2 * len(point)):
            continue
        precision = 1e-8 if horizon == 1 else 1e-3
        options = {"ftol": precision, "xtol": precision, "gtol": None, "max_nfev": 100 if horizon == 1 else 15}
        with np.errstate(all="ignore"):
            point = least_squares(residuals, point, slopes, (0, 1), args=(early / noise,), **options).x
        if horizon == 1:
            noise = readings.noise(readings.residuals(outcome(tuple(point)).costs))
    return outcome(tuple(point))
