"""The report of `plant train`, for a plant's manager."""

import numpy as np

from trimtab.files.settings import spell_duration
from trimtab.plant.logs.report import FOOTNOTE, dropped_section
from trimtab.plant.results import Trained
from trimtab.plant.spec import Spec
from trimtab.report.charts import BASELINE, COLOURS, Chart, band, bars, line, training_curves
from trimtab.report.page import Grid, Page, Section, shown

_METHODS = {
    "response": "A policy optimised through the linear model",
    "ensemble": "A policy optimised through the model with its networks",
    "bcq": "Constrained BCQ",
}
_DIRECTIONS = {
    "raises": "raises it",
    "lowers": "lowers it",
    "mixed": "depends on the level: see the curve",
    "cannot_tell": "the log cannot tell",
}
_CURVES = {
    "value": "The reward critic's value",
    "reward_critic_loss": "The reward critic's loss",
    "cost_critic_loss": "The cost critic's loss",
    "vae_loss": "The VAE's loss",
    "multiplier": "The Lagrange multiplier",
}
_SURENESS = (
    "The gain is a forecast, from running the advice in a model of the plant over the loads and the noise of the "
    "newest quarter of the log, which training had not seen. The model's effects were first corrected to what that "
    "quarter shows. Slow costs, such as wear, count in full. The interval is a 95% one."
)
_AFTER_TESTS = "The command `trimtab plant experiment` turns these into a timed plan that keeps the limits."
_MOST_CURVES = 24


def training_page(result: Trained, spec: Spec, bcq: list[dict[str, float]]) -> Page:
    """`bcq` is that method's training history, if it was used."""
    gain, shown_gain = result.gain_percent, result.verdict != "no_gain_shown"
    risks = [
        [
            spec.titled(r.name),
            r.limit,
            *(None if p is None else round(p, 2) for p in (r.operators_percent, r.allowed_percent, r.advised_percent)),
        ]
        for r in result.limits
    ]
    tests = [str(test) for test in result.step_tests]
    sections = [
        Section("Tried on the simulated boiler", [str(result.closed_loop)] if result.closed_loop else []),
        _table(result, spec),
        Section("How sure the gain is", [_SURENESS, _pace(spec)] if shown_gain else []),
        Section(
            "Time past each limit",
            [Grid(["Column", "Limit", "Operators, %", "Allowed, %", "With advice, %"], risks)]
            if risks
            else ["The spec has no limits."],
        ),
        Section(
            "Step tests that would settle what the log cannot",
            [*tests, _AFTER_TESTS] if tests else [],
        ),
        _load_bands(result, spec),
        _effects(result, spec),
        _forecasts(result, spec),
        _candidates(result),
        Section("BCQ's training", [training_curves(bcq, "updates", _CURVES)] if bcq else []),
        dropped_section(result.dropped),
    ]
    figures = {
        "Expected gain": f"{gain.estimate:.3g}%" if shown_gain else "none shown",
        **({"Interval": f"{gain.low:.3g}% to {gain.high:.3g}%"} if shown_gain else {}),
        **({"A year": str(result.gain_a_year).partition(" a year")[0]} if result.gain_a_year else {}),
        f"Operators' mean {spec.titled(result.objective)}": shown(result.operators_mean),
        "Method": result.method,
        "Rows": shown(result.rows),
    }
    return Page(
        f"Setpoint advice for {spec.label(result.objective)}",
        result.headline(),
        "good" if result.verdict == "gain" else "neutral",
        figures,
        sections,
        FOOTNOTE,
    )


def _pace(spec: Spec) -> str:
    return (
        f"It assumes that advice is entered every {spell_duration(spec.advise_every or spec.period)}, "
        "and that the plant stays as it was in the log."
    )


def _table(result: Trained, spec: Spec) -> Section:
    if not (table := result.table):
        return Section("", [])
    names, load = [spec.titled(name) for name in table.setpoints], spec.titled(table.load or "")
    if not table.load:
        rows = [[spec.titled(name), *table.operators[name], *values] for name, values in table.setpoints.items()]
        return Section("What the advice does", [Grid(["Setpoint", "Operators", "With advice"], rows), str(table)])
    charts = [
        Chart(
            spec.titled(name),
            load,
            "",
            [
                line("operators", table.loads, table.operators[name], BASELINE),
                line("with advice", table.loads, own, COLOURS[0]),
            ],
            layout={"height": 240},
        )
        for name, own in table.setpoints.items()
        if name not in result.held_setpoints
    ]
    grid = Grid([load, *names], list(zip(table.loads, *table.setpoints.values(), strict=True)))
    return Section(
        "What the advice does", ["Each setpoint's usual value, by load.", charts[:_MOST_CURVES], str(table), grid]
    )


