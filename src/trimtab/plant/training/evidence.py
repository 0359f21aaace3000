"""Training's findings in engineering units."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from trimtab.files.settings import spell_duration
from trimtab.plant import results
from trimtab.plant.evaluation.estimates import Evaluation
from trimtab.plant.models.dataset import Dataset
from trimtab.plant.models.limits import ScaledLimit, allowed_risk
from trimtab.plant.spec import Action
from trimtab.plant.training.effects import settled_effects
from trimtab.plant.training.learning import Learned, Tested

_WORTH_SEEING = 0.005
"""The share of the objective that a step test is sized to resolve."""
_TEST_ERRORS = 3
"""A step test shows an effect that is this many standard errors large."""
_FEWEST_STEPS, _MOST_STEPS = 12, 100


@dataclass(frozen=True)
class Evidence:
    data: Dataset
    learned: Learned

    @cached_property
    def centre(self) -> np.ndarray:
        return np.array(self.data.profile.centre)[self.data.spec.output_places]

    @cached_property
    def spread(self) -> np.ndarray:
        return np.array(self.data.profile.spread)[self.data.spec.output_places]

    @cached_property
    def objective(self) -> np.ndarray:
        return self.centre[0] + self.spread[0] * self.data.outputs[:, 0].astype(float)

    @cached_property
    def limits(self) -> list[ScaledLimit]:
        return allowed_risk(self.data)[: len(self.data.spec.limits)]

    def fields(self) -> dict[str, Any]:
        learned, spec, tested = self.learned, self.data.spec, self.learned.tested
        shown, method = learned.evaluation if learned.advises else None, learned.candidate and learned.candidate.method
        effects = settled_effects(tested) if tested else []
        gain = self.interval(shown) if shown else results.Interval(low=0, estimate=0, high=0)
        return {
            "method": method if shown else "hold",
            "verdict": learned.verdict,
            "gain_percent": gain,
            "gain_a_year": results.Money.of(spec, gain, np.abs(self.objective).mean()) if shown else None,
            "labels": {name: spec.label(name) for name in spec.names if spec.label(name) != name},
            "contradicted": self.contradicted(tested) if tested else [],
            "reason": learned.reason,
            "objective": spec.objective,
            "goal": "lower" if spec.minimize else "raise",
            "operators_mean": self.objective.mean(),
            "limits": [self.risk(place, shown) for place in range(len(self.limits))],
            "model": "ensemble" if tested and tested.fitted.dynamics.ensemble else "response",
            "window_rows": tested.fitted.dynamics.window if tested else 0,
            "horizon_rows": tested.fitted.settling_rows if tested else 0,
            "held_setpoints": tested.held if tested else list(spec.actions),
            "candidates": [self.candidate(method, learned.evaluation)] if method and learned.evaluation else [],
            "effects": effects,
            "load_bands": self.load_bands(shown) if shown else [],
            "forecasts": self.forecasts(tested) if tested else [],
            "step_tests": self.step_tests(tested, effects, every=not shown) if tested else [],
            "rows": len(self.data),
        }

    def contradicted(self, tested: Tested) -> list[str]:
        spec, columns = self.data.spec, tested.fitted.dynamics.signals.columns
        return [
            f"The spec says that {spec.label(spec.names[known.setpoint])} {'raises' if known.sign > 0 else 'lowers'} "
            f"{spec.label(spec.names[columns[known.signal]])}, but the log shows the opposite. Check its tag and units."
            for known in tested.contradicted
        ]

    def interval(self, evaluation: Evaluation) -> results.Interval:
        low, estimate, high = (
            100 * np.array(evaluation.interval) * self.spread[0] / (np.abs(self.objective).mean() or 1)
        )
        return results.Interval(low=low, estimate=estimate, high=high)

    def risk(self, place: int, evaluation: Evaluation | None) -> results.LimitRisk:
        limit = self.limits[place]
        setting = self.data.spec.limits[limit.name]
        return results.LimitRisk(
            name=limit.name,
            limit=f"{setting}{f', averaged over {spell_duration(setting.average)}' if setting.average else ''}",
            operators_percent=100 * limit.operators_rate,
            allowed_percent=100 * limit.rate,
            advised_percent=100 * evaluation.rate(place) if evaluation else None,
        )

    def candidate(self, method: str, evaluation: Evaluation | None) -> results.Candidate:
        if not (evaluation and self.learned.tested):
            remark = "no model could judge it"
            return results.Candidate(
                method=method, gain_percent=None, past_limit_percent={}, keeps_limits=None, remark=remark
            )
        return results.Candidate(
            method=method,
            gain_percent=self.interval(evaluation),
            past_limit_percent={limit.name: 100 * evaluation.rate(place) for place, limit in enumerate(self.limits)},
            keeps_limits=evaluation.keeps(self.learned.tested.corrected.limits),
            remark="",
        )

    def load_bands(self, evaluation: Evaluation) -> list[results.LoadBand]:
        """The operators' risk is that of the whole log. The bands' gains are shifted to average to the estimate."""
        spec, count = self.data.spec, len(self.limits)
        if not spec.load_column:
            return []
        place = spec.names.index(spec.load_column)
        load = self.data.profile.centre[place] + self.data.profile.spread[place] * self.data.values[:, place].astype(
            float
        )
        edges = np.unique(np.quantile(load, np.linspace(0, 1, 5)))
        band = np.clip(np.searchsorted(edges, load, "right") - 1, 0, max(len(edges) - 2, 0))
        savings = (evaluation.savings - evaluation.savings.mean() + evaluation.gain) * self.spread[0]
        theirs = np.array([limit.excess(self.data.outputs) > 0 for limit in self.limits]).reshape(count, len(load))
        return [
            results.LoadBand(
                low=load[inside].min(),
                high=load[inside].max(),
                gain_percent=100
                * savings[inside[evaluation.settled_rows]].mean()
                / (np.abs(self.objective[inside]).mean() or 1),
                past_limit_percent=100 * (evaluation.excess[:count, inside[evaluation.rows]] > 0).any(axis=0).mean(),
                operators_past_limit_percent=100 * theirs[:, inside].any(axis=0).mean(),
            )
            for inside in (band == number for number in np.unique(band[evaluation.settled_rows]))
        ]

    @cached_property
    def errors(self) -> np.ndarray:
        """(rows, outputs): the fitted model's, when it is told only the inputs."""
        assert self.learned.tested
        fitted = self.learned.tested.fitted
        inputs = fitted.dynamics.inputs_of(self.data.values)
        return self.data.outputs - fitted.outputs_of(inputs, fitted.dynamics.response(inputs))[:, : len(self.spread)]

    def forecasts(self, tested: Tested) -> list[results.Forecast]:
        """The model is told the setpoints and disturbances to come, and carries forward a share of its last error."""
        ahead, split, errors = tested.fitted.dynamics.window // 2, self.data.split, self.errors
        rows = np.flatnonzero(self.data.with_history(2 * ahead))
        earlier, later = rows[rows < split], rows[rows >= split]
        carried = (errors[earlier] * errors[earlier - ahead]).sum(axis=0) / ((errors[earlier] ** 2).sum(axis=0) + 1e-9)
        model, no_change = (
            self.spread * np.sqrt((error**2).sum(axis=0) / max(len(later), 1))
            for error in (
                errors[later] - carried * errors[later - ahead],
                self.data.outputs[later] - self.data.outputs[later - ahead],
            )
        )
        found = []
        for output, name in enumerate(self.data.spec.outputs):
            if signals := tested.fitted.signals_of(output):
                best = min((tested.calibrations[signal] for signal in signals), key=lambda each: each.error)
                share, error = (best.slope, best.error) if best.tested else (None, None)
                errors_of = {"model_error": model[output], "no_change_error": no_change[output]}
                found.append(
                    results.Forecast(
                        output=name, rows_ahead=ahead, realised_share=share, realised_error=error, **errors_of
                    )
                )
        return found

    def step_tests(self, tested: Tested, effects: list[results.Effect], every: bool) -> list[results.StepTest]:
        """Sized from how much an output differs between one stretch and the next, for no reason that is known."""
        spec, profile, hold = self.data.spec, self.data.profile, max(tested.fitted.dynamics.window // 2, 8)
        output = next(place for place in range(len(spec.outputs)) if tested.fitted.signals_of(place))
        means = self.errors[: len(self.data) // hold * hold, output].reshape(-1, hold).mean(axis=1)
        noise = np.diff(means).std() * self.spread[output] / (abs(self.centre[output]) or self.spread[output])
        steps = int(np.clip(math.ceil((_TEST_ERRORS * noise / _WORTH_SEEING) ** 2), _FEWEST_STEPS, _MOST_STEPS))
        unknown = {e.setpoint for e in effects if e.direction == "cannot_tell" and e.output == spec.objective}
        return [
            results.StepTest(
                setpoint=name,
                size=_step_size(action, spread, holes),
                hold=spell_duration(hold * spec.period),
                steps=steps,
                output=spec.outputs[output],
                resolves_percent=100 * _TEST_ERRORS * noise / math.sqrt(steps),
            )
            for (name, action), spread, holes in zip(spec.actions.items(), profile.spread, profile.holes, strict=False)
            if every or name in unknown
        ]


def _step_size(action: Action, spread: float, holes: list[tuple[float, float]]) -> float:
    """A setpoint that has only some levels, such as a switch, goes from one to the next."""
    size = min(max(spread, (action.max - action.min) / 20), (action.max - action.min) / 4)
    if level := action.resolution or min((end - start for start, end in holes), default=0):
        return level * max(round(size / level), 1)
    return size
