"""Whether the plant still behaves as its model says."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from trimtab.files.errors import some_of
from trimtab.plant.abstention import strange
from trimtab.plant.dataset import Dataset
from trimtab.plant.logs.prepare import Log
from trimtab.plant.models.checks import Model, predict
from trimtab.plant.stored import PlantModel
from trimtab.plant.world import surprises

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


def _squares(surprise: np.ndarray) -> np.ndarray:
    return np.minimum(surprise.astype(float) ** 2, _SPIKE**2)


def worst_misses(model: Model, data: Dataset) -> dict[str, float]:
    sums, rows = _squares(surprises(model, data)[data.ends]).cumsum(axis=0), min(_FEWEST_ROWS, len(data.ends) - 1)
    worst = np.sqrt((sums[rows:] - sums[:-rows]).max(axis=0) / rows)
    return dict(zip(data.spec.outputs, worst.tolist(), strict=True))


def predictions(model: PlantModel, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scaled means and spreads for the last `WATCHED_ROWS` of `inputs`. One shape means one compilation."""
    rows = WATCHED_ROWS + model.world.model.edges[-1] - 1
    padded = np.pad(np.nan_to_num(inputs[-rows:]).clip(-50, 50), ((max(rows - len(inputs), 0), 0), (0, 0)))
    mean, spread = (np.asarray(side).mean(axis=0)[-len(inputs) :] for side in predict(model.world.model, padded))
    setpoints = padded[-len(mean) :, : len(model.about.spec.actions)]
    novelty = np.maximum((setpoints**2 - 1).sum(axis=1, keepdims=True), 0)
    return mean, np.sqrt(spread**2 + _DOUBT**2 * novelty)


def drift(model: PlantModel, log: Log) -> Drift:
    """Judges the newest rows of `log`."""
    spec, profile = model.about.spec, model.about.profile
    usable = log.streak[-WATCHED_ROWS:] >= model.world.model.edges[-1]
    if (rows := int(usable.sum())) < _FEWEST_ROWS:
        reason = f"Judging the model takes {_FEWEST_ROWS} recent complete rows, and there are {rows}."
        return Drift(status="unknown", reason=reason, rows=rows)
    scaled, count = profile.scaled(log.values[-2 * WATCHED_ROWS :]), spec.input_count
    mean, spread = (side[usable] for side in predictions(model, scaled[:, :count]))
    errors = scaled[-WATCHED_ROWS:][usable][:, spec.output_places] - mean
    outputs = {
        name: OutputDrift(
            bias=error.mean() * profile.spread[place],
            miss=np.sqrt(_squares(surprise).mean()),
            alarm=max(_LEAST_ALARM, _ROOM * model.about.worst_miss.get(name, 0)),
            covered_percent=100 * (np.abs(surprise) <= _BAND).mean(),
        )
        for name, place, error, surprise in zip(
            spec.outputs, spec.output_places, errors.T, (errors / spread).T, strict=True
        )
        if place >= count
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
