"""Choosing an equation's terms and time scales by their evidence."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from trimtab.plant.models.dynamics import products
from trimtab.plant.models.equation import NUISANCE_PRIOR, Equation, Regressors, autoregression_of, whitened
from trimtab.plant.models.regression import Moments, Posterior, backward_elimination, learn_prior

FALSE_INCLUSIONS = 0.05
"""The prior odds that any one of a family of optional terms is real."""
_MOST_NEW_TERMS = 24
_SCREENED = 2.5
"""A product of two inputs is tried if its score is this many standard errors."""
_UNKNOWN_SLOPE = 0.5
"""The prior standard deviation of a setpoint's effect where none was found, in the signal's standard deviations."""
_UNKNOWN_SHARE = 0.15
"""The prior standard deviation of later effects that were not found, as a share of a setpoint's known effect."""
_UNKNOWN_CURVATURE = 0.05
"""Likewise for its square."""

_NOTABLE = 0.05

Pair = tuple[int, int]
Priors = dict[tuple[Pair, int], float]
"""The prior variance of each feature, by its term and its filter."""


@dataclass(frozen=True)
class Fit:
    """An equation, and what it leaves unexplained in the rows that it was fitted on."""

    equation: Equation
    signal: np.ndarray
    disturbance: np.ndarray
    innovations: np.ndarray
    """0 in the rows that are not scored."""
    store_lag: int | None = None
    """For a store, the one slow filter that it may use."""

    @staticmethod
    def blank(signal: np.ndarray, store_lag: int | None) -> "Fit":
        """With no terms, the autoregression takes every slow movement for drift, which is the cautious start."""
        empty, start = np.zeros((2, 0), int), Posterior(np.zeros(0), np.zeros(0), np.zeros((0, 0)), 1.0)
        return Fit(
            Equation(empty, np.zeros(0), empty, np.zeros(0), start), signal, signal - signal.mean(), signal, store_lag
        )

    @property
    def priors(self) -> Priors:
        equation = self.equation
        pairs, variances = equation.pairs[:, equation.features[0]].T.tolist(), equation.posterior.prior.tolist()
        return {((a, b), f): v for (a, b), f, v in zip(pairs, equation.features[1].tolist(), variances, strict=False)}


def improve(fit: Fit, known: Regressors) -> Fit:
    """Tries further terms and time scales beside the present ones, and keeps those that have evidence."""
    present, basis, may_use = fit.priors, known.basis, np.ptp(known.inputs, axis=0) > 0
    linear = [(place, known.one) for place in np.flatnonzero(may_use[: known.logged]).tolist()]
    quick, stored = basis.fast_count if fit.store_lag else basis.first_slow, {}
    if fit.store_lag:
        stored = {
            (pair, fit.store_lag): (0.1 * basis.time_constants[fit.store_lag - basis.fast_count]) ** 2
            for pair in linear
        }
    if not len(fit.equation.autoregression):  # the first round
        return _solved(fit, known, dict.fromkeys(product(linear, range(quick)), 0.05) | stored, select=True)
    used = dict.fromkeys(pair for pair, _ in present)
    new = _screen(fit, known, may_use, set(used))
    tried = {(pair, place): 0.002 for pair in new for place in range(quick)}
    tried |= {(pair, place): 0.002 for pair in linear if pair not in used for place in range(0, quick, 3)}
    slow = [pair for pair in dict.fromkeys([*linear, *used]) if pair[1] in (known.one, pair[0])]
    # A slower lag varies less, so it needs a larger weight to matter as much.
    ages = basis.time_constants[basis.first_slow - basis.fast_count :] / basis.edges[-1]
    for pair in [] if fit.store_lag else slow:  # only a linear term may integrate
        lags = ages if pair[1] == known.one else ages[:-1]
        tried |= {(pair, basis.first_slow + place): 0.02 * age for place, age in enumerate(lags)}
    return _solved(fit, known, tried | stored | present, select=True)


