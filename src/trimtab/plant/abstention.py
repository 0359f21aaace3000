"""When recent rows are no ground for advice."""

import numpy as np

from trimtab.files.times import microseconds
from trimtab.plant.logs import faults
from trimtab.plant.logs.prepare import Log
from trimtab.plant.profile import Profile

_INPUT_MARGIN, _STATE_MARGIN = 0.25, 1.5
"""How far outside the range in the log a value may be, in widths of that range. Advice itself moves the states."""
_MOST_MISSING = 0.25


def recent_run(log: Log, rows: int) -> np.ndarray:
    """Up to `rows` of the newest rows since the last gap or shutdown."""
    broken = np.flatnonzero((np.diff(log.times[-rows:]) != microseconds(log.spec.period)) | ~log.running[-rows:][:-1])
    return log.values[-rows:][broken[-1] + 1 if len(broken) else 0 :]


def strange(values: np.ndarray, profile: Profile, inputs: int) -> np.ndarray:
    """Which of `values`, (rows, columns), are unlike the log. The first `inputs` columns are held closer to it."""
    low, high, spread = np.array([profile.low, profile.high, profile.spread])
    margin = np.where(np.arange(len(low)) < inputs, _INPUT_MARGIN, _STATE_MARGIN) * np.where(
        high > low, high - low, spread
    )
    return (values < low - margin) | (values > high + margin)


def credible_run(log: Log, profile: Profile, rows: int) -> np.ndarray:
    """The recent run, with strange values missing. A model can make nothing of them, however many rows back."""
    run = recent_run(log, rows)
    return np.where(strange(run, profile, log.spec.input_count), np.nan, run)


def filled(run: np.ndarray) -> np.ndarray:
    """A missing value takes the one before it or, at the start, the first that is known."""
    known = ~np.isnan(run)
    latest = np.maximum.accumulate(np.where(known, np.arange(len(run))[:, None], known.argmax(axis=0)), axis=0)
    return np.take_along_axis(run, latest, axis=0)


def objections(log: Log, profile: Profile, window: int) -> list[str]:
    """Each reason not to advise from the newest `window` rows."""
    spec, run = log.spec, recent_run(log, window)
    if not log.running[-1]:
        return [f"The plant is not running, by the condition {spec.running}."]
    if missing := [
        name
        for name, column in zip(spec.names, np.isnan(run).T, strict=True)
        if column[-1] or column.mean() > _MOST_MISSING
    ]:
        return [f"Recent values of {', '.join(missing)} are missing."]
    if len(run) < (needed := (window + 1) // 2):
        return [f"Advice needs {needed} rows in a row, one period apart, but the newest run has {len(run)}."]
    found, at_rest, odd = [], faults.unchanged(log.values[-2:])[-1], strange(run, profile, spec.input_count)
    doubtful = odd[-1] | ((odd | np.isnan(run)).mean(axis=0) > _MOST_MISSING)
    for place, (name, now, low, high) in enumerate(zip(spec.names, run[-1], profile.low, profile.high, strict=True)):
        if doubtful[place]:
            value = f"{'is' if odd[-1, place] else 'was'} {run[odd[:, place], place][-1]:.5g}"
            found.append(f"{name} {value}, which is unlike the log's {low:.5g} to {high:.5g}.")
        after = profile.frozen_after.get(name, len(log))
        if (
            at_rest[place]
            and len(log) > after
            and now != 0
            and low < now < high
            and faults.unchanged(log.values[-after - 1 :, place])[1:].all()
        ):
            found.append(f"{name} is frozen at {now:.5g}: it has not changed in {after} rows.")
    return found
