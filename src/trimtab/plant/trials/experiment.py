"""`experiment`: a timed plan for a step test, or for a trial with advice on and off."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field

from trimtab.files.errors import InputError, NoAnswerError, refuse, suggest
from trimtab.files.output import csv_bytes
from trimtab.files.settings import read_settings, spell_duration
from trimtab.files.text import match_name
from trimtab.files.times import moment, read_times
from trimtab.plant.logs.prepare import Rows
from trimtab.plant.logs.report import FOOTNOTE
from trimtab.plant.models.outputs import Outputs
from trimtab.plant.policies.problem import ControlProblem
from trimtab.plant.spec import Spec
from trimtab.plant.training.effects import settled_effects
from trimtab.plant.training.learning import Tested, tested_model
from trimtab.plant.training.methods import METHODS
from trimtab.plant.training.train import dataset_of, read_log
from trimtab.plant.trials.step_tests import LEVELS, StepTest, response_rows
from trimtab.report.charts import Chart, line
from trimtab.report.page import Grid, Page, Section
from trimtab.report.result import Output, Result
from trimtab.search.budget import Budget, check_seed

_NORMAL = 1.96
_LEAST_PRECISION, _SHARE_OF_NOISE = 0.5, 0.2
"""The default precision: this percentage of the objective or, if more, this share of its unexplained variation."""
_FEWEST_STEPS, _FEWEST_ROWS, _HELD_OUT = 52, 2_400, 0.25
"""Training holds out a quarter, which must itself show the effect, in enough stretches to give an interval."""
_FEWEST_PAIRS, _TRIAL_RESPONSES = 6, 6
_MOST_ROWS = 200_000


class Planned(Result):
    """A test for operators to run."""

    kind: Literal["steps", "trial"]
    start: str
    end: str
    tested: list[str]
    """The setpoints that are stepped."""
    left_to_operators: list[str]
    """Setpoints that feed a store, which no fixed plan can keep at its level."""
    hold: str
    periods: int
    precision_percent: float
    """The half-width of a 95% interval, as a share of the measurement's mean, that the test is expected to give."""
    measured: str
    past_limit_percent: dict[str, float]
    operators_past_limit_percent: dict[str, float]
    plan: list[dict[str, str | float | None]] = Field(exclude=True, repr=False)
    """The rows of `plan.csv`. Each holds until the next, and the last marks the end."""

    def headline(self) -> str:
        what = f"levels of {', '.join(self.tested)}" if self.kind == "steps" else "periods with advice on or off"
        return (
            f"From {self.start} to {self.end}: {self.periods:,} {what}, each for {self.hold}. "
            f"That should measure the effect on {self.measured} to within {self.precision_percent:.2g}%."
        )

    def remarks(self) -> list[str]:
        risks = [
            f"{name} is expected past its limit {percent:.1f}% of the time, against the operators' "
            f"{self.operators_past_limit_percent[name]:.1f}%."
            for name, percent in self.past_limit_percent.items()
        ]
        left = [f"Operators keep running {name}, as it feeds a store." for name in self.left_to_operators]
        after = {
            "steps": "Leave the plan whenever the plant needs it. Afterwards, train on the test's own rows.",
            "trial": "Give plan.csv to `plant serve --plan`, and afterwards its record to `plant verify`.",
        }
        return [*risks, *left, after[self.kind]]

    def summary(self) -> str:
        return "\n".join([self.headline(), *self.remarks()])


