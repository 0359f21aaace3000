"""From a dataset to its model: choose the signals, and fit an equation for each."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from trimtab.plant.models.confounding import Habits
from trimtab.plant.models.dataset import Dataset
from trimtab.plant.models.dynamics import Dynamics, factors_of
from trimtab.plant.models.equation import Basis, Equation, Regressors, autoregression_of
from trimtab.plant.models.filters import harmonics, pad_start
from trimtab.plant.models.indicators import choose_indicators
from trimtab.plant.models.outputs import Outputs
from trimtab.plant.models.selection import Fit, finish, improve
from trimtab.plant.models.signals import Inputs, Signals
from trimtab.plant.models.stores import store_lag
from trimtab.search.budget import Budget

_WINDOWS = (32, 16, 8, 4)
_HARMONICS = 6
_LEAST_VARIATION = 0.1
"""A column that varies by less of its mean is the same after a logarithm."""
_NEAR_TIE = 0.1
"""In log likelihood for each row."""
_MOST_THREADS, _CELLS_AT_ONCE = 4, 4_000_000
"""Each thread holds a design matrix, which for the largest logs takes most of a gigabyte. Those get two threads."""


@dataclass(frozen=True)
class Identified:
    """A model, and the equations that it was assembled from."""

    dynamics: Dynamics
    basis: Basis
    fits: list[Fit]
    habits: Habits
    known: Regressors
    """Of the rows that it was fitted on."""
    harmonics: int
    """How many harmonics of the time of day are among its regressors."""
    active: np.ndarray
    """Which setpoints have any known effect on the objective or on a limit."""

    def regressors(self, data: Dataset) -> Regressors:
        """For any rows of the same log."""
        known = _with_instruments(
            _regressors(data, self.dynamics.inputs, self.basis, self.harmonics), data, self.habits
        )
        return _with_factors(known, self.dynamics.inputs_of(data.values)[:, known.logged :])


def identify(data: Dataset, outputs: Outputs, whole: Budget) -> Identified:
    """Later rounds only refine the first, and are left out where time is short. Raises TimeoutError if it runs out."""
    budget = whole.share(0.5)
    window = next((rows for rows in _WINDOWS if data.with_history(rows).mean() > 0.6), _WINDOWS[-1])
    inputs, basis = Inputs.of(data), Basis.of(window, len(data))
    days = len(data) * data.spec.period.total_seconds() / 86_400
    daily = min(_HARMONICS, len(np.unique(data.time_of_day[:1000])) // 4) if days > 3 else 0
    known, primary = _regressors(data, inputs, basis, daily), len(outputs.measured)
    habits, signals = Habits.of(data, known.inputs), _signals(data, outputs, known, budget)
    lags = [store_lag(values, known) for values in signals(data.values).T]
    known = _with_instruments(known, data, habits)
    # A plain objective is never transformed, since it is its mean that counts.
    plain_objective = data.spec.objective not in data.spec.limits and len(outputs.sources[0]) == 1
    limited = {
        s for output in range(plain_objective, len(data.spec.outputs)) for s in outputs.signals_of(output, signals)
    }
    fits: list[Fit]

    def start(place: int) -> tuple[list[float], Fit]:
        whole.check()
        return _start(
            data, signals, place, known, budget, lags[place], may_transform=place in limited or place >= primary
        )

    def complete(place: int) -> Fit:
        whole.check()
        return finish(refined[place], known, active)

    with ThreadPoolExecutor(int(np.clip(_CELLS_AT_ONCE // known.inputs.size, 2, _MOST_THREADS))) as threads:
        transforms, fits = map(list, zip(*threads.map(start, range(len(signals))), strict=True))
        signals = replace(signals, transforms=np.array(transforms, np.float32).T)
        factors = tuple(place for place in range(primary, len(fits)) if not _has_slow_response(fits[place], known))
        if factors:
            partial = assemble(data, inputs, signals, (), basis, [fit.equation for fit in fits])
            known = _with_factors(known, factors_of(partial.residuals(data.values, len(data))[:, factors]))
            fits = [_renumbered(fit, known.logged, known.one) for fit in fits]
        refined = list(threads.map(lambda fit: _refined(fit, known, 2, budget), fits[:primary]))
        found = np.array([fit.equation.setpoints_in(known.setpoints) for fit in refined]).reshape(-1, known.setpoints)
        computed = np.isin(range(known.setpoints), [column for columns in outputs.sources for column in columns])
        active = (found.any(axis=0) | computed) & (np.ptp(known.inputs[:, : known.setpoints], axis=0) > 0)
        fits[:primary] = threads.map(complete, range(primary))
    if not any(np.isin(fit.equation.pairs, range(known.logged, known.one)).any() for fit in fits):
        factors, fits = (), [_renumbered(fit, known.one, known.logged) for fit in fits]
        known = replace(known, inputs=known.inputs[:, : known.logged], instruments=known.instruments[:, : known.logged])
    dynamics = assemble(data, inputs, signals, factors, basis, [fit.equation for fit in fits])
    return Identified(dynamics, basis, fits, habits, known, daily, active)


def _refined(fit: Fit, known: Regressors, rounds: int, budget: Budget) -> Fit:
    for _ in range(rounds):
        budget.report("Fitting the plant's responses")
        if not budget.spent:
            fit = improve(fit, known)
    return fit


def _regressors(data: Dataset, layout: Inputs, basis: Basis, daily: int) -> Regressors:
    # The slow lags' states before the first row are unknown, and die away like this.
    starts = np.exp(-np.arange(len(data))[:, None] / basis.time_constants[2::2])
    inputs, nuisance = layout(data.values), np.c_[np.ones(len(data)), harmonics(data.time_of_day, daily), starts].T
    scored = data.with_history(basis.edges[-1])
    return Regressors(inputs, len(data.spec.actions), len(layout), basis, nuisance, scored, inputs)


def _with_instruments(known: Regressors, data: Dataset, habits: Habits) -> Regressors:
    """A setpoint that may follow an unlogged cause is replaced by its instrument outright. Its sudden moves are a weak
    instrument for its slower effects, and two-stage least squares would then lean towards the plain correlation.
    """
    instruments, replaced = habits.instruments(data, known.inputs, known.basis), np.zeros(known.logged, bool)
    replaced[: known.setpoints] = habits.sudden_only
    return replace(known, inputs=np.where(replaced, instruments, known.inputs), instruments=instruments)


def _signals(data: Dataset, outputs: Outputs, known: Regressors, budget: Budget) -> Signals:
    """The columns that the outputs need, and then the indicators."""
    spec, width, measured = data.spec, data.values.shape[1], outputs.measured
    taken = {*measured, *spec.output_places}
    states = [c for c in range(spec.input_count, width) if c not in taken and np.ptp(data.values[:, c])]
    states = [] if budget.spent else states
    chosen = choose_indicators(known, data.values[:, measured].T, data.values[:, states].T)
    columns = [states[int(own.argmax())] if np.count_nonzero(own) == 1 else -1 for own in chosen.T]
    signals = Signals.plain([*measured, *columns], width)
    signals.loadings[:, len(measured) :] = 0
    signals.loadings[states, len(measured) :] = chosen
    return signals


def _start(
    data: Dataset, signals: Signals, place: int, known: Regressors, budget: Budget, lag: int | None, may_transform: bool
) -> tuple[list[float], Fit]:
    """A signal's transform and first equation. The transform with the higher likelihood wins (Box and Cox 1964).

    `lag` is its `store_lag`.
    """
    values, column = data.values @ signals.loadings[:, place], signals.columns[place]

    def fitted(signal: np.ndarray) -> tuple[Fit, float]:
        fit = _refined(improve(Fit.blank(signal, lag), known), known, 2, budget)
        return fit, -np.log(autoregression_of(fit.disturbance, known.scored)[1]) / 2

    plain, plain_likelihood = fitted(values)
    centre, spread = (data.profile.centre[column], data.profile.spread[column]) if column >= 0 else (0, 1)
    median, lowest = centre + spread * np.quantile(values, [0.5, 0.01])
    positive = np.ptp(values) and spread > _LEAST_VARIATION * median > 0 and lowest > -0.1 * median
    if lag or not (may_transform and positive) or budget.spent:
        return [0, 0, 0, 1], plain
    # Below `scale`, the transform is a straight line. A column that reaches zero needs that to start higher.
    scale = max(median / 8, median / 2 - 2 * lowest)
    inner = (centre + spread * values) / scale
    mean, deviation = float(np.arcsinh(inner).mean()), float(np.arcsinh(inner).std())
    signal = (np.arcsinh(inner) - mean) / deviation
    transformed, likelihood = fitted(signal)
    likelihood += np.log(spread / scale / deviation / np.sqrt(1 + inner**2))[known.scored].mean()
    # A sensor's own noise adds where a plant's effects multiply, so a near tie goes to the more symmetric signal.
    symmetric = abs((signal**3).mean()) + 0.5 < ((values - values.mean()) ** 3).mean() / values.std() ** 3
    if likelihood + _NEAR_TIE * symmetric > plain_likelihood:
        return [spread / scale, centre / scale, mean, deviation], transformed
    return [0, 0, 0, 1], plain


def _has_slow_response(fit: Fit, known: Regressors) -> bool:
    """Whether the setpoints make much of the signal's residual, so that it is no measure of an outside cause."""
    equation = fit.equation
    slow = (equation.features[1] >= known.basis.fast_count) & (
        equation.pairs[0, equation.features[0]] < known.setpoints
    )
    return bool(equation.response(known, equation.weights * slow).std() > fit.disturbance.std())