def finish(fit: Fit, known: Regressors, active: np.ndarray) -> Fit:
    """Gives a prior to the setpoints' effects that were not found, so that their uncertainty is counted.

    A setpoint with no effect so far gets one only if it is `active`, as its moves will then be advised for some other
    effect. The rest are not optimised, so an effect that chance gives them is not chased.
    """
    if fit.store_lag:
        return _solved(fit, known, fit.priors)
    priors, basis, equation = fit.priors, known.basis, fit.equation
    weights = dict(
        zip(map(tuple, equation.pairs.T.tolist()), equation.by_filter(equation.weights, basis).T, strict=True)
    )
    lags, slow = range(min(3, basis.fast_count - 1), basis.first_slow), range(basis.first_slow, len(basis) - 1)

    def allow(pair: Pair, filters: range, deviation: float) -> None:
        for each in filters:
            priors[pair, each] = max(priors.get((pair, each), 1e-12), deviation**2 / len(filters))

    for place in np.flatnonzero(active | equation.setpoints_in(known.setpoints)).tolist():
        if (linear := (place, known.one)) in weights or not active[place]:
            slope = abs(weights[linear][: basis.first_slow].sum()) if linear in weights else _UNKNOWN_CURVATURE
            allow(linear, lags, _UNKNOWN_SHARE * slope)
            allow(linear, slow, _UNKNOWN_SHARE * slope)
        else:
            allow(linear, lags, slope := _UNKNOWN_SLOPE)
        if not known.switches[place]:
            allow((place, place), lags, _UNKNOWN_CURVATURE * slope)
    # A time constant between two of the basis needs both, so a response that is found goes on into the next lag.
    for pair, own in weights.items():
        for each in slow:
            if abs(own[each - 1]) > _NOTABLE:
                allow(pair, range(each, each + 1), abs(own[each - 1]) / 2)
    return _solved(fit, known, priors)


def _solved(fit: Fit, known: Regressors, priors: Priors, select: bool = False) -> Fit:
    terms = {pair: place for place, pair in enumerate(dict.fromkeys(pair for pair, _ in priors))}
    pairs = np.array(list(terms), int).reshape(-1, 2).T
    features = np.array([(terms[pair], place) for pair, place in priors], int).reshape(-1, 2).T
    means = products(known.inputs, pairs).mean(axis=0, dtype=float).astype(np.float32)
    autoregression, noise = autoregression_of(disturbance := _drift(fit, known), known.scored)
    equation = replace(fit.equation, pairs=pairs, term_means=means, features=features, autoregression=autoregression)
    regression = equation.regression(known, fit.signal)
    moments, prior = regression.moments(), np.r_[list(priors.values()), np.full(len(known.nuisance), NUISANCE_PRIOR)]
    first = Posterior.of(moments, prior, Posterior.of(moments, prior, equation.posterior.noise).noise)
    of_setpoints = np.flatnonzero(pairs[0, features[0]] < known.setpoints)
    effect = regression.design_effect(regression.errors(first.mean), of_setpoints)
    before = (whitened(disturbance[None], autoregression)[0, known.scored] ** 2).mean()
    moments = replace(moments, design_effect=max(effect, noise / (before + 1e-12)))
    posterior, columns = Posterior.of(moments, prior, first.noise), np.arange(len(prior))
    equation = replace(equation, posterior=posterior, design_effect=moments.design_effect)
    if select:
        equation, columns = _pruned(equation, moments, known)
    weights, disturbance = np.zeros(len(prior)), fit.signal - equation.response(known)
    weights[columns] = equation.posterior.mean
    return Fit(equation, fit.signal, disturbance - disturbance.mean(), regression.errors(weights), fit.store_lag)


def _drift(fit: Fit, known: Regressors) -> np.ndarray:
    """What the next fit must take for drift. Instruments are weak over long times, so a setpoint's slow effect that
    needs one must prove itself anew against drift, or it could go on explaining the drift that operators follow.
    """
    equation = fit.equation
    slow = equation.features[1] >= known.basis.first_slow
    if fit.store_lag or not np.isin(equation.pairs[:, equation.features[0, slow]], known.instrumented).any():
        return fit.disturbance
    drift = fit.disturbance + equation.response(known, equation.weights * slow)
    return drift - drift.mean()