def experiment(
    log: Rows,
    spec: str | Path,
    start: str | datetime,
    out: str | Path | None = None,
    *,
    trial: bool = False,
    setpoints: Sequence[str] = (),
    precision: float | None = None,
    seed: int = 0,
) -> Planned:
    """Plan a step test of the setpoints whose effects the log cannot tell or, with `trial`, a trial of the advice."""
    if precision is not None and not 0 < precision < math.inf:
        raise InputError(f"--precision is {precision}, but it should be a percentage above 0.")
    settings, output = read_settings(spec, Spec), Output(out, ["plan.csv"])
    first, rng = _start_of(start, settings), np.random.default_rng(check_seed(seed))
    usable = read_log(log, settings)
    data = dataset_of(usable)
    tested = tested_model(
        data, Outputs(data.spec, data.profile, usable.log.formulas), METHODS["response"], rng, Budget()
    )
    problem, noise = tested.corrected, _Noise.of(tested.corrected, np.flatnonzero(tested.unproved))
    wanted, rates, left = precision or noise.usual_precision, list[float](), list[str]()
    if trial:
        names, hold = (
            ["advised"],
            data.spec.pace * math.ceil(_TRIAL_RESPONSES * response_rows(problem) / data.spec.pace),
        )
        # Each pair has both, in random order. A third of each period is taken to be lost to carry-over.
        size, least = 1.5 * noise.between(hold), _FEWEST_PAIRS
        pairs = _count(size, wanted, least, 2 * hold)
        values = rng.permuted(np.tile([0.0, 1.0], (pairs, 1)), axis=1).reshape(-1, 1).repeat(hold, axis=0)
        periods, reached, stepped = 2 * pairs, size / math.sqrt(pairs), list[str]()
    else:
        test, rates = StepTest.safe(problem, _to_test(tested, setpoints), rng)
        names, hold = list(data.spec.actions), test.hold
        size = 2 * noise.between(hold) / math.sqrt(2 * LEVELS.var() * _HELD_OUT)
        periods = _count(size, wanted, max(_FEWEST_STEPS, math.ceil(_FEWEST_ROWS / hold)), hold)
        values = test.rows(periods, usable.log.values[usable.log.newest_complete_rows()[-1], : len(names)], rng)
        values[:, problem.feeding_stores] = np.nan
        reached, left = size / math.sqrt(periods), [names[place] for place in problem.feeding_stores]
        stepped = [name for name, own in zip(names, test.tested, strict=True) if own]

    def when(row: int) -> str:
        later = (first.astimezone(UTC) if first.tzinfo else first) + row * data.spec.period
        return (later.astimezone(first.tzinfo) if first.tzinfo else later).isoformat(" ")

    changes = np.r_[np.flatnonzero(np.diff(np.nan_to_num(values), axis=0, prepend=np.nan).any(axis=1)), len(values)]
    cells = [
        [None if math.isnan(v) else float(f"{v:.12g}") for v in values[min(row, len(values) - 1)]] for row in changes
    ]
    if trial:
        cells[-1] = [0.0]
    limits = problem.limits[: len(rates)]
    result = Planned(
        kind="trial" if trial else "steps",
        start=when(0),
        end=when(len(values)),
        tested=stepped,
        left_to_operators=left,
        hold=spell_duration(hold * data.spec.period),
        periods=periods,
        precision_percent=reached,
        measured=data.spec.outputs[noise.output],
        past_limit_percent={limit.name: 100 * rate for limit, rate in zip(limits, rates, strict=True)},
        operators_past_limit_percent={limit.name: 100 * limit.operators_rate for limit in limits},
        plan=[
            {"time": when(int(row)), **dict(zip(names, own, strict=True))}
            for row, own in zip(changes, cells, strict=True)
        ],
    )
    rows = [
        [
            "" if cell is None else f"{cell:.12g}" if trial and not isinstance(cell, str) else cell
            for cell in row.values()
        ]
        for row in result.plan
    ]
    output.write(result, lambda: _page(result, data.spec), {"plan.csv": csv_bytes(["time", *names], rows)})
    return result


def _start_of(start: str | datetime, spec: Spec) -> datetime:
    times = read_times(pl.Series("start", [str(start)]), pl.Series([1]), "--start", spec)
    if times.values.has_nulls() or not times.dated:
        raise InputError(f"--start is {str(start)!r}. Give a date and a time, such as 2027-03-01T06:00.")
    return moment(times.values[0], times.zone)


