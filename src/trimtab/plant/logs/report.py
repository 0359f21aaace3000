"""The report of `plant inspect`."""

from collections.abc import Sequence

import numpy as np

from trimtab.files.times import SECOND, microseconds
from trimtab.plant.logs.examination import Inspected
from trimtab.plant.logs.prepare import Log
from trimtab.plant.logs.tally import Dropped
from trimtab.report.charts import Chart, extremes, line
from trimtab.report.page import Grid, Page, Section, shown

FOOTNOTE = "trimtab advises. It never writes to a control system."
_MOST_TRENDS = 12
_TREND_POINTS = 1_500


def inspection_page(log: Log, result: Inspected) -> Page:
    findings = [[finding.severity, finding.message] for finding in result.findings]
    setpoints = [[log.spec.titled(s.name), s.sudden_moves, round(s.independent_percent, 1)] for s in result.setpoints]
    columns = [
        [
            log.spec.titled(c.name),
            f"{c.role}: {', '.join(c.categories)}" if c.categories else c.role,
            round(c.coverage_percent, 1),
            c.low,
            c.median,
            c.high,
        ]
        for c in result.columns
    ]
    flagged = [f.column for f in result.findings if f.column and f.column in log.spec.names]
    sections = [
        Section("Findings", [Grid(["Severity", "Finding"], findings)] if findings else ["Nothing is amiss."]),
        Section(
            "How much each setpoint moves by itself",
            [
                "A setpoint's effect can be learned only where it moves apart from the disturbances and the other "
                "setpoints. Sudden moves are the best evidence, as each one is a small experiment.",
                Grid(["Setpoint", "Sudden moves", "Independent variance, %"], setpoints),
            ]
            * bool(setpoints),
        ),
        dropped_section(result.dropped),
        Section(
            "Trends",
            [f"From {result.start} to {result.end}, after cleaning.", trend_charts(log, flagged)],
        ),
        Section("Columns", [Grid(["Column", "Role", "Rows with a value, %", "Lowest", "Median", "Highest"], columns)]),
    ]
    figures = {
        "Rows read": shown(result.rows_read),
        "Complete rows": shown(result.complete_rows),
        f"Usable windows of {result.window_rows} rows": shown(result.usable_windows),
        "Gaps": shown(result.gaps),
    }
    return Page(
        "Inspection of a plant log",
        result.headline(),
        "good" if result.supports_advice else "bad",
        figures,
        sections,
        FOOTNOTE,
    )


def dropped_section(dropped: list[Dropped]) -> Section:
    rows = [[entry.count, entry.unit, entry.column or "", entry.reason] for entry in dropped]
    return Section(
        "Dropped or replaced", [Grid(["Count", "Of", "Column", "Reason"], rows)] if rows else ["Nothing was dropped."]
    )


def trend_charts(log: Log, flagged: Sequence[str] = ()) -> list[Chart]:
    names = dict.fromkeys([*log.spec.outputs, *log.spec.actions, *flagged, *log.spec.disturbances])
    return [_trend(log, name) for name in [n for n in names if not log.spec.categories(n)][:_MOST_TRENDS]]


def time_axis(log: Log, rows: np.ndarray) -> tuple[np.ndarray, str]:
    """The rows' times as a chart takes them, and the axis's title."""
    if not log.dated:
        return log.times[rows] / SECOND, "seconds"
    return log.times[rows].astype("datetime64[us]").astype("datetime64[ms]").astype(str), "UTC" if log.zone else ""


def _trend(log: Log, name: str) -> Chart:
    rows = extremes(log[name], _TREND_POINTS)
    values, (when, axis) = log[name][rows], time_axis(log, rows)
    usual = max(len(log) // _TREND_POINTS, 1) * microseconds(log.spec.period)
    values[:-1][np.diff(log.times[rows]) > 20 * usual] = np.nan  # a gap breaks the line
    limit = log.spec.limits.get(name)
    bounds = [bound for _, bound in limit.sides()] if limit else []
    return Chart(log.spec.titled(name), axis, "", [line(name, when, values)], bounds, {"height": 220})
