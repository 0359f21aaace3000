"""A contest's findings in engineering units."""

import math
from typing import Any

import numpy as np

from trimtab.files.settings import spell_duration
from trimtab.plant import results
from trimtab.plant.contest import Contest, Entry
from trimtab.plant.models.causes import UNTESTED
from trimtab.plant.models.checks import over_log, predict
from trimtab.plant.trials import Trial

_CURVE_POINTS = 15
_WORTH_SEEING = 0.005
"""The share of the objective that a step test is sized to resolve."""
_TEST_ERRORS = 3
"""A step test shows an effect that is this many standard errors large."""
_FEWEST_STEPS, _MOST_STEPS = 12, 100


class Evidence:
    def __init__(self, contest: Contest) -> None:
        self.contest, self.data, self.spec, self.profile = (
            contest,
            contest.data,
            contest.data.spec,
            contest.data.profile,
        )
        self.centre, self.spread = (
            np.array(values)[self.spec.output_places] for values in (self.profile.centre, self.profile.spread)
        )
        self.objective = self.centre[0] + self.spread[0] * self.data.outputs[:, 0].astype(float)
        self.size = np.abs(self.objective).mean() or 1.0

    def fields(self, entries: list[Entry], winner: Entry | None) -> dict[str, Any]:
        contest, trial, effects = self.contest, winner.trial if winner else None, self.effects()
        return {
            "method": winner.name if winner else "hold",
            "verdict": "gain" if winner else "no_gain_shown",
            "gain_percent": self.interval(trial) if trial else results.Interval(low=0, estimate=0, high=0),
            "reason": self.reason(entries, winner),
            "objective": self.spec.objective,
            "goal": "lower" if self.spec.minimize else "raise",
            "operators_mean": self.objective.mean(),
            "limits": [self.risk(place, trial) for place in range(len(contest.limits))],
            "model": contest.referee.name,
            "window_rows": self.data.window,
            "horizon_rows": contest.proving.horizon,
            "refitted": contest.proving.data is self.data,
            "held_setpoints": contest.held,
            "candidates": [self.candidate(entry) for entry in entries],
            "effects": effects,
            "load_bands": self.load_bands(trial) if trial else [],
            "forecasts": self.forecasts(),
            "step_tests": self.step_tests(effects, every=not winner),
            "rows": len(self.data),
        }

    def interval(self, trial: Trial) -> results.Interval:
        low, estimate, high = 100 * np.array(self.contest.gain(trial)) * self.spread[0] / self.size
        return results.Interval(low=low, estimate=estimate, high=high)

    def reason(self, entries: list[Entry], winner: Entry | None) -> str:
        if winner:
            return f"Of the candidates that kept the limits and surely gained on held-out time, {winner.name} did best."
        if self.contest.obstacle:
            return self.contest.obstacle
        trials = [entry.trial for entry in entries if entry.trial and entry.name != "hold"]
        if not trials:
            return f"The {entries[0].name} method was not tried, as {entries[0].remark}. Try --method auto."
        if any(trial.keeps(self.contest.limits) for trial in trials):
            return "No candidate's gain was surely above zero."
        return "No candidate kept the limits on held-out time."

    def risk(self, place: int, trial: Trial | None) -> results.LimitRisk:
        limit = self.contest.limits[place]
        setting = self.spec.limits[limit.name]
        return results.LimitRisk(
            name=limit.name,
            limit=f"{setting}{f', averaged over {spell_duration(setting.average)}' if setting.average else ''}",
            operators_percent=100 * limit.operators_rate,
            allowed_percent=100 * limit.rate,
            advised_percent=100 * trial.rate(place) if trial else None,
        )

    def candidate(self, entry: Entry) -> results.Candidate:
        limits, trial = self.contest.limits, entry.trial if not self.contest.obstacle else None
        return results.Candidate(
            method=entry.name,
            gain_percent=self.interval(trial) if trial else None,
            past_limit_percent={limit.name: 100 * trial.rate(place) for place, limit in enumerate(limits)}
            if trial
            else {},
            keeps_limits=trial.keeps(limits) if trial else None,
            remark=entry.remark or ("" if trial else "no model could judge it"),
        )

    def effects(self) -> list[results.Effect]:
        contest, found = self.contest, []
        for place, setpoint in enumerate(self.spec.actions):
            low, high = np.quantile(self.data.setpoints[:, place], [0.02, 0.98])
            tried = np.linspace(low, high, _CURVE_POINTS)
            inputs = np.zeros((_CURVE_POINTS, self.data.window, self.spec.input_count), np.float32)
            inputs[..., place] = tried[:, None]
            curves = np.asarray(predict(contest.proving.world.model, inputs)[0])[:, :, 0]
            values = self.profile.centre[place] + self.profile.spread[place] * tried
            for output, name in enumerate(self.spec.outputs):
                if name == setpoint:
                    continue
                trusted = contest.referee.confirmed(output) and not contest.untrusted[place, output]
                own = self.centre[output] + self.spread[output] * curves[..., output]
                mean, doubt = own.mean(axis=0), 2 * (own - own.mean(axis=1, keepdims=True)).std(axis=0, ddof=1)
                direction = _direction(own, self.spread[output]) if trusted else "cannot_tell"
                curve = np.c_[values, mean - doubt, mean, mean + doubt].tolist() if trusted else []
                found.append(results.Effect(setpoint=setpoint, output=name, direction=direction, curve=curve))
        return found

    def load_bands(self, trial: Trial) -> list[results.LoadBand]:
        if not self.spec.load_column:
            return []
        place, data = self.spec.names.index(self.spec.load_column), self.contest.proving.data
        load = self.profile.unscaled(data.inputs[trial.rows])[..., place]
        edges, settled = np.unique(np.quantile(load, np.linspace(0, 1, 5))), np.s_[:, -trial.savings.shape[-1] :]
        band = np.clip(np.searchsorted(edges, load, "right") - 1, 0, max(len(edges) - 2, 0))
        objective = np.abs(self.centre[0] + self.spread[0] * data.outputs[trial.rows, 0])
        # Each band is discounted as the whole estimate is.
        savings = trial.savings.mean(axis=0) * self.spread[0] * self.contest.gain(trial)[1] / trial.savings.mean()
        past, theirs = (
            (excess > 0).any(axis=0) * np.ones(load.shape) for excess in (trial.excess, trial.operators_excess)
        )
        return [
            results.LoadBand(
                low=load[inside].min(),
                high=load[inside].max(),
                gain_percent=100 * savings[inside[settled]].mean() / objective[inside].mean(),
                past_limit_percent=100 * past[..., inside].mean(),
                operators_past_limit_percent=100 * theirs[inside].mean(),
            )
            for inside in (band == number for number in np.unique(band[settled]))
        ]

    def forecasts(self) -> list[results.Forecast]:
        """The model is told the setpoints and disturbances to come, and carries forward a share of its last error."""
        referee, ahead = self.contest.referee, max(self.data.window // 2, 1)

        def errors(data: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            missed = data.outputs - over_log(referee.model, data, data.inputs)[0].mean(axis=0)
            rows = np.flatnonzero(data.streak >= min(data.window + ahead, data.streak.max()))
            return missed[rows - ahead], missed[rows], data.outputs[rows] - data.outputs[rows - ahead]

        before, after, _ = errors(self.contest.earlier)
        carried = (before * after).sum(axis=0) / ((before**2).sum(axis=0) + 1e-9)
        before, after, change = errors(self.contest.later)
        model, no_change = (
            self.spread * np.sqrt((error**2).mean(axis=0)) for error in (after - carried * before, change)
        )
        return [
            results.Forecast(
                output=name,
                rows_ahead=ahead,
                model_error=model[place],
                no_change_error=no_change[place],
                realised_share=check.share if check.error < UNTESTED else None,
                realised_error=check.error if check.error < UNTESTED else None,
            )
            for place, (name, check) in enumerate(zip(self.spec.outputs, referee.realised, strict=True))
            if self.spec.output_places[place] >= self.spec.input_count
        ]

    def step_tests(self, effects: list[results.Effect], every: bool) -> list[results.StepTest]:
        """Sized from how much the objective differs between one stretch and the next, for no reason that is known."""
        data, hold = self.data, max(self.data.window, 8)
        missed = (data.outputs - over_log(self.contest.referee.model, data, data.inputs)[0].mean(axis=0))[data.ends]
        responding = int(np.argmax(np.array(self.spec.output_places) >= self.spec.input_count))
        means = missed[: len(missed) // hold * hold, responding].reshape(-1, hold).mean(axis=1)
        noise = (
            np.diff(means).std() * self.spread[responding] / (abs(self.centre[responding]) or self.spread[responding])
        )
        steps = int(np.clip(math.ceil((_TEST_ERRORS * noise / _WORTH_SEEING) ** 2), _FEWEST_STEPS, _MOST_STEPS))
        unknown = {
            effect.setpoint
            for effect in effects
            if effect.direction == "cannot_tell" and effect.output == self.spec.objective
        }
        return [
            results.StepTest(
                setpoint=name,
                size=min(
                    max(self.profile.spread[place], (action.max - action.min) / 20), (action.max - action.min) / 4
                ),
                hold=spell_duration(hold * self.spec.period),
                steps=steps,
                output=self.spec.outputs[responding],
                resolves_percent=100 * _TEST_ERRORS * noise / math.sqrt(steps),
            )
            for place, (name, action) in enumerate(self.spec.actions.items())
            if every or name in unknown
        ]


def _direction(curves: np.ndarray, spread: float) -> results.Direction:
    """`curves` is (members, points). A rise or a fall counts if the members agree on it, and it is not tiny."""
    changes = curves[:, None, :] - curves[:, :, None]
    sure = np.triu(np.abs(changes.mean(axis=0)) > 3.5 * changes.std(axis=0, ddof=1) + 0.05 * spread)
    rises, falls = (sure & (changes.mean(axis=0) > 0)).any(), (sure & (changes.mean(axis=0) < 0)).any()
    return "mixed" if rises and falls else "raises" if rises else "lowers" if falls else "cannot_tell"
