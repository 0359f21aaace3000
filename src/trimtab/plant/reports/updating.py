"""The report of `plant update`: the comparison, and then the new model's own evidence."""

from dataclasses import replace

from trimtab.plant.results import Updated
from trimtab.report.page import Grid, Page, Section

_HOW = (
    "Neither model learned from these rows, unless the old one's log had them. Errors are measured on them. Gains and "
    "risks are forecasts, from running each model's advice in the new model over these rows' loads and noise."
)


def update_page(result: Updated, training: Page) -> Page:
    c = result.comparison
    rows: list[list[object]] = [
        [f"Error in {result.labels.get(name, name)}", error, c.new_error[name]] for name, error in c.old_error.items()
    ]
    if c.old.gain_percent and c.new.gain_percent:
        rows.append(
            ["Gain over the operators, %", *(round(m.estimate, 2) for m in (c.old.gain_percent, c.new.gain_percent))]
        )
        rows += [
            [
                f"Time past the limit on {result.labels.get(name, name)}, %",
                round(percent, 2),
                round(c.new.past_limit_percent[name], 2),
            ]
            for name, percent in c.old.past_limit_percent.items()
        ]
    sections = [
        Section(f"On the newest {c.rows:,} rows", [Grid(["", "Old model", "New model"], rows), _HOW]),
        Section("The new model", [training.verdict]),
    ]
    return replace(
        training,
        title=f"Updated advice for {result.labels.get(result.objective, result.objective)}",
        verdict=c.headline(),
        tone="good" if c.recommended else "neutral",
        sections=[*sections, *training.sections],
    )
