"""What followed accepted advice, beside what the model predicted."""

from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel

from trimtab.plant.dataset import Dataset
from trimtab.plant.live.record import Response
from trimtab.plant.logs.prepare import Log
from trimtab.plant.models.checks import over_log
from trimtab.plant.stored import PlantModel

_LEAST_ROWS = 8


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
    window, scaled = model.world.model.edges[-1], model.about.profile.scaled(log.values)
    scored, found, cases = max(window // 2, _LEAST_ROWS), [], []
    for first, last, run in _runs(log, accepted, window + scored):
        issued, start, stop = run[0].issued, first - window - scored + 2, last + window + scored + 1
        episode = Episode(
            start=issued.advice.time, version=issued.version, accepted=len(run), promised=issued.advice.expected_change
        )
        found.append(episode)
        if start >= 0 and stop <= len(log) and log.streak[stop - 1] >= stop - start:
            cases.append((episode, scaled[start:stop], first - start))
    if cases:
        _score(model, cases, scored)
    return found


def _runs(log: Log, accepted: list[Response], apart: int) -> Iterator[tuple[int, int, list[Response]]]:
    rows = np.searchsorted(log.times, [response.issued.time for response in accepted])
    for run in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(rows) > apart) + 1):
        yield int(rows[run[0]]), int(rows[run[-1]]), [accepted[place] for place in run]


def _score(model: PlantModel, cases: list[tuple[Episode, np.ndarray, int]], scored: int) -> None:
    """Each case is an episode, its rows, and the place among them of the first advice."""
    spec, profile, window = model.about.spec, model.about.profile, model.world.model.edges[-1]
    count, values = len(spec.actions), np.concatenate([rows for _, rows, _ in cases])
    data, starts = Dataset(spec, profile, values, np.zeros(0), window), np.cumsum([0, *(len(c[1]) for c in cases)])
    held = data.inputs.copy()
    for (_, rows, first), start in zip(cases, starts, strict=False):
        held[start + first : start + len(rows), :count] = rows[first, :count]
    moved, unmoved = (over_log(model.world.model, data, inputs)[0].mean(axis=0)[:, 0] for inputs in (data.inputs, held))
    missed, spread = data.outputs[:, 0] - unmoved, profile.spread[spec.output_places[0]]
    for (episode, rows, first), start in zip(cases, starts, strict=False):
        before, after = (
            slice(start + first - scored + 1, start + first + 1),
            slice(start + first + window + 1, start + len(rows)),
        )
        episode.predicted = spread * float((moved - unmoved)[after].mean())
        episode.realised = spread * float(missed[after].mean() - missed[before].mean())