def _pruned(equation: Equation, moments: Moments, known: Regressors) -> tuple[Equation, np.ndarray]:
    """The equation without the groups of features that lack evidence, and which of the design's columns remain."""
    columns, logged = np.arange(len(equation.posterior.mean)), known.logged
    # Optional terms are many, so each needs more evidence than a linear term's fast response does.
    product_odds, slow_odds = np.log(np.array([logged * (logged + 1) / 2, 2 * logged]) / FALSE_INCLUSIONS)
    slow_odds *= 2  # how much a disturbance drifts over long times is itself known only roughly
    for strictness, steps in ((0, 3), (0.3, 5), (1, 5)):
        if not equation.size:
            break
        (term, place), subset = equation.features, moments.taking(columns)
        slow = place >= known.basis.first_slow
        groups = 3 * term + slow + (place == len(known.basis) - 1)  # fast, slow or integrating
        groupings = [
            groups,
            np.where(slow, len(known.basis) + np.arange(len(term)), place),
            groups,
            np.arange(len(term)),
        ]
        start = Posterior.of(subset, equation.posterior.prior, equation.posterior.noise)
        posterior = learn_prior(subset, start, groupings, steps)
        needed = np.where(equation.pairs[1, term] == known.one, max(1, np.log(logged)), product_odds)
        needed = strictness * np.where(slow, slow_odds, needed) - 0.5 * (1 - strictness)
        kept = backward_elimination(posterior, groups, needed)
        columns = columns[np.r_[np.flatnonzero(kept), len(term) : len(columns)]]
        equation = replace(equation, posterior=posterior).keeping(np.flatnonzero(kept))
    posterior = Posterior.of(moments.taking(columns), equation.posterior.prior, equation.posterior.noise)
    return replace(equation, posterior=posterior), columns


def _screen(fit: Fit, known: Regressors, may_use: np.ndarray, used: set[Pair], blocks: int = 64) -> list[Pair]:
    """The products of two inputs that go most with the innovations, by a score test. Factors go only with setpoints.

    Filtering the innovations backwards in time gives every product's score from one matrix product.
    """
    size = len(known.inputs) // blocks
    backwards = whitened(fit.innovations[None, ::-1], fit.equation.autoregression)
    fast = np.arange(known.basis.fast_count)[[0, min(3, known.basis.fast_count - 1), -min(3, known.basis.fast_count)]]
    filtered = np.empty((len(fast), len(known.inputs)), np.float32)
    known.basis.apply(backwards, np.array([0 * fast, fast]), filtered)
    inputs = known.instruments[: size * blocks].reshape(blocks, size, -1)
    means, scores = known.instruments.T @ known.instruments / len(known.inputs), np.zeros((known.one, known.one))
    for weights in filtered[:, ::-1][:, : size * blocks].reshape(len(fast), blocks, size, 1):
        sums = (inputs * weights).swapaxes(1, 2) @ inputs - weights.sum(axis=1, keepdims=True) * means
        scores = np.maximum(scores, np.abs(sums.sum(axis=0)) / np.sqrt((sums**2).sum(axis=0) + 1e-20))
    first, second = np.triu_indices(known.one)
    allowed = may_use[first] & may_use[second] & ((second < known.logged) | (first < known.setpoints))
    allowed &= ~(known.switches[first] & known.switches[second])
    ranked = sorted(
        zip(-scores[first, second][allowed], first[allowed].tolist(), second[allowed].tolist(), strict=True)
    )
    found = [(a, b) for score, a, b in ranked if -score > _SCREENED and (a, b) not in used][:_MOST_NEW_TERMS]
    # One square can hide another, so those of the setpoints that have any effect are always tried.
    squares = [(a, a) for a, _ in sorted(used) if a < known.setpoints and not known.switches[a]]
    return [pair for pair in dict.fromkeys([*found, *squares]) if pair not in used]