def _to_test(tested: Tested, named: Sequence[str]) -> np.ndarray:
    """Those that are `named`, or else those with an effect that the log cannot tell. Failing those, all."""
    problem = tested.corrected
    spec, names = problem.data.spec, list(problem.data.spec.actions)
    refuse("--setpoint", [f"{n!r} is not a setpoint. {suggest(n, names)}" for n in named if not match_name(n, names)])
    told = {effect.setpoint for effect in settled_effects(tested) if effect.direction != "cannot_tell"}
    unknown = {name for name, unproved in zip(names, tested.unproved, strict=True) if unproved or name not in told}
    chosen = np.isin(names, [match_name(name, names) or "" for name in named] or list(unknown or spec.actions))
    chosen[problem.feeding_stores] = False
    if not chosen.any():
        raise NoAnswerError("Each setpoint to test feeds a store, which a fixed plan would run empty or full.")
    return chosen


@dataclass(frozen=True)
class _Noise:
    """What the model leaves unexplained in the first output that is measured, in percent of its mean size."""

    output: int
    errors: np.ndarray

    @staticmethod
    def of(problem: ControlProblem, unproved: np.ndarray) -> "_Noise":
        """What an `unproved` setpoint seems to explain may be an unlogged cause that operators reacted to."""
        inputs = problem.inputs.copy()
        inputs[:, unproved] = 0
        spec, profile = problem.data.spec, problem.data.profile
        output = next(place for place in range(len(spec.outputs)) if problem.signals_of(place))
        predicted = problem.outputs_of(problem.inputs, problem.dynamics.response(inputs))
        centre, spread = profile.centre[place := spec.output_places[output]], profile.spread[place]
        size = np.abs(centre + spread * problem.logged_outputs[:, output]).mean()
        return _Noise(output, 100 * spread * (problem.logged_outputs - predicted)[:, output] / size)

    @property
    def usual_precision(self) -> float:
        return max(_LEAST_PRECISION, _SHARE_OF_NOISE * float(self.errors.std()))

    def between(self, rows: int) -> float:
        """The half-width of a 95% interval for the difference between two neighbouring stretches' means."""
        if len(self.errors) < 4 * rows:
            return _NORMAL * math.sqrt(2) * float(self.errors.std())
        return _NORMAL * float(np.diff(self.errors[: len(self.errors) // rows * rows].reshape(-1, rows).mean(1)).std())


def _count(size: float, precision: float, least: int, rows_each: int) -> int:
    """How many repeats bring a half-width of `size` down to `precision`."""
    if (count := max((size / precision) ** 2, least)) * rows_each > _MOST_ROWS:
        best = size / math.sqrt(max(_MOST_ROWS // rows_each, 1))
        raise InputError(
            f"A precision of {precision:.2g}% needs over {_MOST_ROWS:,} rows. Give --precision {1.1 * best:.2g}."
        )
    return math.ceil(count)


def _page(result: Planned, spec: Spec) -> Page:
    names, times = list(result.plan[0])[1:], [str(row["time"])[:19] for row in result.plan]
    charts = [
        Chart(spec.titled(name), "", "", [trace | {"line": {"shape": "hv"}, "mode": "lines"}], layout={"height": 200})
        for name in result.tested or names
        for trace in [line(name, times, [row[name] for row in result.plan])]
    ]
    table = Grid(["From", *map(spec.titled, names)], [list(row.values()) for row in result.plan], searchable=True)
    days = (datetime.fromisoformat(result.end) - datetime.fromisoformat(result.start)) / timedelta(days=1)
    figures = {"Days": f"{days:.1f}", "Each held for": result.hold, "Precision": f"{result.precision_percent:.2g}%"}
    sections = [Section("Before you start", result.remarks()), Section("The plan", [*charts, table])]
    title = "A step test" if result.kind == "steps" else "A trial of the advice"
    return Page(title, result.headline(), "neutral", figures, sections, FOOTNOTE)
