"""Whether the plant still behaves as its model says."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from trimtab.files.errors import some_of
from trimtab.plant.advice.abstention import filled, strange
from trimtab.plant.logs.prepare import Log
from trimtab.plant.models.dataset import Dataset
from trimtab.plant.models.dynamics import Dynamics
from trimtab.plant.models.filters import pad_start
from trimtab.plant.stored import Description, PlantModel

WATCHED_ROWS = 480
_FEWEST_ROWS = WATCHED_ROWS // 2
_SPIKE = 6
"""A miss counts as at most this many spreads, so that a few wild readings do not pass for drift."""
_LEAST_ALARM, _ROOM = 2.5, 1.25
"""The alarm is this far above the worst stretch of the model's own log, whose plant may wander by nature."""
_BAND = 2
_DOUBT = 0.1
"""Advice takes the setpoints where the log has seldom been, and a model that errs there has not drifted. So spreads
widen by this many of an output's standard deviations, for each one that the setpoints are further out than usual."""


class OutputDrift(BaseModel):
    bias: float
    """The mean of what was measured less what was predicted, in the column's units."""
    miss: float
    """The root mean square error, in the model's own spreads. It was about 1 in training."""
    alarm: float
    covered_percent: float
    """The share of rows within two spreads of the prediction. It was about 95 or more in training."""


class Drift(BaseModel):
    status: Literal["unknown", "steady", "retrain"]
    reason: str
    rows: int
    outputs: dict[str, OutputDrift] = {}
    familiar_percent: float | None = None
    """The share of rows whose setpoints and disturbances are like the log's."""


def _squares(residuals: np.ndarray) -> np.ndarray:
    return np.minimum(residuals.astype(float) ** 2, _SPIKE**2)


def worst_misses(dynamics: Dynamics, data: Dataset, signals: list[int]) -> dict[str, float]:
    """For the columns of those `signals`."""
    residuals = dynamics.residuals(data.values, len(data))[data.with_history(dynamics.window)][:, signals]
    sums, rows = _squares(residuals).cumsum(axis=0), min(_FEWEST_ROWS, len(residuals) - 1)
    worst = np.sqrt((sums[rows:] - sums[:-rows]).max(axis=0) / rows).tolist()
    return {data.spec.names[dynamics.signals.columns[s]]: miss for s, miss in zip(signals, worst, strict=True)}


def alarm_level(about: Description, name: str) -> float:
    return max(_LEAST_ALARM, _ROOM * about.worst_miss.get(name, 0))


def widened(deviation: np.ndarray, setpoints: np.ndarray) -> np.ndarray:
    """(rows, signals): the residuals' standard deviations at those scaled setpoints, (rows, setpoints)."""
    return np.sqrt(deviation**2 + _DOUBT**2 * np.maximum((setpoints**2 - 1).sum(axis=1, keepdims=True), 0))


def drift(model: PlantModel, log: Log) -> Drift:
    """Judges the newest rows of `log`."""
    spec, profile, dynamics = model.about.spec, model.about.profile, model.dynamics
    usable = log.streak[-WATCHED_ROWS:] >= dynamics.window
    if (rows := int(usable.sum())) < _FEWEST_ROWS:
        reason = f"Judging the model takes {_FEWEST_ROWS} recent complete rows, and there are {rows}."
        return Drift(status="unknown", reason=reason, rows=rows)
    count, scaled = (
        spec.input_count,
        profile.scaled(filled(log.values[-WATCHED_ROWS - dynamics.window :])).clip(-50, 50),
    )
    inputs = pad_start(dynamics.inputs_of(scaled), len(usable) + dynamics.window - 1)
    mean, deviation = (side[-len(usable) :][usable] for side in dynamics.fast_response(inputs))
    scaled = scaled[-len(usable) :][usable]
    residuals = (dynamics.signals(scaled) - mean) / widened(deviation, scaled[:, : len(spec.actions)])
    errors = scaled @ dynamics.signals.loadings - dynamics.signals.restored(mean)
    watched = model.about.worst_miss or spec.outputs
    outputs = {
        spec.names[column]: OutputDrift(
            bias=error.mean() * profile.spread[column],
            miss=np.sqrt(_squares(residual).mean()),
            alarm=alarm_level(model.about, spec.names[column]),
            covered_percent=100 * (np.abs(residual) <= _BAND).mean(),
        )
        for column, error, residual in zip(dynamics.signals.columns, errors.T, residuals.T, strict=True)
        if column >= count and spec.names[column] in watched
    }
    odd = strange(log.values[-WATCHED_ROWS:][usable], profile, count)[:, :count]
    familiar = 100 * float(1 - odd.any(axis=1).mean())
    reasons = [
        f"{name} runs {abs(o.bias):.3g} {'above' if o.bias > 0 else 'below'} its prediction, "
        f"and {o.covered_percent:.0f}% of rows are in the expected band."
        for name, o in outputs.items()
        if o.miss > o.alarm
    ]
    if familiar < 50:
        names = some_of([spec.names[place] for place in np.flatnonzero(odd.any(axis=0))])
        reasons.append(f"In {100 - familiar:.0f}% of rows, {names} is unlike the log.")
    return Drift(
        status="retrain" if reasons else "steady",
        reason=" ".join(reasons) or "The plant behaves as the model predicts.",
        rows=rows,
        outputs=outputs,
        familiar_percent=familiar,
    )
