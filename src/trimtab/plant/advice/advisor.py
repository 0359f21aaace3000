"""Advice from a trained model and the newest rows."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from trimtab.files.errors import InputError
from trimtab.plant.advice import guard
from trimtab.plant.advice.abstention import credible_run, filled, objections, unlike_the_log
from trimtab.plant.advice.decision import Decider, Decision
from trimtab.plant.advice.outlook import MOST_ROWS, RECENT_ROWS, Outlook
from trimtab.plant.advice.reasons import held_back, recent_changes
from trimtab.plant.advice.whatif import WhatIf, what_if
from trimtab.plant.logs.prepare import Log, Rows, open_log, prepare
from trimtab.plant.models.filters import pad_start
from trimtab.plant.stored import PlantModel
from trimtab.report.page import shown
from trimtab.report.result import Output, Result

_LEADING_BACK = "Advice leads back towards the operators' usual settings, as far as that is safer."
_BROKEN_CONSTRAINT = "The setpoints break a constraint, and no allowed move mends that. Bring them back by hand."
_FAILED = "cuts the risk of relying on a model that has failed"
_REQUIRED = "cuts the risk of running outside its allowed range"
_PLANNED = "is one part of a plan over time that is expected to gain as a whole"


class LimitOutlook(BaseModel):
    now: float
    expected: float
    """Once settled, if the advice is followed."""
    margin: float
    """From `expected` to the nearer bound. Negative past it."""
    risk_percent: float
    """The expected share of the coming rows that are past the limit."""


class Advice(Result):
    """For the row after the newest."""

    time: str
    current: dict[str, float]
    setpoints: dict[str, float]
    """Inside the range, and within reach of `current` by the next advice. The current values, if it abstains."""
    abstained: bool
    leading_back: bool = False
    """Whether a promise or the model has failed, so that advice leads towards the operators' usual settings."""
    reasons: list[str]
    heading: dict[str, float] = {}
    """Where the moves lead, if they are followed row after row."""
    expected_change: float | None = None
    """In the objective once settled, against holding the setpoints."""
    expected_change_percent: float | None = None
    limits: dict[str, LimitOutlook] = {}

    def summary(self) -> str:
        lines = [f"{'No advice' if self.abstained else 'Advice'} after {self.time}:"]
        for name, now in self.current.items():
            moves = self.setpoints[name] != now
            lines.append(
                f"  {name}: {shown(now)} -> {shown(self.setpoints[name])}"
                if moves
                else f"  {name}: hold at {shown(now)}"
            )
        lines += self.reasons
        lines += [
            f"{name} is expected at {shown(o.expected, 4)}, and past its limit {o.risk_percent:.0f}% of the time."
            for name, o in self.limits.items()
        ]
        return "\n".join(lines)


