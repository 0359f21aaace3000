"""`verify`: the measured gain of a trial with advice on and off."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel

from trimtab.files.errors import InputError
from trimtab.files.settings import read_settings, spell_duration
from trimtab.files.text import match_name
from trimtab.plant.live.trial import is_record, recorded_trial
from trimtab.plant.logs import faults
from trimtab.plant.logs.prepare import Log, Rows, open_log, prepare
from trimtab.plant.logs.report import FOOTNOTE, time_axis
from trimtab.plant.models.filters import block_means, harmonics, pad_start
from trimtab.plant.results import Interval, Money
from trimtab.plant.spec import Action, Spec
from trimtab.plant.trials.measurement import FEWEST_PERIODS, Measurement, measure, period_of
from trimtab.report.charts import BASELINE, COLOURS, Chart, line
from trimtab.report.page import Grid, Page, Section
from trimtab.report.result import Output, Result

_FEWEST_ROWS = 100
_MOST_CONFOUNDING = 0.6
_MOST_OUTSIDE = 0.5
"""The share of one side's rows whose disturbances may be outside the range of the other side's."""


class TrialLimit(BaseModel):
    """Shares of time past a limit, in percent."""

    name: str
    operators_percent: float
    advised_percent: float


class Verified(Result):
    """What advice gained in a trial."""

    verdict: Literal["gain", "no_gain_shown"]
    gain_percent: Interval
    """As a share of the objective without advice. All zero if there were too few periods to measure it."""
    gain_a_year: Money | None
    comparable: bool
    notes: list[str]
    objective: str
    periods: int
    rows_on: int
    rows_off: int
    washout: str
    """How much of the start of each period was left out, for carry-over."""
    limits: list[TrialLimit]

    def headline(self) -> str:
        if not self.comparable:
            return f"No gain is shown, as the periods with advice on and off are not comparable. {self.notes[0]}"
        if self.verdict == "gain":
            found = f"Advice improved {self.objective} by {self.gain_percent}."
        else:
            lost = " Advice did worse than the operators." if self.gain_percent.high < 0 else ""
            found = f"No gain is shown: the measured gain in {self.objective} is {self.gain_percent}.{lost}"
        risks = [
            f" {limit.name} was past its limit {limit.advised_percent:.1f}% of the time with advice, "
            f"and {limit.operators_percent:.1f}% without."
            for limit in self.limits
        ]
        return found + (f" That is {self.gain_a_year}." if self.gain_a_year else "") + "".join(risks)

    def summary(self) -> str:
        counts = f"{self.periods} periods: {self.rows_on:,} rows with advice, and {self.rows_off:,} without."
        return "\n".join([self.headline(), counts, *self.notes[not self.comparable :]])


def verify(
    log: Rows, spec: str | Path | None = None, out: str | Path | None = None, *, advised: str | None = None
) -> Verified:
    """Measure the gain from a log whose column `advised` is 1 while advice was in force, or from a service's record."""
    output = Output(out)
    rows, flag, notes = recorded_trial(Path(log)) if is_record(log) else _logged_trial(log, spec, advised)  # type: ignore[arg-type]
    settings = rows.spec
    needed = np.transpose([flag, *(rows[name] for name in [settings.objective, *settings.disturbances])])
    kept = np.flatnonzero(~(np.isnan(needed) | np.transpose([faults.wild(each, 10) for each in needed.T])).any(axis=1))
    on, objective = flag[kept] == 1, rows[settings.objective][kept]
    if min(on.sum(), (~on).sum()) < _FEWEST_ROWS // 2:
        raise InputError(
            f"The trial has {on.sum():,} complete rows with advice and {(~on).sum():,} without, where each side needs "
            f"{_FEWEST_ROWS // 2}. Run it for longer, with advice on and off in turn."
        )
    disturbances, periods = _disturbances(rows, kept), int(period_of(on)[-1]) + 1
    obstacles, found, gain = list(_differences(disturbances, on, periods)), None, np.zeros(3)
    if periods >= FEWEST_PERIODS:
        days = len(kept) * settings.period.total_seconds() / 86_400
        daily = harmonics(rows.time_of_day(kept), 3 if days > 2 and rows.dated else 0)
        found = measure(objective, on, np.reshape(list(disturbances.values()), (-1, len(kept))).T, daily, days)
        change = -settings.sign * found.effect + found.half_width * np.array([-1, 0, 1])
        gain = 100 * change / (np.abs(objective[~on]).mean() or 1)
        if found.confounding > _MOST_CONFOUNDING and not obstacles:
            obstacles.append("Advice was on at other loads or times of day than it was off. Choose periods by chance.")
        if not found.settled:
            notes.append("The periods were too short for the plant to settle, so a slow effect may be missed.")
    interval, gains = Interval(low=gain[0], estimate=gain[1], high=gain[2]), gain[0] > 0 and not obstacles
    result = Verified(
        verdict="gain" if gains else "no_gain_shown",
        gain_percent=interval,
        gain_a_year=Money.of(settings, interval, np.abs(objective[~on]).mean()) if gains else None,
        comparable=not obstacles,
        notes=obstacles + notes,
        objective=settings.label(settings.objective),
        periods=periods,
        rows_on=on.sum(),
        rows_off=(~on).sum(),
        washout=spell_duration((found.washout_rows if found else 0) * settings.period),
        limits=[_limit(rows, name, flag) for name in settings.limits],
    )
    output.write(result, lambda: _page(result, rows, kept, on, found))
    return result


