"""Testing a model's effects on held-out rows, and correcting them to what those rows show."""

from dataclasses import dataclass, replace

import numpy as np

from trimtab.learn.networks import MLP
from trimtab.plant.models.dataset import Dataset
from trimtab.plant.models.dynamics import Dynamics
from trimtab.plant.models.equation import Equation, Regressors, whitened
from trimtab.plant.models.filters import pad_start
from trimtab.plant.models.identification import Identified
from trimtab.plant.models.regression import Moments, Posterior, Regression
from trimtab.plant.models.signs import KnownSign, with_signs
from trimtab.plant.models.uncertainty import Uncertain
from trimtab.search.budget import Budget

CONFIRMED = 2.33
"""In standard errors: an effect that does not exist is confirmed in one log of 100."""
_SLOPE_PRIOR = 0.3
"""The standard deviation of the calibration slope about 1, unless the held-out rows contradict that."""
_FLAT = 10.0
_WIDENINGS = (1, 4, 16, 64, 256)
"""By which the fit's covariance may be multiplied, where the held-out rows disagree with it."""


@dataclass(frozen=True)
class Calibration:
    """The share of the predicted effect of the setpoints' moves that really followed, in the held-out rows alone."""

    slope: float
    error: float

    @property
    def tested(self) -> bool:
        """False where the model predicted next to no effect."""
        return self.error < _FLAT / 2

    @property
    def confirmed(self) -> bool:
        return self.slope > CONFIRMED * self.error


@dataclass(frozen=True)
class Validated:
    plant: Uncertain
    """The model, as the held-out rows correct it."""
    calibrations: list[Calibration]
    """For each signal that an output depends on."""
    sign_scores: list[float]
    """For each known sign, by how many standard errors the whole log agrees with it."""


def validate(
    model: Identified, data: Dataset, count: int, signs: list[KnownSign], rng: np.random.Generator, budget: Budget
) -> Validated:
    """`model` was fitted on the rows before `data.split`. Its first `count` signals are tested on the rest."""
    known, dynamics = model.regressors(data), model.dynamics
    known = replace(known, scored=known.scored & (np.arange(len(data)) >= data.split))
    signals, equations = dynamics.signals(data.values), [fit.equation for fit in model.fits]
    network, effect = network_response(dynamics, known.inputs, known.setpoints)
    calibrations, scales = [], np.ones(len(equations), np.float32)
    for place in range(count):
        budget.check()
        budget.report("Testing the model on held-out time")
        target = signals[:, place] - network[:, place] + effect[:, place]
        equations[place], scales[place], calibration = _recalibrated(equations[place], known, target, effect[:, place])
        calibrations.append(calibration)
    if ensemble := dynamics.ensemble:
        factor = np.r_[scales, np.ones_like(scales)]
        members = (
            MLP([*m.weights[:-1], m.weights[-1] * factor], [*m.biases[:-1], m.biases[-1] * factor])
            for m in ensemble.members
        )
        dynamics = replace(dynamics, ensemble=replace(ensemble, members=tuple(members)))
    scores = [sign.score(equations[sign.signal], known.inputs) for sign in signs]
    plant = Uncertain.of(dynamics, with_signs(equations, signs, known.inputs), model.basis, rng)
    return Validated(plant, calibrations, scores)


def network_response(dynamics: Dynamics, inputs: np.ndarray, setpoints: int) -> tuple[np.ndarray, np.ndarray]:
    """Each (rows, signals): the ensemble's mean, and the part of it that is due to the setpoints."""
    if not dynamics.ensemble:
        return (zeros := np.zeros((len(inputs), len(dynamics.signals)), np.float32)), zeros
    moved = pad_start(inputs, len(inputs) + dynamics.window - 1)
    whole, unmoved = (
        dynamics.ensemble.predict(each)[0].mean(axis=0)
        for each in (moved, moved * (np.arange(inputs.shape[1]) >= setpoints))
    )
    return whole, whole - unmoved


def _recalibrated(
    equation: Equation, known: Regressors, signal: np.ndarray, network: np.ndarray
) -> tuple[Equation, float, Calibration]:
    """The weights become the fitted ones, with the setpoints' times a slope, plus errors like those of the fit.

    Returns the new equation, the slope that was applied, and the slope that the held-out rows give by themselves.
    """
    linear, fitted = equation.regression(known, signal), equation.posterior
    columns = np.insert(linear.columns, linear.count, whitened(network[None], equation.autoregression), axis=0)
    regression, count = Regression(columns, linear.replaced, known.scored), linear.count
    of_setpoints = np.flatnonzero(equation.pairs[0, equation.features[0]] < known.setpoints)
    weights, direction = np.r_[fitted.mean, 1], np.zeros(count + 1)
    direction[[*of_setpoints, count]] = weights[[*of_setpoints, count]]
    variances, axes = np.linalg.eigh(fitted.covariance)
    errors = np.r_[axes * np.sqrt(variances.clip(0)), np.zeros((1, count))]
    # The unknowns are the slope's distance from a start, and then the errors in standard deviations.
    mixing, moments = np.c_[direction, errors], regression.moments()

    noise = moments.squared_error(weights) / max(moments.rows, 1) + fitted.noise / 100

    def solved(start: np.ndarray, slope_prior: float, widening: float, effect: float) -> tuple[Posterior, float]:
        change = np.block([[mixing, -start[:, None]], [np.zeros((1, count + 1)), np.ones((1, 1))]])
        changed = Moments(change.T @ moments.gram @ change, change.T @ moments.projected @ change, moments.rows, effect)
        prior = np.r_[slope_prior**2, np.full(count, widening)]
        found = Posterior.of(changed, prior, noise)
        spread = np.linalg.slogdet(found.covariance / np.sqrt(np.outer(prior, prior)))[1]
        return found, spread + found.mean @ changed.projected[:-1, -1] / (noise * effect)

    first = solved(weights, _FLAT, 1, 1)[0]
    effect = max(
        regression.design_effect(regression.errors(weights + mixing @ first.mean), of_setpoints), equation.design_effect
    )
    # Each widening must bring strong evidence: twice its log Bayes factor is over 6 (Kass and Raftery 1995).
    widening = max(_WIDENINGS, key=lambda by: solved(weights, _FLAT, by, effect)[1] - 6 * (by > 1))
    alone = solved(weights - direction, _FLAT, 1, effect)[0]
    calibration = Calibration(float(alone.mean[0]), float(alone.covariance[0, 0] ** 0.5))
    agrees = abs(calibration.slope - 1) < 2 * calibration.error or not calibration.tested
    found = solved(weights, _SLOPE_PRIOR if agrees else _FLAT, widening, effect)[0]
    mean, covariance = weights + mixing @ found.mean, mixing @ found.covariance @ mixing.T
    posterior = Posterior(fitted.prior, mean[:-1], covariance[:-1, :-1], found.noise)
    return replace(equation, posterior=posterior), float(mean[-1]), calibration
