"""What followed accepted advice, beside what the model predicted."""

from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel

from trimtab.plant.live.record import Response
from trimtab.plant.logs.prepare import Log
from trimtab.plant.stored import PlantModel

_LEAST_ROWS, _MOST_SETTLING_ROWS = 8, 32


class Episode(BaseModel):
    """Acceptances in close succession. Changes are in the objective, against holding the setpoints from before."""

    start: str
    version: str
    accepted: int
    promised: float | None
    """What the first advice expected, had it been followed to its heading."""
    predicted: float | None = None
    """What the model expects of the moves that were really made. None where rows are missing, or still to come."""
    realised: float | None = None
    """What was measured, less what the model expects of the disturbances and less its error just before."""


def episodes(log: Log, model: PlantModel, accepted: list[Response]) -> list[Episode]:
    """`accepted` are one model's, oldest first. Each episode is scored once the plant has settled after it."""
    window, scaled = min(model.dynamics.window, _MOST_SETTLING_ROWS), model.about.profile.scaled(log.values)
    scored, found = max(window // 2, _LEAST_ROWS), []
    for first, last, run in _runs(log, accepted, window + scored):
        issued, start, stop = run[0].issued, first - window - scored + 2, last + window + scored + 1
        episode = Episode(
            start=issued.advice.time, version=issued.version, accepted=len(run), promised=issued.advice.expected_change
        )
        found.append(episode)
        if start >= 0 and stop <= len(log) and log.streak[stop - 1] >= stop - start:
            episode.predicted, episode.realised = _changes(model, scaled[start:stop], first - start, window, scored)
    return found


def _runs(log: Log, accepted: list[Response], apart: int) -> Iterator[tuple[int, int, list[Response]]]:
    rows = np.searchsorted(log.times, [response.issued.time for response in accepted])
    for run in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(rows) > apart) + 1):
        yield int(rows[run[0]]), int(rows[run[-1]]), [accepted[place] for place in run]


def _changes(model: PlantModel, rows: np.ndarray, first: int, window: int, scored: int) -> tuple[float, float]:
    """The predicted and the realised change in the objective. `first` is the place among `rows` of the first advice."""
    spec, moved = model.about.spec, model.dynamics.inputs_of(rows)
    held, count, place = moved.copy(), len(spec.actions), spec.output_places[0]
    held[first:, :count] = moved[first, :count]
    followed, unmoved = (model.outputs_of(inputs, model.dynamics.response(inputs))[:, 0] for inputs in (moved, held))
    errors, spread = rows[:, place] - unmoved, model.about.profile.spread[place]
    before, after = slice(first - scored + 1, first + 1), slice(first + window + 1, None)
    return spread * float((followed - unmoved)[after].mean()), spread * float(
        errors[after].mean() - errors[before].mean()
    )