def _with_factors(known: Regressors, factors: np.ndarray) -> Regressors:
    return replace(known, inputs=np.c_[known.inputs, factors], instruments=np.c_[known.instruments, factors])


def _renumbered(fit: Fit, old_one: int, one: int) -> Fit:
    pairs = np.where(fit.equation.pairs == old_one, one, fit.equation.pairs)
    return replace(fit, equation=replace(fit.equation, pairs=pairs))


def common_terms(equations: list[Equation]) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """The terms of any equation, their means, and where each equation's are among them."""
    pairs, first, places = np.unique(
        np.concatenate([equation.pairs for equation in equations], axis=1),
        axis=1,
        return_index=True,
        return_inverse=True,
    )
    means = np.concatenate([equation.term_means for equation in equations])[first].astype(np.float32)
    return pairs, means, np.split(places.ravel(), np.cumsum([equation.pairs.shape[1] for equation in equations])[:-1])


def weight_table(equations: list[Equation], weights: list[np.ndarray], basis: Basis) -> np.ndarray:
    """Each equation's weights, (..., features), to (..., filters, common terms, signals)."""
    pairs, _, places = common_terms(equations)
    table = np.zeros((*weights[0].shape[:-1], len(basis), pairs.shape[1], len(equations)), np.float32)
    for signal, (equation, own, terms) in enumerate(zip(equations, weights, places, strict=True)):
        table[..., signal][..., terms] = equation.by_filter(own, basis)
    return table


