"""`whatif`: what a change of the setpoints would do, against holding them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel, Field

from trimtab.files.errors import InputError, refuse, suggest
from trimtab.files.text import match_name
from trimtab.plant.advice.abstention import credible_run, filled, objections, unlike_the_log
from trimtab.plant.advice.outlook import MOST_ROWS, RECENT_ROWS, Outlook
from trimtab.plant.evaluation.estimates import STRUCTURAL_ERROR, STUDENT
from trimtab.plant.logs.prepare import Log
from trimtab.plant.logs.report import FOOTNOTE
from trimtab.plant.models.dynamics import MEMBER_ERROR
from trimtab.plant.models.filters import pad_start
from trimtab.plant.policies.constraints import Constraints
from trimtab.plant.stored import Effects, PlantModel
from trimtab.report.charts import COLOURS, Chart, band, line
from trimtab.report.page import Page, Section, shown
from trimtab.report.result import Result

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_LONGEST_PATH, _PATH_POINTS = 2_000, 120
_CURVATURE_ERROR = 1 / 3
"""How an effect differs from its average is less well known than the average, as regularisation shrinks curvature."""
_NOTABLE = 0.05
"""As a share of a column's standard deviation, a slow response that is worth waiting for in a chart."""


class Change(BaseModel):
    """In one output's own units, once settled. The three figures are None where it does not settle."""

    change: float | None
    low: float | None
    high: float | None
    now: float
    settles: bool
    can_tell: bool
    """False if the log did not confirm this effect. The interval then includes 0."""
    past_limit: bool
    """Whether it is expected to end past its limit."""
    label: str
    unit: str
    path: list[float] = Field(repr=False)
    """The expected change at each of the result's `minutes`."""

    def __str__(self) -> str:
        unit = f" {self.unit}".rstrip()
        if self.change is None:
            return f"{self.label} does not settle: it keeps {'rising' if self.path[-1] > 0 else 'falling'}."
        figures = f"{self.change:+.4g}{unit} ({self.low:+.4g} to {self.high:+.4g}), from {shown(self.now, 4)} now"
        remark = ", and ends past its limit" if self.past_limit else ""
        return f"{self.label}: {figures}{remark}." + ("" if self.can_tell else " The log cannot tell this effect.")


class WhatIf(Result):
    """The effect of moving to `setpoints` and staying there, with the disturbances as they are."""

    time: str
    current: dict[str, float]
    setpoints: dict[str, float]
    supported: bool
    """False if the change or the plant's state is outside what the log shows, so that the figures are a guess."""
    notes: list[str]
    outputs: dict[str, Change]
    minutes: list[float] = Field(repr=False)

    def headline(self) -> str:
        moves = [
            f"{n} from {shown(self.current[n])} to {shown(v)}"
            for n, v in self.setpoints.items()
            if v != self.current[n]
        ]
        warning = "" if self.supported else " This is outside what the log supports, so the figures are a guess."
        return f"Once settled, after taking {' and '.join(moves) or 'no setpoint anywhere'}.{warning}"

    def summary(self) -> str:
        return "\n".join([self.headline(), *(f"  {change}" for change in self.outputs.values()), *self.notes])

    def chart(self, output: str) -> "Figure":
        """The expected change in one of the `outputs` over time, as a Plotly figure."""
        from plotly.graph_objects import Figure

        if output not in self.outputs:
            raise InputError(f"{output!r} is not an output. {suggest(output, self.outputs)}")
        return Figure(self._chart(self.outputs[output]).figure())

    def page(self) -> Page:
        parts: list[Any] = [
            *map(str, self.outputs.values()),
            *self.notes,
            list(map(self._chart, self.outputs.values())),
        ]
        tone = "neutral" if self.supported else "bad"
        return Page(f"What if, after {self.time}", self.headline(), tone, {}, [Section("The effects", parts)], FOOTNOTE)

    def _chart(self, output: Change) -> Chart:
        traces = [line("expected", self.minutes, output.path, COLOURS[0])]
        if output.change is not None:
            ends = [self.minutes[0], self.minutes[-1]]
            traces.insert(0, band("95% interval, once settled", ends, [output.low] * 2, [output.high] * 2))
        return Chart(f"Change in {output.label}", "minutes", output.unit, traces)


def what_if(model: PlantModel, log: Log, changes: Mapping[str, float]) -> WhatIf:
    spec, profile, names = model.about.spec, model.about.profile, list(model.about.spec.actions)
    if not (effects := model.effects):
        raise InputError("This model does not hold the uncertainty of its effects. Train it again, with enough time.")
    run, changed = credible_run(log, profile, MOST_ROWS)
    notes = objections(log, profile, model.dynamics.window, run) + unlike_the_log(log, profile, changed)
    if np.isnan(rows := filled(run)).any():
        raise InputError(f"The recent rows cannot show the plant's state. {' '.join(notes)}")
    now, wanted = rows[-1, : len(names)], _wanted(names, rows[-1], changes)
    notes += _outside_support(model, rows[-1], wanted)

    corrected = replace(model, dynamics=effects.dynamics)
    outlook = Outlook(corrected, pad_start(profile.scaled(rows), effects.dynamics.window + RECENT_ROWS))
    both = np.stack([outlook.now, profile.scaled(wanted)])
    held, moved, error = _settled(outlook, effects, both)
    ahead, paths = _paths(outlook, both)
    outputs = {}
    for output, (name, place) in enumerate(zip(spec.outputs, spec.output_places, strict=True)):
        spread, involved = (
            profile.spread[place],
            np.ix_(wanted != now, model.outputs.signals_of(output, model.dynamics.signals)),
        )
        feeding = np.zeros(effects.doubtful.shape, bool)
        feeding[:, model.about.stores] = model.store_gains != 0
        settles, can_tell = not feeding[involved].any(), not effects.doubtful[involved].any()
        change, reach = spread * float(moved[output] - held[output]), STUDENT * spread * float(error[output])
        low, high = (change - reach, change + reach) if can_tell else (-abs(change) - reach, abs(change) + reach)
        limit = spec.limits.get(name)
        outputs[name] = Change(
            change=change if settles else None,
            low=low if settles else None,
            high=high if settles else None,
            now=rows[-1, place],
            settles=settles,
            can_tell=can_tell,
            past_limit=bool(limit and limit.margin(profile.centre[place] + spread * moved[output]) < 0),
            label=spec.label(name),
            unit=spec.unit(name),
            path=(spread * paths[:, output]).tolist(),
        )
    return WhatIf(
        time=log.when(-1),
        current=dict(zip(names, now.tolist(), strict=True)),
        setpoints=dict(zip(names, wanted.tolist(), strict=True)),
        supported=not notes,
        notes=notes,
        outputs=outputs,
        minutes=(ahead * spec.period.total_seconds() / 60).tolist(),
    )