def _load_bands(result: Trained, spec: Spec) -> Section:
    if not result.load_bands:
        return Section("", [])
    bands, labels = result.load_bands, [f"{band.low:.4g} to {band.high:.4g}" for band in result.load_bands]
    gains = [bars("gain", labels, [band.gain_percent for band in bands])]
    risks = [
        bars("operators", labels, [band.operators_past_limit_percent for band in bands], BASELINE),
        bars("with advice", labels, [band.past_limit_percent for band in bands], COLOURS[0]),
    ]
    load = spec.titled(spec.load_column or "")
    return Section(
        "Gain and risk by load",
        [[Chart("Gain", load, "%", gains), *[Chart("Time past any limit", load, "%", risks)] * bool(spec.limits)]],
    )


def _effects(result: Trained, spec: Spec) -> Section:
    said = {(effect.setpoint, effect.output): _DIRECTIONS[effect.direction] for effect in result.effects}
    rows = [
        [spec.label(setpoint), *(said.get((setpoint, output), "is this setpoint") for output in spec.outputs)]
        for setpoint in spec.actions
    ]
    charts = []
    for effect in sorted(result.effects, key=lambda effect: spec.outputs.index(effect.output)):
        if effect.curve and (effect.direction != "cannot_tell" or effect.output == spec.objective):
            x, low, mean, high = np.transpose(effect.curve)
            traces = [band("95% interval", x, low, high), line(effect.output, x, mean, COLOURS[0])]
            charts.append(
                Chart(
                    f"{spec.label(effect.output)} against {spec.label(effect.setpoint)}",
                    spec.titled(effect.setpoint),
                    spec.unit(effect.output),
                    traces,
                    layout={"showlegend": False, "height": 240},
                )
            )
    held = [
        f"The advisor leaves {', '.join(map(spec.label, result.held_setpoints))} alone: "
        "the log shows no effect, or none that can be told from the operators' reactions."
    ]
    return Section(
        "What each setpoint does",
        [
            "Once settled, and with everything else at its mean. An effect is stated only if it came true on "
            "held-out time: a part of the log that the model had not seen.",
            Grid(["More of", *map(spec.label, spec.outputs)], rows),
            *held * bool(result.held_setpoints and result.verdict != "no_gain_shown"),
            charts[:_MOST_CURVES],
        ],
    )


def _forecasts(result: Trained, spec: Spec) -> Section:
    rows = [
        [
            spec.titled(f.output),
            f.model_error,
            f.no_change_error,
            "none predicted"
            if f.realised_share is None
            else f"{f.realised_share:.0%} ± {2 * (f.realised_error or 0):.0%}",
        ]
        for f in result.forecasts
    ]
    if not rows:
        return Section("", [])
    return Section(
        "Prediction on held-out time",
        [
            f"The {result.model} model was fitted on the first three quarters of the log, and tested on the last. "
            f"Errors are root mean squares, {result.forecasts[0].rows_ahead} rows ahead, with the model told the "
            "setpoints and disturbances to come.",
            "The last column asks whether the setpoints cause the effect. It is the share of what the model "
            "predicted for each move that really followed, once slow drift and the operators' habits are allowed "
            "for. It should be near 100%, and well clear of 0%.",
            Grid(["Output", "Model's error", "No-change forecast's error", "Predicted effect that came true"], rows),
        ],
    )


def _candidates(result: Trained) -> Section:
    rows = [
        [
            f"{_METHODS[c.method]} ({c.method})",
            str(c.gain_percent or ""),
            ", ".join(
                f"{result.labels.get(name, name)} {percent:.1f}%" for name, percent in c.past_limit_percent.items()
            ),
            "chosen"
            if c.method == result.method
            else c.remark or ("keeps the limits" if c.keeps_limits else "too risky"),
        ]
        for c in result.candidates
    ]
    table = Grid(["Method", "Gain", "Time past a limit", "Outcome"], rows)
    return Section("The advice on held-out time", [result.reason, table] if rows else [])
