"""The effect of advice on an objective, from periods with it on and off.

The disturbances' effects and the carry-over are fitted row by row. The effect itself comes from one mean for each
period, since rows within a period are not independent (Hayes and Moulton 2017, on cluster-level analysis).
"""

from dataclasses import dataclass

import numpy as np

from trimtab.plant.models.equation import autoregression_of, past_means, whitened
from trimtab.plant.models.filters import first_order_lag
from trimtab.plant.models.regression import least_squares

FEWEST_PERIODS = 4
_FEWEST_DAYS = 7
"""In a shorter trial, a daily pattern cannot be told from drift, and fitting one would narrow the interval falsely."""
_LAGS = (0, 1, 2, 4, 8, 16, 32)
_TIME_CONSTANTS = 2.0 ** np.arange(-1, 9, 0.5)
_DRIFTS = (0, *10.0 ** np.arange(-3, 3.5, 0.5))
"""Variances of the drift from one period to the next, as shares of that of a period's own noise."""
_SURELY_BETTER = 6.63
"""Chi-squared at 1%. A longer time constant could otherwise be chosen because it follows the drift."""
_LEAST_WASHOUT, _MOST_WASHOUT = 0.15, 0.6
"""The share of each period, from its start, that is left out."""


@dataclass(frozen=True)
class Measurement:
    """Of the objective with advice, less that without."""

    effect: float
    half_width: float
    """Of a 95% interval."""
    washout_rows: int
    settled: bool
    """Whether the periods were long enough for the plant to settle."""
    confounding: float
    """The share of the variance of advice being on that the disturbances and the time of day explain."""
    middles: np.ndarray
    """Each period's middle row."""
    means: np.ndarray
    """Each period's mean, adjusted for the disturbances."""


def period_of(on: np.ndarray) -> np.ndarray:
    return np.cumsum(np.diff(on.astype(int), prepend=int(on[0])) != 0)


def measure(
    objective: np.ndarray, on: np.ndarray, disturbances: np.ndarray, daily: np.ndarray, days: float
) -> Measurement:
    """`disturbances` and `daily` are (rows, columns). There must be at least `FEWEST_PERIODS` periods."""
    period, every = period_of(on), np.ones(len(on), bool)
    lengths = np.bincount(period)
    covariates = _covariates(disturbances, daily if days >= _FEWEST_DAYS else daily[:, :0])
    time_constant, explained = _carry_over(objective, on, covariates, float(np.median(lengths)))
    age = np.arange(len(on)) - (np.cumsum(lengths) - lengths)[period]
    usual = np.median(lengths)
    washout = int(np.clip(3 * time_constant, _LEAST_WASHOUT * usual, _MOST_WASHOUT * usual))
    kept = age >= np.minimum(washout, (_MOST_WASHOUT * lengths).astype(int))[period]
    counts = np.bincount(period[kept])

    def means(values: np.ndarray) -> np.ndarray:
        return np.bincount(period[kept], values[kept]) / counts

    # The share of the effect that has arrived stands in for the flag, so that what carry-over remains is allowed for.
    design = [means(_lagged(on, time_constant))]
    if len(counts) >= 12 and np.ptp(means(explained)) > 0:  # the disturbances' effects were estimated, and may be off
        design.append(means(explained))
    adjusted = means(objective - explained)
    effect, half_width = _with_drift(adjusted, np.transpose(design), counts / counts.mean())
    known = np.r_[covariates, daily.T, every[None]]
    left = on - (least_squares(known, on[None].astype(float), every) @ known)[0]
    return Measurement(
        effect,
        half_width,
        washout,
        bool(3 * time_constant <= usual),
        float(1 - left.var() / on.var()),
        means(np.arange(len(on))),
        adjusted,
    )