def _wanted(names: list[str], row: np.ndarray, changes: Mapping[str, float]) -> np.ndarray:
    known = {name: match_name(name, names) for name in changes}
    faults = [f"{name!r} is not a setpoint. {suggest(name, names)}" for name, found in known.items() if not found]
    faults += [f"{name} is {value}, not a usable number." for name, value in changes.items() if not abs(value) < 1e30]
    refuse("The change", faults if changes else ["it names no setpoint. Give one, as in --set NAME=VALUE."])
    given = {known[name]: value for name, value in changes.items()}
    return np.array([given.get(name, now) for name, now in zip(names, row, strict=False)], float)


def _outside_support(model: PlantModel, row: np.ndarray, wanted: np.ndarray) -> list[str]:
    spec, profile, found = model.about.spec, model.about.profile, []
    for place, (name, value) in enumerate(zip(spec.actions, wanted, strict=True)):
        low, high = profile.low[place], profile.high[place]
        if value != row[place] and not low <= value <= high:
            found.append(f"{spec.label(name)} at {value:g} is outside the log's {low:.5g} to {high:.5g}.")
        found += [
            f"The log never has {spec.label(name)} between {start:.5g} and {end:.5g}."
            for start, end in profile.holes[place]
            if start < value < end and value != row[place]
        ]
    relations = Constraints.of(spec, profile, [], scaled=False).relations
    broken = relations.excess(wanted, relations.reachable(row[: len(wanted)])) > 0
    if (broken & relations.stated).any():
        found.append("These setpoints break a constraint of the spec.")
    elif broken.any():
        found.append("The log never has these setpoints in this combination.")
    return found


def _settled(outlook: Outlook, effects: Effects, both: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The outputs when holding and after the change, and the standard error of their difference. All are scaled."""
    model, inputs = outlook.model, outlook.with_setpoints(both)
    signals = outlook.settled_signals(both)
    held, moved = model.outputs_of(inputs, signals)
    terms, networks = model.dynamics.terms(inputs), np.diff(model.dynamics.settled_networks(inputs)[0], axis=1)[:, 0]
    draws = [
        (terms[1] - terms[0]) @ effects.gain_errors,
        MEMBER_ERROR * (networks - networks.mean(axis=0)),
        np.outer([1, -1], np.linalg.norm((both[1] - both[0])[:, None] * effects.unseen, axis=0)),
    ]
    errors = [(model.outputs_of(inputs[1], signals[1] + each) - moved).std(axis=0) for each in draws]
    departure = moved - held - _average_effect(model, both[1] - both[0], inputs.shape[1])
    return (
        held,
        moved,
        np.linalg.norm([*errors, STRUCTURAL_ERROR * (moved - held), _CURVATURE_ERROR * departure], axis=0),
    )


def _average_effect(model: PlantModel, move: np.ndarray, width: int) -> np.ndarray:
    """What the same move does around the log's mean."""
    inputs = np.zeros((2, width), np.float32)
    inputs[:, : len(move)] = -move / 2, move / 2
    signals = model.dynamics.terms(inputs) @ model.settled_gains + model.dynamics.settled_networks(inputs)[0].mean(
        axis=0
    )
    return np.diff(model.outputs_of(inputs, signals - signals.mean(axis=0)), axis=0)[0]


def _paths(outlook: Outlook, both: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows ahead, and the outputs' scaled change at each, with the setpoints moving at their step limits."""
    model, dynamics = outlook.model, outlook.model.dynamics
    step = Constraints.of(model.about.spec, model.about.profile, [], scaled=True).step
    terms = np.diff(dynamics.terms(outlook.with_setpoints(both)), axis=0)[0]
    notable = (np.abs(terms @ dynamics.slow) * model.settling > _NOTABLE).any(axis=1)
    length = (
        np.max(np.abs(both[1] - both[0]) / step) + dynamics.window + 3 * dynamics.time_constants[notable].max(initial=0)
    )
    reach = np.arange(1, int(min(length, _LONGEST_PATH)) + 1)[:, None] * step
    ramp = both[1].clip(both[0] - reach, both[0] + reach)
    held, moved = outlook.forecast(np.stack([np.broadcast_to(both[0], ramp.shape), ramp])).outputs
    ahead = np.unique(np.linspace(0, len(ramp), _PATH_POINTS, dtype=int))
    return ahead, np.r_[0 * held[:1], moved - held][ahead]
