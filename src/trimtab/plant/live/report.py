"""The report of `plant review`."""

from trimtab.plant.live.results import Reviewed
from trimtab.plant.logs.prepare import Log
from trimtab.plant.logs.report import FOOTNOTE, trend_charts
from trimtab.report.charts import BASELINE, Chart, line
from trimtab.report.page import Grid, Page, Section

_HOW = (
    "An episode is a run of acceptances in close succession. Each figure is a change against holding the setpoints "
    "from before it. Promised is what the first advice expected, if it were followed to its heading. Predicted is for "
    "the moves that were really made. Realised is what was measured, with the model's allowance for the disturbances. "
    "Both are n/a where rows around the episode are missing, or still to come."
)
_MOST_ROWS = 500


def review_page(result: Reviewed, log: Log) -> Page:
    episodes = [[e.start, e.version, e.accepted, e.promised, e.predicted, e.realised] for e in result.episodes]
    outputs = [[name, o.bias, o.miss, o.alarm, round(o.covered_percent)] for name, o in result.drift.outputs.items()]
    retrain = "The model needs retraining. " * (result.drift.status == "retrain")
    header = ["Start", "Model", "Acceptances", "Promised", "Predicted", "Realised"]
    sections = [
        Section(
            "Predicted against realised",
            [_HOW, *_scatter(result), Grid(header, episodes[-_MOST_ROWS:])] if episodes else [],
        ),
        Section(
            "Why advice was dismissed",
            [Grid(["Reason", "Times"], list(result.dismissed.items())[:_MOST_ROWS])] if result.dismissed else [],
        ),
        Section(
            "Drift in the newest rows",
            [
                retrain + result.drift.reason,
                Grid(["Column", "Mean error", "Error, in spreads", "Alarm above", "In the band, %"], outputs),
            ],
        ),
        Section("Trends", [trend_charts(log)]),
    ]
    figures = {
        "Rows": f"{result.rows:,}",
        "Advice given": f"{result.advice:,}",
        "Accepted": f"{result.accepted:,}",
        "Dismissed": f"{sum(result.dismissed.values()):,}",
    }
    return Page(
        f"The record from {result.start} to {result.end}",
        retrain + result.headline(),
        "neutral",
        figures,
        sections,
        FOOTNOTE,
    )


def _scatter(result: Reviewed) -> list[Chart]:
    if not len(scored := result.scored):
        return []
    ends = [scored.min(), scored.max()]
    traces = [
        line("As predicted", ends, ends, BASELINE) | {"mode": "lines"},
        line("Episodes", *scored.T) | {"mode": "markers"},
    ]
    return [Chart(f"The change in {result.objective}", "Predicted", "Realised", traces)]