def _logged_trial(log: Rows, spec: str | Path | None, column: str | None) -> tuple[Log, np.ndarray, list[str]]:
    if spec is None or column is None:
        raise InputError("A log needs --spec, and --advised with the column that is 1 while advice was in force.")
    settings = read_settings(spec, Spec)
    if match_name(column, settings.names):
        raise InputError(f"{column!r} has a role in the spec, so it cannot also mark the trial. Name another column.")
    # As a setpoint, the column stands until its next reading, and is never averaged.
    marked = settings.model_copy(update={"actions": settings.actions | {column: Action(min=0, max=1, max_step=1)}})
    rows = prepare(open_log(log, marked), marked)
    if len(odd := np.flatnonzero(np.isfinite(flag := rows[column]) & (flag != 0) & (flag != 1))):
        raise InputError(
            f"{column!r} is {flag[odd[0]]:g} at {rows.when(int(odd[0]))}. It must be 1 or 0, or on or off."
        )
    return rows, flag, []


def _disturbances(rows: Log, kept: np.ndarray) -> dict[str, np.ndarray]:
    """With the load first. A grade has an indicator variable for each label."""
    spec, found = rows.spec, dict[str, np.ndarray]()
    for name in sorted(spec.disturbances, key=lambda name: name != spec.load_column):
        labels, values = spec.categories(name), rows[name][kept]
        found |= {f"{name} {label}": 1.0 * (values == i) for i, label in enumerate(labels)} or {
            spec.label(name): values
        }
    return {name: values for name, values in found.items() if np.ptp(values)}


def _differences(disturbances: dict[str, np.ndarray], on: np.ndarray, periods: int) -> Iterator[str]:
    """Why the two sides cannot be compared."""
    if periods < FEWEST_PERIODS:
        yield f"With only {periods} periods, a drift of the plant would look like a gain. Switch on and off in turn."
    for name, values in disturbances.items():
        ranges = {side: np.quantile(values[on == side], [0.01, 0.99]) for side in (True, False)}
        outside = max(np.mean(values[on != side] != values[on != side].clip(*ends)) for side, ends in ranges.items())
        if outside > _MOST_OUTSIDE:
            (low, high), (bottom, top) = ranges.values()
            yield f"{name} was {low:.4g} to {high:.4g} with advice, and {bottom:.4g} to {top:.4g} without."


def _limit(rows: Log, name: str, flag: np.ndarray) -> TrialLimit:
    limit, known = rows.spec.limits[name], ~np.isnan(rows[name])
    values, window = rows[name][known, None], limit.rows(rows.spec.period)
    if window > 1 and len(values):
        values = block_means(pad_start(values, len(values) + window - 1), (0, window))[:, 0]
    past = np.any([sign * (values[:, 0] - bound) > 0 for sign, bound in limit.sides()], axis=0)
    theirs, ours = (100 * past[flag[known] == side].sum() / max((flag[known] == side).sum(), 1) for side in (0, 1))
    return TrialLimit(name=name, operators_percent=theirs, advised_percent=ours)


def _page(result: Verified, rows: Log, kept: np.ndarray, on: np.ndarray, found: Measurement | None) -> Page:
    spec, (times, axis) = rows.spec, time_axis(rows, kept)
    sides, objective = [("operators", False, BASELINE), ("with advice", True, COLOURS[0])], rows[spec.objective][kept]
    raw = [line(name, times, np.where(on == side, objective, np.nan), colour) for name, side, colour in sides]
    charts = [Chart(f"{spec.titled(spec.objective)}, as measured", axis, "", raw)]
    if found:
        middles = found.middles.astype(int)
        points = [
            line(name, times[middles[on[middles] == side]], found.means[on[middles] == side], colour)
            | {"mode": "markers"}
            for name, side, colour in sides
        ]
        charts.insert(
            0, Chart("Each period's mean, adjusted for the disturbances", axis, spec.unit(spec.objective), points)
        )
    method = (
        f"The first {result.washout} of each period is left out, while the plant settles. The interval is a 95% one. "
        "It comes from how much the periods differ, and allows for drift."
    )
    limits = [[spec.titled(each.name), each.operators_percent, each.advised_percent] for each in result.limits]
    sections = [
        Section("The periods", [*result.notes, method, *charts]),
        Section("Time past each limit", [Grid(["Column", "Operators, %", "With advice, %"], limits)] if limits else []),
    ]
    figures = {
        "Measured gain": str(result.gain_percent) if result.comparable else "n/a",
        "Periods": str(result.periods),
    }
    tone = "good" if result.verdict == "gain" else "neutral" if result.comparable else "bad"
    return Page(f"A trial of advice on {result.objective}", result.headline(), tone, figures, sections, FOOTNOTE)