def _covariates(disturbances: np.ndarray, daily: np.ndarray) -> np.ndarray:
    """(columns, rows): each disturbance and its past, its curvature, and the time of day."""
    scaled = ((disturbances - disturbances.mean(axis=0)) / (disturbances.std(axis=0) + 1e-12)).T
    first = scaled[:1]
    terms = np.r_[scaled, scaled**2 - 1, first**3, first * scaled[1:4]] if len(scaled) else scaled
    lagged = past_means(terms[: 2 * len(scaled)], _LAGS if len(scaled) <= 8 else _LAGS[::3]) if len(scaled) else scaled
    columns = np.r_[terms, lagged, daily.T]
    return columns - columns.mean(axis=1, keepdims=True)


def _lagged(on: np.ndarray, time_constant: float) -> np.ndarray:
    return first_order_lag(on.astype(float)[:, None], time_constant, float(on[0]))[:, 0]


def _carry_over(
    objective: np.ndarray, on: np.ndarray, covariates: np.ndarray, length: float
) -> tuple[float, np.ndarray]:
    """The time constant, in rows, with which the effect comes and goes, and what the covariates explain.

    By generalised least squares. Of the time constants that fit about equally well, the shortest is taken.
    """
    tried, scored = _TIME_CONSTANTS[max(length / 2, 1) >= _TIME_CONSTANTS], np.arange(len(on)) >= min(32, len(on) // 10)
    centred = (objective - objective.mean()) / (objective.std() or 1)
    columns = np.r_[centred[None], [_lagged(on, each) - on.mean() for each in tried], covariates, np.ones((1, len(on)))]
    filtered, count = columns, len(tried)
    for _ in range(2):
        known = filtered[1 + count :]
        weights = least_squares(known, filtered[: 1 + count], scored)
        outcome, *shapes = (filtered[: 1 + count] - weights @ known)[:, scored]
        sizes = np.array([outcome @ shape / (shape @ shape + 1e-12) for shape in shapes])
        errors = np.array([((outcome - size * shape) ** 2).sum() for size, shape in zip(sizes, shapes, strict=True)])
        best = int(np.argmax(errors <= errors.min() * (1 + _SURELY_BETTER / len(outcome))))
        explained = (weights[0] - sizes[best] * weights[1 + best]) @ columns[1 + count :]
        left = centred - explained - sizes[best] * columns[1 + best]
        filtered = whitened(columns, autoregression_of(left - left.mean(), scored)[0])
    return float(tried[best]), (explained - explained.mean()) * objective.std()


def _with_drift(means: np.ndarray, design: np.ndarray, sizes: np.ndarray) -> tuple[float, float]:
    """The first column's weight and its half-width, where each mean has noise of its own on top of a random walk.

    The two variances are in the ratio with the highest restricted likelihood.
    """
    from scipy.linalg import cho_solve_banded, cholesky_banded
    from scipy.special import stdtrit

    noise, changes, steps = sizes**-0.5, np.diff(means), np.diff(design, axis=0)
    freedom, fits = len(changes) - steps.shape[1], []
    for drift in _DRIFTS:
        factor = cholesky_banded(np.array([np.r_[0, -noise[1:-1]], noise[1:] + noise[:-1] + drift]))
        weighted = cho_solve_banded((factor, False), steps)
        covariance = np.linalg.pinv(steps.T @ weighted)
        left = changes - steps @ (weights := covariance @ weighted.T @ changes)
        variance = left @ cho_solve_banded((factor, False), left) / freedom + 1e-300
        deviance = freedom * np.log(variance) + 2 * np.log(factor[1]).sum() - np.linalg.slogdet(covariance)[1]
        fits.append((deviance, weights[0], variance * covariance[0, 0]))
    deviances, effects, variances = np.transpose(fits)
    shares = np.exp((deviances.min() - deviances) / 2)
    effect = np.average(effects, weights=shares)
    error = np.sqrt(np.average(variances + (effects - effect) ** 2, weights=shares))
    # The weights rest on an estimated variance ratio, which adds to the error (Kackar and Harville 1984).
    return float(effect), float(stdtrit(freedom, 0.975) * error * np.sqrt(1 + 4 / freedom))
