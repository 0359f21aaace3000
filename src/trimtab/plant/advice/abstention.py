"""When recent rows are no ground for advice."""

import numpy as np

from trimtab.files.times import microseconds
from trimtab.plant.logs import faults
from trimtab.plant.logs.categories import UNSEEN
from trimtab.plant.logs.prepare import Log
from trimtab.plant.logs.profile import Profile

_INPUT_MARGIN, _STATE_MARGIN = 0.25, 1.5
"""How far outside the range in the log a value may be, in widths of that range. Advice itself moves the states."""
_FAULT_MARGIN = 10
"""A measurement this many widths outside its range is a fault of the sensor, however long it lasts."""
_LASTING_ROWS = 3
_MOST_MISSING = 0.25


def recent_run(log: Log, rows: int) -> np.ndarray:
    """Up to `rows` of the newest rows since the last gap or shutdown."""
    broken = np.flatnonzero((np.diff(log.times[-rows:]) != microseconds(log.spec.period)) | ~log.running[-rows:][:-1])
    return log.values[-rows:][broken[-1] + 1 if len(broken) else 0 :]


def strange(values: np.ndarray, profile: Profile, inputs: int, others: float = _STATE_MARGIN) -> np.ndarray:
    """Which of `values`, (rows, columns), are unlike the log. The first `inputs` columns are held closer to it."""
    low, high, spread = np.array([profile.low, profile.high, profile.spread])
    margin = np.where(np.arange(len(low)) < inputs, _INPUT_MARGIN, others) * np.where(high > low, high - low, spread)
    return (values < low - margin) | (values > high + margin)


def credible_run(log: Log, profile: Profile, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The recent run with strange values missing, and which measurements show that the plant has changed.

    A model can make nothing of a wild reading, however many rows back. But a measurement that has been unlike the log
    for the last few rows, and is not absurd, is believed.
    """
    run, inputs = recent_run(log, rows), log.spec.input_count
    odd, absurd = strange(run, profile, inputs), strange(run, profile, inputs, _FAULT_MARGIN)
    lasting = odd & ~absurd
    for _ in range(_LASTING_ROWS - 1):
        lasting = lasting[1:] & lasting[:-1]
    changed = lasting[-_LASTING_ROWS * 4 :].any(axis=0)
    return np.where(odd & (absurd | ~lasting.any(axis=0)), np.nan, run), changed


def unlike_the_log(log: Log, profile: Profile, changed: np.ndarray) -> list[str]:
    names = log.spec.names
    return [
        f"{log.spec.label(names[c])} has left the log's range of {profile.low[c]:.5g} to {profile.high[c]:.5g}."
        for c in np.flatnonzero(changed)
    ]


def filled(run: np.ndarray) -> np.ndarray:
    """A missing value takes the one before it or, at the start, the first that is known."""
    known = ~np.isnan(run)
    latest = np.maximum.accumulate(np.where(known, np.arange(len(run))[:, None], known.argmax(axis=0)), axis=0)
    return np.take_along_axis(run, latest, axis=0)


def objections(log: Log, profile: Profile, window: int, credible: np.ndarray) -> list[str]:
    """Each reason not to advise from the newest `window` rows. `credible` is the `credible_run`."""
    spec, run = log.spec, recent_run(log, window)
    if not log.running[-1]:
        return [f"The plant is not running, by the condition {spec.running}."]
    absent = np.isnan(run)
    if missing := [spec.names[c] for c in np.flatnonzero(absent[-1] | (absent.mean(axis=0) > _MOST_MISSING))]:
        return [f"Recent values of {', '.join(map(spec.label, missing))} are missing.", *_frozen(log, profile)]
    if len(run) < (needed := (window + 1) // 2):
        return [f"Advice needs {needed} rows in a row, one period apart, but the newest run has {len(run)}."]
    if unseen := [name for name in spec.text_columns if log[name][-1] == UNSEEN]:
        return [
            f"{spec.label(name)} is {log.newest_labels[name]!r}, which the training log did not have."
            for name in unseen
        ]
    found, odd, names = [], np.isnan(credible[-len(run) :]) & ~absent, spec.names
    odd[:, [names.index(name) for name in spec.text_columns]] = False
    for place in np.flatnonzero(odd[-1] | ((odd | absent).mean(axis=0) > _MOST_MISSING)):
        value = f"{'is' if odd[-1, place] else 'was'} {run[odd[:, place], place][-1]:.5g}"
        low, high = profile.low[place], profile.high[place]
        found.append(f"{spec.label(names[place])} {value}, which is unlike the log's {low:.5g} to {high:.5g}.")
    return found + _frozen(log, profile)


def _frozen(log: Log, profile: Profile) -> list[str]:
    found, names = [], log.spec.names
    for place in np.flatnonzero(faults.unchanged(log.values[-2:])[-1]):
        now, after = log.values[-1, place], profile.frozen_after.get(names[place], len(log))
        inside = now != 0 and profile.low[place] < now < profile.high[place]
        if len(log) > after and inside and faults.unchanged(log.values[-after - 1 :, place])[1:].all():
            found.append(f"{log.spec.label(names[place])} is frozen at {now:.5g}: it has not changed in {after} rows.")
    return found
