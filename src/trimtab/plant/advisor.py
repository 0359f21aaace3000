"""Advice from a trained model and the newest rows."""

import math
from pathlib import Path
from typing import Any

import jax
import numpy as np
from pydantic import BaseModel

from trimtab.files.errors import InputError
from trimtab.plant.abstention import credible_run, filled, objections
from trimtab.plant.fence import Fence
from trimtab.plant.logs.prepare import Log, Rows, open_log, prepare
from trimtab.plant.outlook import RECENT_ROWS, Outlook, outlook
from trimtab.plant.risk import Allowance, scaled_limits
from trimtab.plant.stored import PlantModel
from trimtab.plant.world import settling_rows
from trimtab.report.page import shown
from trimtab.report.result import Result

_MOST_PLANNED_ROWS = 24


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
    """Inside the range, and within one step of `current`. The current values, if the advisor abstains."""
    abstained: bool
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
        self.formulas, self._limits = model.about.formulas, scaled_limits(self.spec, self.profile)
        self._fence, scaled = (Fence.of(self.spec, self.profile, model.about.held, scaled) for scaled in (False, True))
        window = model.world.model.edges[-1]
        self.past = max(window + RECENT_ROWS - 1, model.policy.window)
        self._planned = min(max(settling_rows(scaled, 0), 8), _MOST_PLANNED_ROWS)
        self._ahead = self._planned + window
        self._parts = jax.device_put((model.world, model.policy, scaled))

    @staticmethod
    def load(path: str | Path) -> "Advisor":
        """`path` is the folder that `train` wrote."""
        return Advisor(PlantModel.load(path))

    def advise(self, recent_rows: Rows) -> Advice:
        """`recent_rows` is a polars or pandas frame, or files. 64 rows are always enough."""
        return self.advise_on(prepare(open_log(recent_rows, self.spec), self.spec, self.formulas))

    def warm_up(self) -> None:
        """Compiles now, so that the first advice is as quick as the rest."""
        self._outlook(np.zeros((self.past, len(self.spec.names)), np.float32))

    def _outlook(self, scaled: np.ndarray) -> Outlook:
        return Outlook(*map(np.asarray, outlook(*self._parts, scaled, self._planned, self._ahead)))

    def advise_on(self, log: Log) -> Advice:
        names = list(self.spec.actions)
        now = filled(log.setpoints[-self.past :])[-1]
        if unknown := [name for name, value in zip(names, now, strict=True) if np.isnan(value)]:
            raise InputError(
                f"The recent rows have no value of {', '.join(unknown)}, so there is nothing to hold or move. Add it."
            )
        known: dict[str, Any] = {"time": log.when(-1), "current": dict(zip(names, now.tolist(), strict=True))}
        reasons = objections(log, self.profile, self.model.policy.window)
        if (always := self.model.about.hold_reason) or reasons:
            reasons = [f"No gain was shown in training. {always}"] * bool(always) + reasons
            return Advice(**known, setpoints=known["current"], abstained=True, reasons=reasons)
        rows = filled(credible_run(log, self.profile, self.past))
        scaled = self.profile.scaled(np.pad(rows, ((self.past - len(rows), 0), (0, 0)), "edge"))
        view = self._outlook(scaled)
        # The wish comes back in single precision, which must not pass for a move.
        wish = np.where(
            np.isfinite(view.wish) & (view.wish != scaled[-1, : len(names)]), self.profile.unscaled(view.wish), now
        )
        advised, heading = (
            self._fence.move(rows[-1], wish, self.model.policy.stepwise),
            self.profile.unscaled(view.heading),
        )
        if stranded := self._stranded(now, advised):
            return Advice(**known, setpoints=known["current"], abstained=True, reasons=stranded)
        place = self.spec.output_places[0]
        changes = self.profile.spread[place] * (view.mean[1:, -1, 0] - view.mean[0, -1, 0]).astype(float)
        risks = {limit.name: self._risks(limit, view) for limit in self._limits}
        return Advice(
            **known,
            setpoints=dict(zip(names, advised.tolist(), strict=True)),
            abstained=False,
            reasons=self._reasons(now, advised, heading, risks, changes),
            heading=dict(zip(names, heading.tolist(), strict=True)),
            expected_change=changes[0],
            expected_change_percent=100 * changes[0] / (abs(self.profile.centre[place]) or self.profile.spread[place]),
            limits={one.name: self._limit_outlook(one, rows[-1], view, risks[one.name][1]) for one in self._limits},
        )

    def _stranded(self, now: np.ndarray, advised: np.ndarray) -> list[str]:
        """A setpoint may be so far outside its range that no move keeps both the range and the step limit."""
        return [
            f"{name} is {current:.5g}, and no allowed move brings it inside its range of "
            f"{action.min:g} to {action.max:g}. Bring it back by hand."
            for (name, action), current, value in zip(self.spec.actions.items(), now, advised, strict=True)
            if not action.min <= value <= action.max
        ]

    def _risks(self, limit: Allowance, view: Outlook) -> list[float]:
        """In percent, for each of the outlook's cases."""
        deviations = limit.excess(view.mean) / view.spread[..., limit.output] * math.sqrt(limit.rows / 2)
        return [50 * sum(math.erfc(-z) for z in case) / len(case) for case in deviations.tolist()]

    def _limit_outlook(self, limit: Allowance, row: np.ndarray, view: Outlook, risk: float) -> LimitOutlook:
        place = self.spec.output_places[limit.output]
        expected = self.profile.centre[place] + self.profile.spread[place] * float(view.mean[1, -1, limit.output])
        margin = self.spec.limits[limit.name].margin(expected)
        return LimitOutlook(now=row[place], expected=expected, margin=margin, risk_percent=risk)

    def _reasons(
        self,
        now: np.ndarray,
        advised: np.ndarray,
        heading: np.ndarray,
        risks: dict[str, list[float]],
        changes: np.ndarray,
    ) -> list[str]:
        """What each setpoint that moves is expected to bring by itself, the largest effect first."""
        reasons, names = [], list(self.spec.actions)
        moving = np.flatnonzero(advised != now).tolist()
        for place in sorted(moving, key=lambda place: self.spec.sign * changes[1 + place]):
            change = changes[1 + place]
            effects = [f"{'lowers' if change < 0 else 'raises'} {self.spec.objective} by {abs(change):.3g}"]
            for name, cases in risks.items():
                before, after = cases[0], cases[2 + place]
                if before - after > 1:
                    effects.append(f"cuts the risk on {name} from {before:.0f}% to {after:.0f}%")
            reasons.append(f"Taking {names[place]} towards {heading[place]:.4g} {', and '.join(effects)}.")
        return reasons or ["The setpoints are where the model would have them."]


def advise(model: str | Path, recent_rows: Rows) -> Advice:
    """Load a model, and advise once."""
    return Advisor.load(model).advise(recent_rows)