def with_weights(dynamics: Dynamics, table: np.ndarray, basis: Basis) -> Dynamics:
    fast = np.einsum("bf,fts->bts", basis.block_weights(), table[: basis.fast_count]).astype(np.float32)
    return replace(dynamics, fast=fast, slow=table[basis.fast_count :])


def assemble(
    data: Dataset, inputs: Inputs, signals: Signals, factors: tuple[int, ...], basis: Basis, equations: list[Equation]
) -> Dynamics:
    pairs, means, _ = common_terms(equations)
    blank = replace(
        Dynamics.without_effects(inputs, signals, basis.edges), factors=factors, pairs=pairs, term_means=means
    )
    table = weight_table(equations, [equation.weights for equation in equations], basis)
    dynamics = with_weights(replace(blank, time_constants=basis.time_constants), table, basis)
    # A factor's scale is needed to find the other signals' residuals, so it is set first.
    for _ in range(1 + bool(factors)):
        known = pad_start(dynamics.inputs_of(data.values), len(data) + dynamics.window - 1)
        residuals = (signals(data.values) - dynamics.linear_response(known))[data.with_history(dynamics.window)]
        offset, deviation = dynamics.offset + residuals.mean(axis=0), np.maximum(residuals.std(axis=0), 0.02)
        dynamics = replace(dynamics, offset=offset, deviation=deviation)
    return dynamics
