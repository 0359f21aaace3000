"""The report of `plant train`, for a plant's manager."""

import numpy as np

from trimtab.plant.contest import Entry
from trimtab.plant.reports.inspection import FOOTNOTE, dropped_section
from trimtab.plant.results import Trained
from trimtab.plant.spec import Spec
from trimtab.report.charts import COLOURS, Chart, band, bars, line, training_curves
from trimtab.report.page import Grid, Page, Section, shown

_METHODS = {
    "response": "A schedule from a step-response model",
    "ensemble": "A policy optimised through an ensemble of networks",
    "bcq": "Constrained BCQ",
    "hold": "Holding the setpoints",
}
_DIRECTIONS = {
    "raises": "raises it",
    "lowers": "lowers it",
    "mixed": "raises or lowers it, by level",
    "cannot_tell": "the log cannot tell",
}
_CURVES = {
    "value": "The reward critic's value",
    "reward_critic_loss": "The reward critic's loss",
    "cost_critic_loss": "The cost critic's loss",
    "vae_loss": "The VAE's loss",
    "multiplier": "The Lagrange multiplier",
}
_MOST_CURVES = 24


def training_page(result: Trained, spec: Spec, entries: list[Entry]) -> Page:
    gain, shown_gain = result.gain_percent, result.verdict == "gain"
    bcq = next((entry.history for entry in entries if entry.name == "bcq"), [])
    risks = [
        [
            r.name,
            r.limit,
            *(None if p is None else round(p, 2) for p in (r.operators_percent, r.allowed_percent, r.advised_percent)),
        ]
        for r in result.limits
    ]
    tests = [str(test) for test in result.step_tests]
    sections = [
        Section("Tried on the simulated boiler", [str(result.closed_loop)] if result.closed_loop else []),
        Section(
            "Time past each limit",
            [Grid(["Column", "Limit", "Operators, %", "Allowed, %", "With advice, %"], risks)]
            if risks
            else ["The spec has no limits."],
        ),
        Section(
            "Step tests that would settle what the log cannot",
            [*tests, "Stay inside the limits, and train again on the log that results."] if tests else [],
        ),
        _load_bands(result, spec),
        _effects(result, spec),
        _forecasts(result),
        _candidates(result),
        Section("BCQ's training", [training_curves(bcq, "updates", _CURVES)] if bcq else []),
        dropped_section(result.dropped),
    ]
    figures = {
        "Expected gain": f"{gain.estimate:.3g}%" if shown_gain else "none shown",
        **({"Interval": f"{gain.low:.3g}% to {gain.high:.3g}%"} if shown_gain else {}),
        f"Operators' mean {result.objective}": shown(result.operators_mean),
        "Method": result.method,
        "Rows": shown(result.rows),
    }
    return Page(
        f"Setpoint advice for {result.objective}",
        result.headline(),
        "good" if shown_gain else "neutral",
        figures,
        sections,
        FOOTNOTE,
    )


def _load_bands(result: Trained, spec: Spec) -> Section:
    if not result.load_bands:
        return Section("", [])
    bands, labels = result.load_bands, [f"{band.low:.4g} to {band.high:.4g}" for band in result.load_bands]
    gains = [bars("gain", labels, [band.gain_percent for band in bands])]
    risks = [
        bars("operators", labels, [band.operators_past_limit_percent for band in bands], "#8a94a0"),
        bars("with advice", labels, [band.past_limit_percent for band in bands], COLOURS[0]),
    ]
    load = spec.load_column or ""
    return Section(
        "Gain and risk by load",
        [[Chart("Gain", load, "%", gains), *[Chart("Time past any limit", load, "%", risks)] * bool(spec.limits)]],
    )


def _effects(result: Trained, spec: Spec) -> Section:
    said = {(effect.setpoint, effect.output): _DIRECTIONS[effect.direction] for effect in result.effects}
    rows = [
        [setpoint, *(said.get((setpoint, output), "is it") for output in spec.outputs)] for setpoint in spec.actions
    ]
    charts = []
    for effect in sorted(result.effects, key=lambda effect: spec.outputs.index(effect.output)):
        if effect.curve and (effect.direction != "cannot_tell" or effect.output == spec.objective):
            x, low, mean, high = np.transpose(effect.curve)
            traces = [band("the model's doubt", x, low, high), line(effect.output, x, mean, COLOURS[0])]
            charts.append(
                Chart(
                    f"{effect.output} against {effect.setpoint}",
                    effect.setpoint,
                    "",
                    traces,
                    layout={"showlegend": False, "height": 240},
                )
            )
    held = [
        f"The advisor leaves {', '.join(result.held_setpoints)} alone: the operators' reactions cannot be told from an effect."
    ]
    return Section(
        "What each setpoint does",
        [
            "Once settled, and with everything else at its mean. An effect is stated only if held-out time bore it out.",
            Grid(["More of", *spec.outputs], rows),
            *held * bool(result.held_setpoints),
            charts[:_MOST_CURVES],
        ],
    )


def _forecasts(result: Trained) -> Section:
    rows = [
        [
            f.output,
            f.model_error,
            f.no_change_error,
            "none predicted"
            if f.realised_share is None
            else f"{f.realised_share:.0%} ± {2 * (f.realised_error or 0):.0%}",
        ]
        for f in result.forecasts
    ]
    return Section(
        "Prediction on held-out time",
        [
            f"The {result.model} model was fitted on the first three quarters of the log, and tested on the last. "
            f"Errors are root mean squares, {result.forecasts[0].rows_ahead} rows ahead. The last column asks whether the "
            "setpoints cause the effect: it is the share of what the model predicted for each move that really "
            "followed, once slow drift and the operators' habits are allowed for.",
            Grid(["Output", "Model's error", "No-change forecast's error", "Predicted effect that came true"], rows),
        ],
    )


def _candidates(result: Trained) -> Section:
    rows = [
        [
            _METHODS[c.method],
            str(c.gain_percent or ""),
            ", ".join(f"{name} {percent:.1f}%" for name, percent in c.past_limit_percent.items()),
            "chosen" if c.method == result.method else c.remark or ("" if c.keeps_limits else "too risky"),
        ]
        for c in result.candidates
    ]
    about = "Each ran in the model, over the loads and the noise of the held-out time. The winner then learned from that time too."
    return Section(
        "The candidates", [f"{about} {result.reason}", Grid(["Candidate", "Gain", "Time past a limit", ""], rows)]
    )