class Advisor:
    """Has no memory: the same rows always give the same advice."""

    def __init__(self, model: PlantModel) -> None:
        self.model, self.spec, self.profile = model, model.about.spec, model.about.profile
        self.formulas, self._decider = model.outputs.formulas, Decider.of(model)
        self.past = max(model.dynamics.window + RECENT_ROWS - 1, model.policy.window, guard.WATCHED_ROWS)
        """How many rows give advice all that it needs."""

    @staticmethod
    def load(path: str | Path) -> "Advisor":
        """`path` is the folder that `train` wrote."""
        return Advisor(PlantModel.load(path))

    def advise(self, recent_rows: Rows, **settings: str | None) -> Advice:
        """`recent_rows` is a polars or pandas frame, or files. 64 rows are always enough.

        `settings` are table keys, such as `date_order`, for rows that are written otherwise than the log was.
        """
        spec = self.spec.with_options(settings)
        return self.advise_on(prepare(open_log(recent_rows, spec), spec, self.formulas))

    def whatif(self, recent_rows: Rows, changes: Mapping[str, float], **settings: str | None) -> WhatIf:
        """What moving the setpoints in `changes` to those values would do, against holding them."""
        spec = self.spec.with_options(settings)
        return what_if(self.model, prepare(open_log(recent_rows, spec), spec, self.formulas), changes)

    def warm_up(self) -> None:
        """Advises on the log's mean row, so that the first real advice is as quick as the rest."""
        self._advice(np.tile(self.profile.centre, (self.past, 1)), np.zeros(1), [], {"time": "", "current": {}})

    def advise_on(self, log: Log) -> Advice:
        names = list(self.spec.actions)
        now = filled(log.setpoints[-self.past :])[-1]
        if unknown := [name for name, value in zip(names, now, strict=True) if np.isnan(value)]:
            raise InputError(
                f"The recent rows have no value of {', '.join(unknown)}, so there is nothing to hold or move. Add it."
            )
        known: dict[str, Any] = {"time": log.when(-1), "current": dict(zip(names, now.tolist(), strict=True))}
        run, changed = credible_run(log, self.profile, MOST_ROWS)
        reasons = objections(log, self.profile, self.model.policy.window, run)
        if self.model.policy.needs_time_of_day and not log.dated:
            reasons.append("The advice depends on the time of day, and these rows' times have no date.")
        if always := self.model.about.hold_reason:
            reasons.insert(0, f"No gain was shown in training. {always}")
        if reasons:
            return Advice(**known, setpoints=known["current"], abstained=True, reasons=reasons)
        rows = filled(run)
        return self._advice(rows, log.time_of_day(np.array([-1])), unlike_the_log(log, self.profile, changed), known)

    def _advice(self, rows: np.ndarray, time_of_day: np.ndarray, strange: list[str], known: dict[str, Any]) -> Advice:
        names, outlook = list(self.spec.actions), Outlook(self.model, pad_start(self.profile.scaled(rows), self.past))
        alarm, now = guard.check(outlook, self._decider.limits, strange), rows[-1, : len(names)]
        decision = self._decider.decide(outlook, rows[-1], time_of_day, bool(alarm.reasons))
        if stranded := self._stranded(now, advised := decision.setpoints):
            return Advice(**known, setpoints=known["current"], abstained=True, reasons=stranded)
        grid = self._decider.exact.grid
        heading = grid.nearest(self.profile.unscaled(decision.heading))
        heading = np.where((heading - advised) * (advised - now) > 0, heading, advised)  # rounding may leave it short
        for place in np.flatnonzero(grid.spacing).tolist():  # 3 times 0.1 is not 0.3
            advised[place], heading[place] = float(f"{advised[place]:.12g}"), float(f"{heading[place]:.12g}")
        reasons = [*alarm.reasons, _LEADING_BACK] if alarm.reasons else []
        for purpose in decision.purposes:
            place = purpose.setpoint
            otherwise = _FAILED if alarm.reasons else _REQUIRED if decision.required[place] else _PLANNED
            reasons.append(purpose.sentence(self.spec, heading[place], otherwise))
        reasons = reasons or ["The setpoints are where the model would have them."]
        if not alarm.reasons:
            reasons += held_back(outlook, self._decider.limits, decision.heading, self._decider.scaled)
            reasons += recent_changes(outlook) if decision.purposes else []
        return Advice(
            **known,
            setpoints=dict(zip(names, advised.tolist(), strict=True)),
            abstained=False,
            leading_back=bool(alarm.reasons),
            reasons=reasons,
            heading=dict(zip(names, heading.tolist(), strict=True)),
            **self._expectations(outlook, rows[-1], decision, alarm),
        )

    def _expectations(
        self, outlook: Outlook, row: np.ndarray, decision: Decision, alarm: guard.Alarm
    ) -> dict[str, Any]:
        """A cycle or a store does not settle, so what is expected of it is read from the end of its plan."""
        path, places = decision.path, self.spec.output_places
        if self.model.policy.cycles or self.model.about.stores:
            coming = outlook.forecast(np.stack([np.broadcast_to(outlook.now, path.shape), path]))
            held, followed = coming.outputs[:, -len(path) // 4 :].mean(axis=1)
        else:
            coming = outlook.forecast(path[None])
            held, followed = outlook.settled(np.stack([outlook.now, decision.heading])).outputs
        centre, spread, limits = self.profile.centre, self.profile.spread, {}
        for limit in self._decider.limits:
            place, risk = places[limit.output], outlook.risk(limit, coming, coming=True)[-1].mean()
            expected = centre[place] + spread[place] * float(followed[limit.output])
            limits[limit.name] = LimitOutlook(
                now=row[place],
                expected=expected,
                margin=self.spec.limits[limit.name].margin(expected),
                risk_percent=100 * max(risk, alarm.past_limit.get(limit.name, 0)),
            )
        change = spread[places[0]] * float(followed[0] - held[0])
        percent = 100 * change / (abs(centre[places[0]]) or spread[places[0]])
        return {"expected_change": change, "expected_change_percent": percent, "limits": limits}

    def _stranded(self, now: np.ndarray, advised: np.ndarray) -> list[str]:
        """A setpoint may be so far outside its range that no move keeps both the range and the step limit."""
        return [
            f"{name} is {current:.5g}, and no allowed move brings it inside its range of "
            f"{action.min:g} to {action.max:g}. Bring it back by hand."
            for (name, action), current, value in zip(self.spec.actions.items(), now, advised, strict=True)
            if not action.min <= value <= action.max
        ] or ([] if self._decider.exact.keeps(advised) else [_BROKEN_CONSTRAINT])


def advise(model: str | Path, recent_rows: Rows, **settings: str | None) -> Advice:
    """Load a model, and advise once."""
    return Advisor.load(model).advise(recent_rows, **settings)


def whatif(model: str | Path, recent_rows: Rows, changes: Mapping[str, float], out: str | Path | None = None) -> WhatIf:
    """Load a model, and ask it one question."""
    output, result = Output(out), Advisor.load(model).whatif(recent_rows, changes)
    output.write(result, result.page)
    return result
